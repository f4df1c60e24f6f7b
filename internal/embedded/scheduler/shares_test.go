package scheduler

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestWorkedExamples(t *testing.T) {
	type pool struct{ min, max, weight, demand int } // a max of 0 is none
	for name, example := range map[string]struct {
		total  int
		pools  []pool
		shares []float64
	}{
		"by weight":               {100, []pool{{0, 0, 1, 200}, {0, 0, 2, 200}, {0, 0, 3, 200}}, []float64{16.67, 33.33, 50}},
		"unwanted share moves on": {100, []pool{{0, 0, 1, 10}, {0, 0, 1, 200}, {0, 0, 2, 200}}, []float64{10, 30, 60}},
		"min is no bonus":         {100, []pool{{60, 0, 1, 200}, {0, 0, 1, 200}, {0, 0, 3, 200}}, []float64{60, 10, 30}},
		"every limit at once":     {120, []pool{{0, 20, 5, 200}, {50, 0, 1, 15}, {40, 0, 1, 200}, {0, 0, 2, 200}}, []float64{20, 15, 40, 45}},
		"room left over":          {100, []pool{{0, 0, 1, 20}, {0, 30, 1, 80}, {25, 0, 1, 0}}, []float64{20, 30, 0}},
		"minimums oversubscribed": {100, []pool{{80, 0, 1, 200}, {60, 0, 1, 200}, {0, 0, 1, 200}}, []float64{57.14, 42.86, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			gib := func(n int) records.Resource { return records.Resource{MemoryMiB: int64(n) << 10} }
			config := Config{Pools: map[string]PoolConfig{}}
			for i, p := range example.pools {
				config.Pools[fmt.Sprint(i)] = PoolConfig{Min: gib(p.min), Max: gib(p.max), Weight: float64(p.weight)}
			}
			c := newCluster(t, "{}", gib(example.total))
			c.Configure(config)
			var apps []records.ApplicationID
			for i, p := range example.pools {
				apps = append(apps, c.submitAsking(fmt.Sprint(i), p.demand, gib(1)))
			}
			c.schedule()
			for i, want := range example.shares {
				assert.InDelta(t, want, float64(c.Pools()[i].Share.MemoryMiB)/1024, 0.01, "share of pool %d", i)
				assert.InDelta(t, want, len(c.held(apps[i])), 0.99, "containers of pool %d", i)
			}
		})
	}
}

func TestPoolsAreComparedByDominantShare(t *testing.T) {
	c := newCluster(t, "{}", records.Resource{MemoryMiB: 18 << 10, VCores: 9})
	memoryHeavy := c.submitAsking("a", 100, records.Resource{MemoryMiB: 4 << 10, VCores: 1})
	coreHeavy := c.submitAsking("b", 100, records.Resource{MemoryMiB: 1 << 10, VCores: 3})
	c.schedule()
	assert.Equal(t, []int{3, 2}, c.counts(memoryHeavy, coreHeavy))
	assert.Equal(t, records.Pool{
		Name: "a", Weight: 1, Order: "fair", Applications: 1,
		Share:  records.Resource{MemoryMiB: 12 << 10, VCores: 3},
		Used:   records.Resource{MemoryMiB: 12 << 10, VCores: 3},
		Demand: records.Resource{MemoryMiB: 400 << 10, VCores: 100},
	}, c.Pools()[0])
}

func TestAScarceResourceStopsOnlyThoseWhoNeedIt(t *testing.T) {
	c := newCluster(t, "{}", withGPUs(gib(20), 4))
	a, b := c.submitAsking("a", 100, withGPUs(gib(1), 1)), c.submitAsking("b", 100, withGPUs(gib(1), 1))
	plain := c.submitAsking("c", 100, gib(1))
	c.schedule()
	assert.Equal(t, []int{2, 2, 16}, c.counts(a, b, plain))
	assert.Equal(t, withGPUs(gib(2), 2), c.Pools()[0].Share)
	assert.Equal(t, gib(16), c.Pools()[2].Share)
}

func TestOrderWithinAPool(t *testing.T) {
	for order, want := range map[string][]int{"fifo": {5, 1, 0}, "fair": {2, 2, 2}} {
		c := newCluster(t, "pools: {p: {order: "+order+"}}", gib(6))
		a, b, last := c.submitAsking("p", 5, gib(1)), c.submitAsking("p", 5, gib(1)), c.submitAsking("p", 5, gib(1))
		c.schedule()
		assert.Equal(t, want, c.counts(a, b, last), order)
	}
}

func TestMaximumHoldsInEveryResource(t *testing.T) {
	for limit, want := range map[string]int{"memory: 3 GiB": 3, "vcores: 2": 2, "named: {gpu: 1}": 1} {
		c := newCluster(t, "pools: {p: {max: {"+limit+"}}}", withGPUs(gib(8), 8))
		id := c.submitAsking("p", 8, withGPUs(gib(1), 1))
		assert.Len(t, c.schedule().Granted, want, limit)
		assert.False(t, withGPUs(gib(1), 1).FitsIn(c.Headroom(id)), limit)
	}
}

func TestPoolNames(t *testing.T) {
	c := newCluster(t, "{}", gib(2))
	id := c.submitAsking("anything", 1, gib(1))
	c.schedule()

	c.configure("pools: {web: }")
	require.EqualError(t, c.CheckPool("anything"), `unknown pool "anything"; the pools are default, web`)
	require.ErrorIs(t, c.AddApp(records.ApplicationID{Sequence: 9}, "anything"), ErrUnknownPool)
	require.ErrorIs(t, c.AddApp(id, "web"), ErrDuplicate)
	require.NoError(t, c.CheckPool(""))

	c.RemoveApp(id)
	assert.Equal(t, gib(1), c.Pools()[0].Used, "a container counts until it has ended")
	c.release(c.held(id)...)
	assert.Len(t, c.Pools(), 2)
}

func TestMastersCannotFillTheCluster(t *testing.T) {
	c := newCluster(t, "{}", gib(4), gib(4))
	var apps []records.ApplicationID
	for i := range 20 {
		apps = append(apps, c.submit(fmt.Sprint("pool", i)))
		c.AskMaster(apps[i], gib(1), "")
	}
	masters := c.schedule().Granted
	require.Len(t, masters, 4)
	assert.Contains(t, c.Why(apps[4]).Reasons, "Masters may hold 50% of the cluster's 8 GiB, 8 vcores, and already hold 4 GiB, 4 vcores.")

	c.ask(apps[0], 4, gib(1))
	assert.Len(t, c.schedule().Granted, 4)
	c.release(masters[1])
	c.schedule()
	assert.True(t, c.held(apps[4])[0].Master)
}

func TestMastersCannotFillAPool(t *testing.T) {
	c := newCluster(t, "pools: {p: {max: {memory: 4 GiB}}}", gib(100))
	for range 4 {
		c.AskMaster(c.submit("p"), gib(1), "")
	}
	assert.Len(t, c.schedule().Granted, 2)
}

func TestALoneMasterIsAdmittedWhateverItsSize(t *testing.T) {
	c := newCluster(t, "{}", gib(4))
	c.AskMaster(c.submit(""), gib(3), "")
	assert.Len(t, c.schedule().Granted, 1)
}

func TestReloadChangesOrderAndLimitsTogether(t *testing.T) {
	config := Config{Pools: map[string]PoolConfig{"p": {Order: FIFO, Max: gib(2)}}}
	c := newCluster(t, "{}", gib(10))
	c.Configure(config)
	first, second := c.submitAsking("p", 10, gib(1)), c.submitAsking("p", 10, gib(1))

	config.Pools["p"] = PoolConfig{Order: Fair, Max: gib(6)}
	c.schedule()
	assert.Equal(t, []int{2, 0}, c.counts(first, second), "nothing is read from the caller's copy")
	c.Configure(config)
	c.schedule()
	assert.Equal(t, []int{3, 3}, c.counts(first, second))
}
