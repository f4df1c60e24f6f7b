package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

const twoPools = `
pools:
  batch: {}
  web: {min: {memory: 2 GiB}}
preemption: {below_min: 5s, below_share: 30s, notice: 2s, cooldown: 10s}
`

// filled returns a cluster that an application in the pool batch has filled.
func filled(t *testing.T, config string, nodes ...records.Resource) (*cluster, records.ApplicationID) {
	c := newCluster(t, config, nodes...)
	batch := c.submitAsking("batch", 1000, gib(1))
	c.run(time.Hour)
	return c, batch
}

func TestPreemptionRestoresTheMinimumAndThenTheShare(t *testing.T) {
	c, batch := filled(t, twoPools, gib(4), gib(4))
	old := c.held(batch)
	web := c.submitAsking("web", 100, gib(1))

	assert.Empty(t, c.run(4*time.Second).Noticed, "a pool that has only just begun to starve")
	warned := c.run(2 * time.Second)
	assert.Equal(t, []*Grant{old[7], old[6]}, warned.Noticed, "newest first")
	assert.Empty(t, warned.Preempted, "notice comes first")
	assert.Contains(t, c.Why(web).Requests[0].Reasons, "Preemption is making room for 2 containers.")
	assert.ElementsMatch(t, warned.Noticed, c.run(2*time.Second).Preempted)
	assert.Equal(t, []int{6, 2}, c.counts(batch, web))

	assert.Empty(t, c.run(21*time.Second).Noticed)
	assert.Len(t, c.run(time.Hour).Preempted, 2, "and then it is stable")
	assert.Equal(t, []int{4, 4}, c.counts(batch, web))
}

func TestNothingIsPreemptedUnlessConfigured(t *testing.T) {
	c, _ := filled(t, "{}", gib(4))
	c.submitAsking("web", 4, gib(1))
	assert.Zero(t, c.run(time.Hour))
	assert.Zero(t, c.wake, "and an idle cluster sleeps")
}

func TestASatisfiedPoolBelowItsMinimumIsNotStarving(t *testing.T) {
	c := newCluster(t, twoPools, gib(4))
	web := c.submitAsking("web", 1, gib(1))
	c.submitAsking("batch", 1000, gib(1))
	assert.Empty(t, c.run(time.Minute).Noticed)

	c.ask(web, 1, gib(1))
	assert.Empty(t, c.run(4*time.Second).Noticed, "its grace period is whole")
	assert.Len(t, c.run(2*time.Second).Noticed, 1, "and no cool-down was spent")
}

func TestAZeroTimeoutStarvesOnlyPoolsBelowTheirShare(t *testing.T) {
	c, batch := filled(t, "preemption: {below_min: 0s, below_share: 0s}", gib(6))
	web := c.submitAsking("web", 100, gib(1))
	assert.Len(t, c.run(time.Hour).Preempted, 3)
	assert.Equal(t, []int{3, 3}, c.counts(batch, web))
}

func TestASmallMasterDoesNotHideStarvation(t *testing.T) {
	c := newCluster(t, twoPools, gib(8))
	web := c.submit("web")
	c.AskMaster(web, records.Resource{MemoryMiB: 128, VCores: 1}, "")
	c.submitAsking("batch", 1000, gib(1))
	c.schedule()
	c.ask(web, 1, records.Resource{MemoryMiB: 3 << 10, VCores: 1})
	c.run(8 * time.Second)
	assert.Len(t, c.held(web), 2)
}

func TestVictimsComeFromOneNodeWhereTheRequestThenFits(t *testing.T) {
	c, _ := filled(t, twoPools, gib(1), gib(1), gib(4), gib(1))
	web := c.submitAsking("web", 1, gib(2))
	assert.Equal(t, []string{"node3", "node3"}, hosts(c.run(time.Hour).Preempted))
	assert.Len(t, c.held(web), 1)
}

func TestNothingIsPreemptedForARequestThatWouldStillNotFit(t *testing.T) {
	c, _ := filled(t, twoPools, gib(1), gib(1), gib(1), gib(1))
	c.submitAsking("web", 1, gib(2))
	assert.Empty(t, c.run(time.Minute).Noticed)
}

func TestPreemptionRespectsStrictLocality(t *testing.T) {
	c, _ := filled(t, twoPools, gib(2), gib(2))
	c.Ask(c.submit("web"), onNode1(1, gib(1), true))
	assert.Equal(t, []string{"node1"}, hosts(c.run(time.Minute).Preempted))
}

func TestOnlyContainersThatHoldWhatIsShortAreTaken(t *testing.T) {
	c := newCluster(t, twoPools, withGPUs(gib(8), 2))
	gpuUser := c.submitAsking("batch", 2, withGPUs(gib(1), 1))
	c.schedule()
	c.submitAsking("batch", 4, gib(1))
	c.schedule()
	newestGPU := c.held(gpuUser)[1:]
	c.submitAsking("web", 1, withGPUs(gib(1), 1))
	assert.Equal(t, newestGPU, c.run(time.Minute).Preempted)
}

func TestMastersGoLast(t *testing.T) {
	c := newCluster(t, twoPools, gib(3))
	c.submitAsking("batch", 1, gib(1))
	worker := c.schedule().Granted[0]
	c.configure(twoPools + "master_share: 0.9")
	c.AskMaster(c.submit("batch"), gib(1), "")
	c.AskMaster(c.submit("batch"), gib(1), "")
	masters := c.schedule().Granted
	c.submitAsking("web", 2, gib(1))
	assert.Equal(t, []*Grant{worker, masters[1]}, c.run(time.Minute).Noticed)
}

func TestAPoolWithinItsShareLosesNothing(t *testing.T) {
	c := newCluster(t, "preemption: {below_share: 1s}", gib(6))
	greedy := c.submitAsking("greedy", 4, gib(1))
	c.schedule()
	modest := c.submitAsking("modest", 2, gib(1))
	c.schedule()
	late := c.submitAsking("late", 9, gib(1))
	c.run(time.Hour)
	assert.Equal(t, []int{2, 2, 2}, c.counts(greedy, modest, late))
}

func TestOneLargeVictimMakesRoomForSeveral(t *testing.T) {
	c := newCluster(t, twoPools, gib(4))
	c.submitAsking("batch", 2, gib(4))
	c.schedule()
	web := c.submitAsking("web", 2, gib(1))
	assert.Len(t, c.run(time.Hour).Preempted, 1)
	assert.Len(t, c.held(web), 2)
}

func TestNoticeIsWithdrawnWhenTheNeedPasses(t *testing.T) {
	for name, relieve := range map[string]func(c *cluster, batch, web records.ApplicationID){
		"cancelled":          func(c *cluster, _, web records.ApplicationID) { c.ask(web, 0, gib(1)) },
		"another one ends":   func(c *cluster, batch, _ records.ApplicationID) { c.release(c.held(batch)[0]) },
		"the node is closed": func(c *cluster, _, _ records.ApplicationID) { c.SetNodeOpen(nodeID(1), false) },
	} {
		c, batch := filled(t, twoPools, gib(4))
		web := c.submitAsking("web", 1, gib(1))
		noticed := c.run(6 * time.Second).Noticed
		require.Len(t, noticed, 1, name)
		relieve(c, batch, web)
		after := c.run(time.Minute)
		assert.Equal(t, noticed, after.Spared, name)
		assert.Empty(t, after.Preempted, name)
	}
}

func TestCooldownSpacesAPoolsRounds(t *testing.T) {
	c, _ := filled(t, "preemption: {below_share: 0s, notice: 1s, cooldown: 1m}", gib(8))
	web := c.submitAsking("web", 1, gib(1))
	assert.Len(t, c.run(5*time.Second).Preempted, 1)
	c.ask(web, 1, gib(1))
	assert.Empty(t, c.run(54*time.Second).Noticed)
	assert.Len(t, c.run(3*time.Second).Preempted, 1)
}
