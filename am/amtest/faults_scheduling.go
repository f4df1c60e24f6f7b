package amtest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// Feature is something that the test cluster offers, and that a YARN site may not.
type Feature string

// YARN has the first two off by default, and its Fair scheduler lacks all but the second.
const (
	PlacementConstraints    = Feature(rm.PlacementConstraints)
	OpportunisticContainers = Feature(rm.OpportunisticContainers)
	Resizing                = Feature(rm.Resizing)
	Priorities              = Feature(rm.Priorities)
)

// TurnOff makes the calls that need these features fail with errors.ErrUnsupported, for the rest of
// the test. Call it before a master uses them.
func (c *Cluster) TurnOff(features ...Feature) {
	c.t.Helper()
	for _, feature := range features {
		var known bool
		c.rm.Do(func(core *rm.Core) { known = core.TurnOff(rm.Feature(feature)) })
		if !known {
			c.t.Errorf("amtest: there is no feature %q", feature)
		}
	}
}

// UsePlacementProcessor gives up on requests with constraints that cannot be granted at once, as
// YARN's handler of that name does. A master asks again each second, and Pending does not count them
// in between.
func (c *Cluster) UsePlacementProcessor(on bool) {
	c.inject(func(f *rm.Faults) { f.PlacementProcessor = on })
}

// RefuseUpdates refuses the next count resizes, promotions and demotions as if their containers were
// unknown, as YARN does for a while after a restart. A master tries again each second.
func (c *Cluster) RefuseUpdates(count int) {
	c.inject(func(f *rm.Faults) { f.ForgottenUpdates = count })
}

// Evict ends an opportunistic container with records.ExitKilledByNode, as its node does to make room.
func (c *Cluster) Evict(id records.ContainerID) {
	c.t.Helper()
	var found bool
	c.rm.Do(func(core *rm.Core) { found = core.Evict(id) })
	if !found {
		c.t.Errorf("amtest: no master holds %s as an opportunistic container", id)
	}
}

var schedulingFaults = []fault{disturbScheduling}

// disturbScheduling stands for three faults, so that they do not crowd out the others for the many
// masters that they cannot touch.
func disturbScheduling(run *chaosRun, random *rand.Rand) string {
	return oneOf(random, []fault{usePlacementProcessor, refuseUpdates, evict})(run, random)
}

func usePlacementProcessor(run *chaosRun, random *rand.Rand) string {
	run.cluster.UsePlacementProcessor(true)
	run.heal(random, func() { run.cluster.UsePlacementProcessor(false) })
	return "give up on constraints that cannot be met at once"
}

func refuseUpdates(run *chaosRun, random *rand.Rand) string {
	count := 1 + random.IntN(2)
	run.cluster.RefuseUpdates(count)
	return fmt.Sprintf("refuse the next %d updates of containers", count)
}

func evict(run *chaosRun, random *rand.Rand) string {
	c := run.cluster
	held := slices.DeleteFunc(c.holdings().Containers, func(report records.ContainerReport) bool { return !report.Container.Opportunistic })
	if len(held) == 0 {
		return ""
	}
	id := oneOf(random, held).Container.ID
	c.rm.Do(func(core *rm.Core) { core.Evict(id) })
	return fmt.Sprint("evict ", id)
}
