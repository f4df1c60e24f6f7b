package amtest

import (
	"fmt"
	"math/rand/v2"

	"github.com/bobbin/bobbin/records"
)

// Signals lists the signals that a running container has been sent. Without Options.Processes, only
// KILL ends it by itself: answer the others with Exit, or read Container.Signals in Options.Run.
func (c *Cluster) Signals(id records.ContainerID) (signals []records.Signal) {
	for _, node := range c.rm.Nodes() {
		signals = append(signals, c.rm.NodeManager(node.ID).Signals(id)...)
	}
	return signals
}

// FailUpgrades makes a running container's upgrades fail, as when a file cannot be fetched. To have
// an upgraded command fail instead, and be rolled back, call Exit.
func (c *Cluster) FailUpgrades(id records.ContainerID, on bool) {
	c.t.Helper()
	for _, node := range c.rm.Nodes() {
		if c.rm.NodeManager(node.ID).FailFetches(id, on) {
			return
		}
	}
	c.t.Errorf("amtest: %s is not running", id)
}

var runningContainerFaults = []fault{disturbCommand}

// disturbCommand makes a command fail if its node would run it again. Otherwise it makes the
// container's upgrades fail for a while.
func disturbCommand(run *chaosRun, random *rand.Rand) string {
	running := run.cluster.Running()
	if len(running) == 0 {
		return ""
	}
	victim := oneOf(random, running)
	node := run.cluster.rm.NodeManager(victim.Node)
	if node.Crash(victim.ID, 1) {
		return fmt.Sprintf("fail the command of %s, for its node to retry or roll back", victim.ID)
	}
	node.FailFetches(victim.ID, true)
	run.heal(random, func() { node.FailFetches(victim.ID, false) })
	return fmt.Sprintf("fail upgrades of %s", victim.ID)
}
