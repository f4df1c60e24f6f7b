package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func (c *cluster) report(pool string) records.Pool {
	pools := c.Pools()
	i := slices.IndexFunc(pools, func(p records.Pool) bool { return p.Name == pool })
	require.GreaterOrEqual(c.t, i, 0, pool)
	return pools[i]
}

func (c *cluster) why(id records.ApplicationID) string { return fmt.Sprint(c.Why(id)) }

func TestAParentsSettingsApplyToItsChildrenTogether(t *testing.T) {
	for pools, want := range map[string][]int{
		"a.x: , a.y: , b: ":                                      {6, 6, 12},
		"a: {weight: 3}, a.x: {weight: 2}, a.y: , b: ":           {12, 6, 6},
		"a: {max: {vcores: 4}}, a.x: , a.y: , b: ":               {2, 2, 20},
		"a: {max: 25%}, a.x: , a.y: {max: {vcores: 1}}, b: ":     {5, 1, 18},
		"a: {min: {memory: 20 GiB}}, a.x: , a.y: , b: ":          {10, 10, 4},
		"a.x: {min: {memory: 20 GiB}}, a.y: , b: ":               {12, 0, 12},
		"a.x: {max: {vcores: 1}}, a.y: {max: 10%}, b: ":          {1, 2, 21},
		"root: {max: 50%}, a.x: , a.y: , b: ":                    {3, 3, 6},
		"a: {weight: 0, min: {vcores: 2}}, a.x: , a.y: , b: ":    {1, 1, 22},
		"a.x: {max: {memory: 0}}, a.y: , b: ":                    {0, 12, 12},
		"a.*: {max: {vcores: 3}}, b: ":                           {3, 3, 18},
		"a: {max: 1%, min: {vcores: 2, memory: 2G}}, a.*: , b: ": {1, 1, 22},
	} {
		c := newCluster(t, "pools: {"+pools+"}", gib(12), gib(12))
		names := []string{"a.x", "a.y", "b"}
		var apps []records.ApplicationID
		for _, name := range names {
			apps = append(apps, c.submitAsking(name, 100, gib(1)))
		}
		c.schedule()
		assert.Equal(t, want, c.counts(apps...), pools)
		for i, name := range names {
			assert.Equal(t, gib(want[i]), c.report(name).Share, "%s of %s", name, pools)
		}
	}
}

func TestWhatAChildDoesNotWantGoesToItsSiblingsFirst(t *testing.T) {
	c := newCluster(t, "{}", gib(24))
	x, y, b := c.submitAsking("a.x", 2, gib(1)), c.submitAsking("a.y", 100, gib(1)), c.submitAsking("b", 100, gib(1))
	c.schedule()
	assert.Equal(t, []int{2, 10, 12}, c.counts(x, y, b))
	assert.Contains(t, c.why(y), "It is under a, which holds 12 GiB, 12 vcores; that pool's fair share is 12 GiB, 12 vcores.")
}

func TestAChildsScarceResourceDoesNotShrinkItsSiblingsShare(t *testing.T) {
	c := newCluster(t, "{}", withGPUs(gib(20), 2))
	c.submitAsking("a.gpu", 100, withGPUs(gib(1), 1))
	c.submitAsking("a.plain", 100, gib(1))
	assert.Equal(t, 18, c.report("a.plain").Share.VCores)
}

func TestMemoryOnlyIgnoresOtherResources(t *testing.T) {
	for memoryOnly, want := range map[bool][]int{false: {6, 10}, true: {8, 8}} {
		c := newCluster(t, fmt.Sprintf("pools: {root: {memory_only: %t}, a: , b: }", memoryOnly), records.Resource{MemoryMiB: 16 << 10, VCores: 64})
		a, b := c.submitAsking("a", 100, records.Resource{MemoryMiB: 1 << 10, VCores: 7}), c.submitAsking("b", 100, gib(1))
		c.schedule()
		assert.Equal(t, want, c.counts(a, b))
	}
}

func TestMemoryOnlyStillPreemptsWhenVCoresRunOutFirst(t *testing.T) {
	c := newCluster(t, "{pools: {root: {memory_only: true}, a: , b: }, preemption: {below_share: 1s}}", gib(8))
	size := records.Resource{MemoryMiB: 768, VCores: 1}
	holder := c.submitAsking("a", 8, size)
	c.schedule()
	starved := c.submitAsking("b", 2, size)
	c.run(time.Minute)
	assert.Equal(t, []int{6, 2}, c.counts(holder, starved))
}

func TestAPoolWithNoWeightGetsOnlyWhatIsLeft(t *testing.T) {
	c := newCluster(t, "pools: {idle: {weight: 0}, b: }", gib(8))
	idle, b := c.submitAsking("idle", 8, gib(1)), c.submitAsking("b", 5, gib(1))
	c.schedule()
	assert.Equal(t, []int{3, 5}, c.counts(idle, b))
	assert.Zero(t, c.report("idle").Weight)
}

func TestAMaximumInPercentFollowsTheCluster(t *testing.T) {
	c := newCluster(t, "pools: {a: {max: 50%}, a.x: }", gib(4))
	id := c.submitAsking("a.x", 8, gib(1))
	assert.Len(t, c.schedule().Granted, 2)
	assert.Contains(t, c.why(id), "It would take pool a past its maximum of 2048 MiB")
	assert.Zero(t, c.Headroom(id))
	require.NoError(t, c.AddNode(Node{ID: nodeID(2), Capacity: gib(8)}))
	assert.Len(t, c.schedule().Granted, 4)
}

func TestTheLargestContainerOfAPool(t *testing.T) {
	c := newCluster(t, `pools: {a: {max: {vcores: 4}, max_container: {memory: 2G}}, a.x: {max: 1%},
	  a.y: {max_container: {memory: 3G}}, b: {max: {named: {"*": 0%}}}}`, gib(8))
	largest := withGPUs(gib(8), 2)
	assert.Equal(t, withGPUs(records.Resource{MemoryMiB: 2048, VCores: 4}, 2), c.LargestIn("a.x", largest))
	assert.Equal(t, withGPUs(records.Resource{MemoryMiB: 3072, VCores: 4}, 2), c.LargestIn("a.y", largest))
	assert.Equal(t, withGPUs(gib(8), 0), c.LargestIn("b", largest))
}

func TestWhichNestedNamesAreAccepted(t *testing.T) {
	c := newCluster(t, "pools: {a.x: , users.*: }")
	require.NoError(t, c.CheckPool("users.ann.nightly"))
	for name, want := range map[string]string{
		"a": "it is a parent", "root": "it is a parent", "users": "it is a parent", "a.x.y": "a.x is not a parent",
		"x": `"x"; the pools are a.x, default, users.*`, "a.y": "the pools are", "users.*": "the pools are",
		"users" + strings.Repeat(".a", MaxDepth): "at most 32 deep",
	} {
		assert.ErrorContains(t, c.CheckPool(name), want)
	}
}

func TestAReloadMayGiveChildrenToAPoolThatIsInUse(t *testing.T) {
	c := newCluster(t, "pools: {a: }", gib(8))
	old := c.submitAsking("a", 2, gib(1))
	c.schedule()
	c.configure("pools: {a: {max: {vcores: 3}}, a.x: }")
	child := c.submitAsking("a.x", 8, gib(1))
	c.schedule()
	assert.Equal(t, []int{2, 3}, c.counts(old, child))

	c.configure("pools: {b: }")
	c.RemoveApp(old)
	c.RemoveApp(child)
	c.release(slices.Clone(c.live)...)
	c.schedule()
	assert.Len(t, c.root.children, 2, "only b and default are left")
}

func TestApplicationsPastALimitWaitTheirTurn(t *testing.T) {
	c := newCluster(t, "pools: {a: {max_applications: 2}, a.x: {max_applications: 1}, a.y: }", gib(8))
	var apps []records.ApplicationID
	for _, pool := range []string{"a.x", "a.x", "a.y", "a.y"} {
		apps = append(apps, c.submitAsking(pool, 1, gib(1)))
	}
	c.schedule()
	assert.Equal(t, []int{1, 0, 1, 0}, c.counts(apps...))
	assert.Contains(t, c.why(apps[1]), "Pool a.x may run 1 application at once, and runs 1.")
	assert.Contains(t, c.why(apps[3]), "Pool a may run 2 applications at once, and runs 2.")

	require.NoError(t, c.MoveApp(apps[0], "a.y"))
	assert.Empty(t, c.schedule().Granted, "a move within the parent frees no place in it")
	c.RemoveApp(apps[2])
	late := c.submitAsking("a.y", 1, gib(1))
	c.schedule()
	assert.Equal(t, []int{1, 0, 0}, c.counts(apps[1], apps[3], late))
	c.configure("pools: {a.x: , a.y: }")
	assert.Len(t, c.schedule().Granted, 2)
}

func TestAPoolsOwnLimitOnMasters(t *testing.T) {
	for share, want := range map[string]int{"0.25": 2, "0.01": 1, "0": 0, "any": 12} {
		c := newCluster(t, "pools: {a: {master_share: "+share+"}, b: , idle: }", gib(16))
		c.submit("b")
		for range 12 {
			c.AskMaster(c.submit("a"), gib(1), "")
		}
		assert.Len(t, c.schedule().Granted, want, share)
	}
}

func TestRoomUnderAParentsMaximumIsKeptForALargeRequest(t *testing.T) {
	c := newCluster(t, "{pools: {a: {max: {vcores: 4}}, a.x: , a.y: }, reserve_after: 1s}", gib(16))
	small := c.submitAsking("a.x", 100, gib(1))
	c.schedule()
	large := c.submitAsking("a.y", 1, gib(3))
	for range 8 {
		c.release(c.held(small)[0])
		if c.run(600 * time.Millisecond); len(c.held(large)) > 0 {
			break
		}
	}
	assert.Equal(t, []int{1, 1}, c.counts(small, large))
}

func TestPreemptionSettingsAreInherited(t *testing.T) {
	for pools, want := range map[string]int{
		"a: {preemption: {below_share: 1s}}, a.x: , b.y: ":                                  4,
		"root: {preemption: {below_share: 1s}}, a.x: , b.y: ":                               4,
		"a: {preemption: {below_share: 1s}}, a.x: {preemption: {below_share: 1h}}, b.y: ":   0,
		"a.x: , b: {preemption: {below_share: 1s}}, b.y: ":                                  0,
		"a: {preemption: {below_share: 1s, threshold: 0.5}}, a.x: , b.y: ":                  2,
		"a: {preemption: {below_share: 1s}}, a.x: , b: {preemption: {exempt: true}}, b.y: ": 0,
		"a: {preemption: {below_min: 1s}}, a.x: {min: {vcores: 3}}, b.y: ":                  3,
		"a: {preemption: {below_share: 1s}, min: {vcores: 6}}, a.x: , b.y: ":                6,
	} {
		c := newCluster(t, "pools: {"+pools+"}", gib(8))
		c.submitAsking("b.y", 8, gib(1))
		c.schedule()
		starved := c.submitAsking("a.x", 8, gib(1))
		assert.Len(t, c.run(time.Minute).Preempted, want, pools)
		assert.Len(t, c.held(starved), want, pools)
	}
}

func TestTheThresholdIsOfTheShareThatAPoolCouldHaveNotOfItsDemand(t *testing.T) {
	c := newCluster(t, "preemption: {below_share: 1s, threshold: 0.5}", gib(16))
	c.submitAsking("b", 16, gib(1))
	c.schedule()
	modest := c.submitAsking("a", 4, gib(1))
	c.run(time.Minute)
	assert.Len(t, c.held(modest), 4)
}

func TestSiblingsPreemptUnderTheirParentsMaximum(t *testing.T) {
	const config = "{pools: {a: {max: {vcores: 4}}, a.x: , a.y: , b: }, preemption: {below_share: 1s}}"
	c := newCluster(t, config, gib(4), gib(4), gib(4), gib(4))
	greedy, outside := c.submitAsking("a.x", 100, gib(1)), c.submitAsking("b", 4, gib(1))
	c.schedule()
	starved := c.submitAsking("a.y", 1, gib(2))
	victims := c.run(2 * time.Second).Noticed
	require.Len(t, victims, 2)
	require.NotEqual(t, victims[0].Node, victims[1].Node)

	c.release(victims[0])
	d := c.schedule()
	assert.Empty(t, d.Granted, "the sibling may not take the room back")
	assert.Empty(t, d.Spared)
	assert.Len(t, c.run(time.Minute).Preempted, 1)
	assert.Equal(t, []int{2, 1, 4}, c.counts(greedy, starved, outside))
}

func TestAMasterIsNotPreemptedForASiblingWhileItsWorkersStay(t *testing.T) {
	c := newCluster(t, "{pools: {a: {max: {memory: 4G}}, a.x: , a.y: {weight: 1.5}}, preemption: {below_share: 1s}}", gib(16))
	holder := c.submit("a.x")
	c.AskMaster(holder, records.Resource{MemoryMiB: 256, VCores: 1}, "")
	c.ask(holder, 9, records.Resource{MemoryMiB: 1920, VCores: 1})
	c.schedule()
	c.submitAsking("a.y", 100, records.Resource{MemoryMiB: 128, VCores: 0})
	preempted := c.run(time.Minute).Preempted
	require.Len(t, preempted, 1)
	assert.False(t, preempted[0].Master)
}

var nestedConfigs = []string{
	`{pools: {a: {max: {vcores: 9}}, a.x: {min: {vcores: 2}}, a.y.*: {max: 25%}, b: {weight: 2}, c: {weight: 0}},
	  preemption: {below_min: 0s, below_share: 1s, notice: 1s, cooldown: 1s}, reserve_after: 1s}`,
	`{pools: {root: {memory_only: true, max: 90%}, a: {max: 50%, min: {memory: 4G}, max_applications: 3}, a.y: {max: {vcores: 5}}, a.x: , a.y.*: , "*": },
	  preemption: {below_share: 0s, threshold: 0.7, notice: 2s}}`,
	"preemption: {below_share: 1s}",
}

// Whatever happens, the accounts stay right, no maximum is passed, and preemption comes to rest.
func TestRandomWalksOverNestedPools(t *testing.T) {
	names := []string{"a.x", "a.y.1", "a.y.2", "b", "c"}
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := newCluster(t, pick(r, nestedConfigs...), gib(8), gib(4), gib(4))
		var apps []records.ApplicationID
		for _, name := range names {
			apps = append(apps, c.submit(name))
		}
		for range 100 {
			switch i := r.IntN(len(apps)); r.IntN(12) {
			case 0:
				c.configure(pick(r, nestedConfigs...))
			case 1:
				require.NoError(t, c.MoveApp(apps[i], pick(r, names...)))
			case 2:
				c.RemoveApp(apps[i])
				apps[i] = c.submit(pick(r, names...))
			case 3, 4, 5:
				if len(c.live) > 0 {
					c.release(pick(r, c.live...))
				}
			default:
				c.ask(apps[i], r.IntN(10), pick(r, gib(1), gib(1), gib(2), records.Resource{MemoryMiB: 3 << 10, VCores: 1}))
			}
			c.now = c.now.Add(time.Duration(r.IntN(900)) * time.Millisecond)
			d := c.schedule()
			for _, g := range d.Granted {
				for p := g.app.pool; p != nil; p = p.parent {
					require.Negative(t, p.max.exceeds(p.used.plus(g.size, -1), g.size), "seed %d: granted past the maximum of %s", seed, p.name)
				}
			}
			c.release(d.Preempted...)
		}
		for _, id := range apps {
			c.ask(id, 1000, gib(1))
		}
		c.run(40 * time.Second)
		require.Empty(t, c.run(15*time.Second).Noticed, "seed %d", seed)
	}
}
