package scheduler

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

// A cluster drives a scheduler as the resource manager does, on its own clock,
// and checks the accounts after every pass.
type cluster struct {
	*Scheduler
	t    require.TestingT
	now  time.Time
	wake time.Time
	apps int32
	live []*Grant
}

func newCluster(t require.TestingT, config string, nodes ...records.Resource) *cluster {
	c := &cluster{Scheduler: New(Config{}), t: t, now: time.Unix(1_700_000_000, 0)}
	c.configure(config)
	for i, capacity := range nodes {
		require.NoError(t, c.AddNode(Node{ID: nodeID(i + 1), Rack: fmt.Sprintf("/rack%d", i/2+1), Capacity: capacity}))
	}
	return c
}

func nodeID(i int) records.NodeID { return records.NodeID(fmt.Sprintf("node%d:8041", i)) }

// gib is n GiB of memory and n vcores.
func gib(n int) records.Resource { return records.Resource{MemoryMiB: int64(n) << 10, VCores: n} }

func withGPUs(r records.Resource, n int64) records.Resource {
	r.Named = map[string]int64{"gpu": n}
	return r
}

// ParseConfig is config.Parse. These tests cannot import that package, because it
// imports this one, so config_test.go sets this variable from outside.
var ParseConfig func(source io.Reader, name string) (Config, error)

func (c *cluster) configure(text string) {
	config, err := ParseConfig(strings.NewReader(text), "config.yaml")
	require.NoError(c.t, err)
	c.Configure(config)
}

func (c *cluster) submit(pool string) records.ApplicationID {
	c.apps++
	id := records.ApplicationID{ClusterTime: 1, Sequence: c.apps}
	require.NoError(c.t, c.AddApp(id, pool))
	return id
}

// submitAsking submits an application that wants count containers anywhere.
func (c *cluster) submitAsking(pool string, count int, size records.Resource) records.ApplicationID {
	id := c.submit(pool)
	c.ask(id, count, size)
	return id
}

func (c *cluster) ask(id records.ApplicationID, count int, size records.Resource) {
	c.Ask(id, []records.Ask{row(records.AnyLocation, count, size, false)})
}

func row(location string, count int, size records.Resource, strict bool) records.Ask {
	return records.Ask{Priority: 1, RequestID: 1, Location: location, Count: count, Resource: size, Strict: strict}
}

// onNode1 is the rows that ask for node1.
func onNode1(count int, size records.Resource, strict bool) []records.Ask {
	return []records.Ask{row("node1", count, size, false), row("/rack1", count, size, strict), row("*", count, size, strict)}
}

func (c *cluster) schedule() Decisions {
	d := c.Schedule(c.now, Unlimited)
	require.NoError(c.t, c.Check())
	require.True(c.t, d.Wake.IsZero() || d.Wake.After(c.now), "a wake-up at %v would spin", d.Wake)
	c.live, c.wake = append(c.live, d.Granted...), d.Wake
	return d
}

// run lets time pass, scheduling only when the scheduler asked to be woken. It
// ends preempted containers at once, and returns all that was decided.
func (c *cluster) run(span time.Duration) (all Decisions) {
	for end := c.now.Add(span); ; {
		d := c.schedule()
		all.Granted, all.Noticed = append(all.Granted, d.Granted...), append(all.Noticed, d.Noticed...)
		all.Spared, all.Preempted = append(all.Spared, d.Spared...), append(all.Preempted, d.Preempted...)
		switch {
		case len(d.Preempted) > 0:
			c.release(d.Preempted...)
		case d.Wake.IsZero() || d.Wake.After(end):
			c.now = end
			return all
		default:
			c.now = d.Wake
		}
	}
}

func (c *cluster) release(grants ...*Grant) {
	for _, g := range grants {
		require.True(c.t, c.Release(g))
		c.live = without(c.live, g)
	}
}

// held returns an application's grants, oldest first.
func (c *cluster) held(id records.ApplicationID) []*Grant {
	return slices.DeleteFunc(slices.Clone(c.live), func(g *Grant) bool { return g.App != id })
}

func (c *cluster) counts(ids ...records.ApplicationID) []int {
	counts := make([]int, len(ids))
	for i, id := range ids {
		counts[i] = len(c.held(id))
	}
	return counts
}

func hosts(grants []*Grant) []string {
	var names []string
	for _, g := range grants {
		names = append(names, g.Node.Host())
	}
	return names
}
