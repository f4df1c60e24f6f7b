package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var randomConfigs = []string{
	"reserve_after: 1s",
	`{pools: {a: {min: {vcores: 6}}, b: {weight: 3, order: fifo}, c: {max: {vcores: 5}}},
	  preemption: {below_min: 0s, below_share: 1s, notice: 2s, cooldown: 1s}, reserve_after: 1s, strikes: {limit: 2, window: 9s}}`,
	`{pools: {a: , b: {min: {named: {gpu: 1}}}, c: }, preemption: {below_share: 0s, notice: 1s},
	  locality_wait: {node: 1s, rack: 1s}, memory_reserve: 512}`,
}

// A walk makes random calls, and keeps a transcript of the decisions.
type walk struct {
	*cluster
	random     *rand.Rand
	running    []records.ApplicationID
	noticed    map[*Grant]bool
	transcript []string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (w *walk) size() records.Resource {
	return pick(w.random, gib(1), gib(1), gib(2), gib(4), withGPUs(gib(1), 1), records.Resource{MemoryMiB: 3 << 10, VCores: 1})
}

func (w *walk) act() {
	r := w.random
	id, node := pick(r, w.running...), nodeID(1+r.IntN(6))
	switch r.IntN(27) {
	case 0:
		w.RemoveApp(id)
		w.running[slices.Index(w.running, id)] = w.submit(pick(r, "a", "b", "c", ""))
	case 1:
		w.AskMaster(id, gib(1), "")
	case 2, 3:
		_ = w.AddNode(Node{ID: node, Rack: pick(r, "/rack1", "/rack2"), Capacity: pick(r, gib(4), gib(8), withGPUs(gib(4), 2))})
	case 4:
		lost := w.RemoveNode(node)
		w.live = slices.DeleteFunc(w.live, func(g *Grant) bool { return slices.Contains(lost, g) })
	case 5:
		w.SetNodeOpen(node, r.IntN(3) > 0)
	case 6:
		_ = w.ReportFailure(w.now, id, node, pick(r, "", "gpu"))
	case 7:
		w.configure(pick(r, randomConfigs...))
	case 8:
		w.Blacklist(id, []string{node.Host()}, []string{nodeID(1 + r.IntN(6)).Host()})
	case 9:
		w.ClearAsks(id)
	case 10:
		w.Ask(id, onNode1(r.IntN(4), w.size(), r.IntN(2) == 0))
	case 11, 12, 13, 14:
		w.Ask(id, []records.Ask{{Priority: r.IntN(2), RequestID: 2, Location: "*", Count: r.IntN(12), Resource: w.size()}})
	case 15:
		require.NoError(w.t, w.MoveApp(id, pick(r, "a", "b", "c", "")))
	case 16:
		w.SetPriority(id, r.Int32N(3)-1)
	case 17:
		w.ClearBlacklist(id)
	case 18, 19:
		constraint := pick(r, records.AntiAffinity(records.NodeScope, "t"), records.Affinity(records.RackScope, "u").Among("all"))
		w.Ask(id, []records.Ask{{
			RequestID: 3 + r.Int64N(2), Location: "*", Count: r.IntN(4), Resource: w.size(),
			AllocationTags: []string{pick(r, "t", "u")}, Constraints: []records.Constraint{constraint}[:r.IntN(2)],
		}})
	case 20, 21:
		if len(w.live) > 0 {
			g := pick(r, w.live...)
			g.Container = records.ContainerID{Attempt: records.AttemptID{Application: g.App}, Number: int64(g.arrival)}
			w.AskToGrow(records.Container{ID: g.Container, Node: g.Node, Priority: g.Priority, RequestID: g.RequestID}, g, gib(1))
		}
	default:
		if len(w.live) > 0 {
			w.release(pick(r, w.live...))
		}
	}
}

func (w *walk) decide() {
	w.now = w.now.Add(time.Duration(w.random.IntN(900)) * time.Millisecond)
	d := w.schedule()
	for _, g := range d.Granted {
		p := g.app.pool
		require.True(w.t, g.node.inService() && (g.Master || !g.app.blacklisted.covers(g.node)), "granted on a forbidden node")
		require.Negative(w.t, p.max.exceeds(p.used.plus(g.size, -1), g.size), "granted past a maximum")
		w.transcript = append(w.transcript, fmt.Sprint("grant ", g.App, g.Node, g.Resource))
	}
	for _, g := range d.Grown {
		require.Contains(w.t, w.live, g, "a released grant grew")
		w.transcript = append(w.transcript, fmt.Sprint("grow ", g.Container, g.Resource))
	}
	for _, g := range d.Preempted {
		require.True(w.t, w.noticed[g], "preempted without notice")
		w.transcript = append(w.transcript, fmt.Sprint("preempt ", g.App, g.Node))
	}
	for _, g := range d.Spared {
		delete(w.noticed, g)
	}
	for _, g := range d.Noticed {
		w.noticed[g] = true
	}
	// The survey visits every node, so it would find room that the index or the early end of a
	// pass had missed.
	for _, id := range w.running {
		for _, k := range w.Scheduler.apps[id].asks {
			fitting, _ := w.survey(k)
			require.True(w.t, fitting == 0 || w.limitOn(k) != noLimit || k.inLocalityWait, "an ask was left though it fits")
		}
	}
}

func takeWalk(t *testing.T, seed uint64) []string {
	w := walk{cluster: newCluster(t, randomConfigs[1], gib(8), gib(4)), random: rand.New(rand.NewPCG(seed, 0)), noticed: map[*Grant]bool{}}
	for _, pool := range []string{"a", "b", "b", "c"} {
		w.running = append(w.running, w.submit(pool))
	}
	for range 300 {
		w.act()
		w.decide()
	}
	for _, id := range w.running {
		w.RemoveApp(id)
	}
	w.release(slices.Clone(w.live)...)
	w.schedule()
	assert.True(t, w.free.equal(w.capacity), "all capacity has come back")
	return w.transcript
}

func TestRandomWalksKeepTheAccountsAndReplayExactly(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			transcript := takeWalk(t, seed)
			require.NotEmpty(t, transcript)
			if seed%8 == 0 {
				require.Equal(t, transcript, takeWalk(t, seed))
			}
		})
	}
}

func TestTheIndexAgreesWithAScan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	c := newCluster(t, "{}")
	id := c.submit("")
	for range 3000 {
		node := nodeID(r.IntN(40))
		if r.IntN(30) == 0 {
			c.RemoveNode(node)
		}
		_ = c.AddNode(Node{ID: node, Capacity: records.Resource{MemoryMiB: 1 + r.Int64N(64), VCores: 1 + r.IntN(64)}})
		size := records.Resource{MemoryMiB: 1 + r.Int64N(16), VCores: 1 + r.IntN(16)}
		average, fits, fitsBelowAverage := c.partitions[""].averageLoad(), false, false
		loads := map[records.NodeID]int64{}
		for _, n := range c.nodes {
			if loads[n.id] = n.load; n.room.holds(c.vectorOf(size)) {
				fits, fitsBelowAverage = true, fitsBelowAverage || n.load <= average
			}
		}
		g := c.Place(id, row("*", 1, size, false))
		require.Equal(t, fits, g != nil)
		require.Equal(t, fitsBelowAverage, g != nil && loads[g.Node] <= average)
	}
}
