package bench

import (
	"encoding/json"
	"fmt"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

const lastingSpec = `
max_attempts: 2
services: {s: {instances: 4, resources: {memory: 128}, command: [sleep, "3600"]}}`

// recoverMaster puts each of count keys with a call of its own. Each stays a record of the journal, since none
// replaces another. The time runs from the master's KILL until `bobbin kv ls` has printed all keys and values.
func recoverMaster(c *commandLine, count int) measurement {
	const callers = 16
	cluster := c.serveCluster()
	app := c.submit(c.writeSpec(lastingSpec))
	c.run("endpoints", app, "--wait")
	keyOf := func(i int) string { return fmt.Sprintf("key-%08d", i) }
	valueOf := func(i int) string { return fmt.Sprintf("value-%026d", i) }
	master := c.connect(app)
	var team errgroup.Group
	team.SetLimit(callers)
	for i := range count {
		team.Go(func() error { return master.Put(c.b.Context(), keyOf(i), []byte(valueOf(i))) })
	}
	require.NoError(c.b, team.Wait())
	before, first := c.runningContainers(master), mastersBelow(cluster.pid)
	require.Len(c.b, before, 4)
	require.Len(c.b, first, 1)

	began := time.Now()
	require.NoError(c.b, syscall.Kill(first[0], syscall.SIGKILL))
	printed := c.run("kv", "ls", app, "--values", "--json")
	result := measurement{elapsed: time.Since(began)}

	second := mastersBelow(cluster.pid)
	require.Len(c.b, second, 1)
	require.NotEqual(c.b, first, second)
	result.masters = peakMemory(second[0])
	var listed []api.Entry
	require.NoError(c.b, json.Unmarshal([]byte(printed), &listed))
	require.Equal(c.b, count, len(listed), "keys")
	for i, entry := range listed {
		require.Equal(c.b, keyOf(i)+valueOf(i), entry.Key+string(entry.Bytes()))
	}
	require.Equal(c.b, before, c.runningContainers(c.connect(app)))
	return cluster.finish(result)
}

func (c *commandLine) runningContainers(master *client.Client) (ids []string) {
	containers, err := master.Containers(c.b.Context(), "", false)
	require.NoError(c.b, err)
	for _, container := range containers {
		ids = append(ids, container.ID)
	}
	return ids
}
