package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/proctree"
)

// runInstances runs `true` in each instance, on a cluster that afterwards can say how each ended.
func runInstances(c *commandLine, count int) measurement {
	cluster := c.serveCluster()
	run := c.startRun(cluster.pid, "-n", strconv.Itoa(count), "--", "true")
	result := run.wait(0)
	result.cluster = peakMemory(cluster.pid)
	succeeded := map[string]bool{}
	eachListed(c, func(container api.Container) {
		if container.State == api.ContainerSucceeded && strings.HasPrefix(container.Name, "main_") {
			succeeded[container.Name] = true
		}
	}, "containers", run.application())
	require.Equal(c.b, count, len(succeeded), "instances that succeeded")
	cluster.stop()
	return result
}

// runInstancesPrivately includes the start of a private cluster, and the removal of its files. Nothing is
// left to ask afterwards, so each instance prints its index.
func runInstancesPrivately(c *commandLine, count int) measurement {
	run := c.startRun(privateCluster, "-n", strconv.Itoa(count), "--", "printenv", "BOBBIN_INDEX")
	run.readIndexes(count)
	return run.wait(0)
}

// readIndexes reads one line for each number below count, in any order.
func (r *watchedRun) readIndexes(count int) {
	var indexes []int
	for len(indexes) < count && r.stdout.Scan() {
		index, err := strconv.Atoi(r.stdout.Text())
		require.NoError(r.b, err)
		indexes = append(indexes, index)
	}
	if len(indexes) < count {
		r.wait(0) // If the run failed, this says why.
	}
	require.Equal(r.b, count, len(indexes), "lines of output")
	slices.Sort(indexes)
	for want, index := range indexes {
		require.Equal(r.b, want, index)
	}
}

func startLastingInstances(c *commandLine, count int) measurement {
	start, _ := startAndStop(c, count)
	return start
}

func stopLastingInstances(c *commandLine, count int) measurement {
	_, stop := startAndStop(c, count)
	return stop
}

// startAndStop times instances that all stay running: until each has printed its index, and then from
// Ctrl-C until the last process has gone.
func startAndStop(c *commandLine, count int) (start, stop measurement) {
	const exitKilled = 1
	cluster := c.serveCluster()
	run := c.startRun(cluster.pid, "-n", strconv.Itoa(count), "--", "sh", "-c", "echo $BOBBIN_INDEX; exec sleep 3600")
	run.readIndexes(count)
	untilRunning := time.Since(run.began)
	require.Greater(c.b, len(cluster.processes()), count, "processes that are running")

	run.began = time.Now()
	require.NoError(c.b, run.cmd.Process.Signal(os.Interrupt))
	stop = run.wait(exitKilled)
	for len(cluster.processes()) > 0 {
		require.NoError(c.b, clock.Sleep(c.b.Context(), lookInterval))
		require.Less(c.b, time.Since(run.began), 10*time.Minute, "processes are left")
	}
	stop.elapsed = time.Since(run.began)
	stop = cluster.finish(stop)
	start = stop
	start.elapsed = untilRunning
	return start, stop
}

func (s servedCluster) processes() []proctree.Process {
	below, err := proctree.Descendants(s.pid)
	require.NoError(s.b, err)
	return below
}

// runTasks runs `true` for each task, on as many workers as there are cores.
func runTasks(c *commandLine, count int) measurement {
	cluster := c.serveCluster()
	run := c.startRun(cluster.pid, "--tasks", strconv.Itoa(count), "-n", strconv.Itoa(runtime.NumCPU()), "--", "true")
	result := run.wait(0)
	result.cluster = peakMemory(cluster.pid)
	type listedTask struct {
		Task, Runs int
		State      string
	}
	next := 0
	eachListed(c, func(task listedTask) {
		require.Equal(c.b, listedTask{Task: next, Runs: 1, State: "succeeded"}, task)
		next++
	}, "tasks", run.application())
	require.Equal(c.b, count, next, "tasks that succeeded")
	cluster.stop()
	return result
}

// heldSpec does some work, and then stays until it is told to go. So all such applications run at once.
const heldSpec = `
services:
  work: {instances: 5, resources: {memory: 128}, command: [printenv, BOBBIN_INDEX]}
  hold:
    after: [work]
    resources: {memory: 128}
    script: bobbin kv put current held yes && bobbin kv get current go --wait >/dev/null
`

// runApplications submits all the applications at the same moment, and ends when `bobbin wait` has for each.
func runApplications(c *commandLine, count int) measurement {
	cluster, specFile, apps := c.serveCluster(), c.writeSpec(heldSpec), make([]string, count)
	forEach := func(do func(i int) error) time.Duration {
		var team errgroup.Group
		began := time.Now()
		for i := range count {
			team.Go(func() error { return do(i) })
		}
		require.NoError(c.b, team.Wait())
		return time.Since(began)
	}
	var result measurement
	result.elapsed = forEach(func(i int) (err error) {
		if apps[i], err = c.try("submit", specFile); err == nil {
			_, err = c.try("kv", "get", apps[i], "held", "--wait")
		}
		return err
	})
	masters := mastersBelow(cluster.pid)
	require.Len(c.b, masters, count)
	for _, pid := range masters {
		result.masters += peakMemory(pid)
	}
	result.elapsed += forEach(func(i int) (err error) {
		if _, err = c.try("kv", "put", apps[i], "go", "yes"); err == nil {
			_, err = c.try("wait", apps[i])
		}
		return err
	})
	for _, app := range apps {
		require.ElementsMatch(c.b, strings.Fields(numberLines(5)), strings.Fields(c.run("logs", app, "work")))
	}
	return cluster.finish(result)
}

// printFromInstances has four instances share the output.
func printFromInstances(c *commandLine, megabytes int) measurement {
	return printLines(c, megabytes, 4, "-n", "4")
}

// printFromTasks has two workers run a task for each megabyte. Their output has to be sorted into runs.
func printFromTasks(c *commandLine, megabytes int) measurement {
	return printLines(c, megabytes, megabytes, "-n", "2", "--tasks", strconv.Itoa(megabytes))
}

// printLines has each of some writers print lines of 100 bytes that hold the writer's number and their own.
// It compares every byte. The cluster is a private one, and so counts towards the memory of `run`.
func printLines(c *commandLine, megabytes, writers int, flags ...string) measurement {
	const lineBytes, digits = 100, 8
	lines, padding := megabytes*1_000_000/lineBytes/writers, strings.Repeat("x", lineBytes-2*digits-1)
	script := filepath.Join(c.home, "print.awk")
	program := `BEGIN { for (i = 0; i < %d; i++) printf "%%08d%%08d%s\n", writer, i }`
	require.NoError(c.b, os.WriteFile(script, fmt.Appendf(nil, program, lines, padding), 0o600))
	run := c.startRun(privateCluster, append(flags, "--", "sh", "-c", `exec awk -v writer=${BOBBIN_TASK:-$BOBBIN_INDEX} -f "$0"`, script)...)
	next := make([]int, writers)
	for run.stdout.Scan() {
		line := run.stdout.Bytes()
		numbers, padded := bytes.CutSuffix(line, []byte(padding))
		both, err := strconv.ParseUint(string(numbers), 10, 64)
		writer, number := int(both/1e8), int(both%1e8)
		if err != nil || !padded || len(numbers) != 2*digits || writer >= writers || number != next[writer] {
			require.FailNow(c.b, "a line is damaged or out of order", "%q", line)
		}
		next[writer]++
	}
	result := run.wait(0)
	require.Equal(c.b, slices.Repeat([]int{lines}, writers), next, "lines from each writer")
	return result
}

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
