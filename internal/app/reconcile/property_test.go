package reconcile

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// TestMain fixes the seed, unless -rapid.seed names another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// chaos is a world in which every answer can be late.
type chaos struct {
	*world
	inFlight []records.Container
	// scale is what each service should have, finished instances aside.
	scale map[string]int
	// departed holds the names that the service with risingIndexes has used up.
	departed map[string]bool
}

type risingIndexes struct{}

func (risingIndexes) LowestNewIndex(used int) int      { return used }
func (risingIndexes) NextIndex(_, used int) int        { return used }
func (risingIndexes) CompareForRemoval(a, b int64) int { return cmp.Compare(a, b) }
func (risingIndexes) HoldsBackDependents(int) bool     { return false }

// checkIndexes finds each index that has been used either among the instances or, once, among the departures.
func (c *chaos) checkIndexes(t *rapid.T) {
	for _, in := range c.TakeDepartures().Instances {
		if in.Service == "rising" {
			require.False(t, c.departed[in.Name], "%s has gone twice", in.Name)
			c.departed[in.Name] = true
		}
	}
	g := c.groups["rising"]
	for _, in := range g.instances {
		require.False(t, c.departed[in.name()], "%s has come back", in.name())
	}
	require.Equal(t, g.indexes, len(g.instances)+len(c.departed))
}

func TestAnyEventsLeaveWantedEqualToActual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{scale: map[string]int{"gang": 2, "plain": 3, "rising": 2, "spread": 2}, departed: map[string]bool{}, world: newWorld(t,
			"gang: instances: 2, gang: true, max_restarts: -1",
			"plain: instances: 3, max_restarts: -1",
			"rising: instances: 2, max_restarts: -1",
			"spread: instances: 2, anti_affinity: true, max_restarts: -1",
		)}
		c.slowJournal, c.slowNodes, c.spec.Services["rising"].Rules = true, true, risingIndexes{}
		t.Repeat(map[string]func(*rapid.T){
			"allocate": c.allocateSome, "deliver": c.deliver, "answer": c.answer, "fail": c.failOne,
			"scale": c.rescale, "remove": c.removeOne, "crash": c.crash,
			"sync": func(*rapid.T) { c.sync() },
			"wait": func(t *rapid.T) { c.wait(time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second) },
			"":     c.check,
		})
		c.calm(t)
	})
}

func (c *chaos) allocateSome(t *rapid.T) {
	for _, host := range rapid.SliceOfN(rapid.SampledFrom(c.hosts), 1, 6).Draw(t, "hosts") {
		if granted, found := c.allocate(host); found {
			c.inFlight = append(c.inFlight, granted)
		}
	}
}

func (c *chaos) deliver(*rapid.T) {
	for _, granted := range c.inFlight {
		c.Granted(granted, c.now)
	}
	c.inFlight = nil
	c.settle()
}

// answer has the nodes catch up with launches, stops and probes.
func (c *chaos) answer(*rapid.T) {
	for _, id := range c.liveIDs() {
		switch live := c.live[id]; {
		case live.leaving:
			c.complete(id, records.ExitAborted)
		case live.name != "":
			c.Started(id, c.now)
		case slices.Contains(c.probes, id):
			c.NeverStarted(id)
		}
	}
	c.probes = nil
	c.settle()
}

func (c *chaos) pick(t *rapid.T) *container {
	containers := slices.DeleteFunc(c.sortedContainers(), func(held *container) bool { return held.stopping })
	if len(containers) == 0 {
		t.Skip()
	}
	return containers[rapid.IntRange(0, len(containers)-1).Draw(t, "container")]
}

func (c *chaos) failOne(t *rapid.T) {
	c.complete(c.pick(t).id, rapid.SampledFrom([]records.ExitStatus{1, records.ExitPreempted, records.ExitDisksFailed}).Draw(t, "status"))
	c.settle()
}

func (c *chaos) rescale(t *rapid.T) {
	service := rapid.SampledFrom(c.spec.ServiceNames()).Draw(t, "service")
	c.scale[service] = rapid.IntRange(0, 4).Draw(t, "instances")
	c.do(c.scaleTo(service, c.scale[service]))
}

func (c *chaos) removeOne(t *rapid.T) {
	victim, replace := c.pick(t), rapid.Bool().Draw(t, "replace")
	if !replace {
		c.scale[victim.instance.group.key]--
	}
	c.do(c.Stop(api.Removal{Containers: []string{victim.id.String()}, Replace: replace}))
}

func (c *chaos) crash(*rapid.T) {
	healthy := map[records.ContainerID]bool{}
	for id, live := range c.live {
		healthy[id] = live.name != "" && c.holder(id) != nil
	}
	c.inFlight = nil
	c.restart()
	for id, was := range healthy {
		require.False(c.t, was && c.live[id].leaving, "healthy %s was stopped by the next attempt", id)
	}
}

func (c *chaos) check(t *rapid.T) {
	require.Nil(t, c.Outcome())
	c.checkIndexes(t)
	names, spread := map[string]bool{}, map[records.NodeID]bool{}
	for _, live := range c.live {
		if live.name == "" || live.leaving {
			continue
		}
		require.False(t, names[live.name], "%s runs twice", live.name)
		names[live.name] = true
		if groupOf(live.Tag) == "spread" {
			require.False(t, spread[live.Node], "two of spread run on %s", live.Node)
			spread[live.Node] = true
		}
	}
	for _, g := range c.services {
		var recount counts
		for _, in := range g.instances {
			recount[in.state]++
		}
		require.Equal(t, recount, g.counts)
		require.Equal(t, c.scale[g.key], g.counts.active())
	}
	require.LessOrEqual(t, len(c.blacklist), len(c.hosts)/2)
	require.ElementsMatch(t, slices.Collect(maps.Keys(c.blacklist)), c.Status().Blacklisted, "the cluster avoids what the status says")
}

// calm lets the cluster behave, after which exactly what is wanted must run.
func (c *chaos) calm(t *rapid.T) {
	c.slowJournal, c.slowNodes = false, false
	c.sync()
	for range 4 {
		c.deliver(t)
		c.answer(t)
		c.wait(time.Minute)
		for _, host := range slices.Repeat(c.hosts, 12) {
			if granted, found := c.allocate(host); found {
				c.Granted(granted, c.now)
				c.settle()
			}
		}
	}
	c.check(t)
	require.Empty(t, c.asked)
	total := 0
	for service, instances := range c.scale {
		require.Equal(t, instances, c.service(service).Ready, service)
		total += instances
	}
	require.Len(t, c.live, total, "a container has leaked")

	present := map[string]bool{}
	for _, event := range c.eventsAfter(0) {
		id := event.Container.ID
		require.Equal(t, event.Type != api.EventGranted, present[id], "%s is %s", id, event.Type)
		if present[id] = true; event.Type == api.EventExited {
			delete(present, id)
		}
	}
	require.Len(t, present, total, "the events have lost an exit")
	require.Empty(t, c.leaving)
	for key := range c.saved {
		require.NotContains(t, key, leavingPrefix)
	}
}
