package amtest

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// leaksShown is how many leaks a failed test lists, so that the report stays readable.
const leaksShown = 20

// sawFinish notes what a master left behind, before the cluster clears it away.
func (c *Cluster) sawFinish(app records.ApplicationID, left rm.Holdings) {
	c.observe(func() {
		if c.askedToShutDown[app] {
			return
		}
		for _, held := range left.Containers {
			how := "was granted, and neither launched nor released"
			if held.State == records.ContainerRunning {
				how = "was left running"
			}
			granted := held.Container
			c.leaks = append(c.leaks, fmt.Sprintf("%s (%s; priority %d; on %s) %s", granted.ID, granted.Resource, granted.Priority, granted.Node, how))
		}
		for _, ask := range left.Asks {
			if ask.Location == records.AnyLocation {
				c.leaks = append(c.leaks, fmt.Sprintf("request %d of %s (%s; priority %d) still asks for %d",
					ask.RequestID, app, ask.Resource, ask.Priority, ask.Count))
			}
		}
	})
}

// reportLeaks runs as the test ends. A master that has not finished is checked as if it just had.
func (c *Cluster) reportLeaks() {
	c.t.Helper()
	c.checkRMCounts()
	c.rm.Do(func(core *rm.Core) {
		for _, app := range unfinished(core) {
			c.sawFinish(app, core.Holdings(app))
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if leaks := c.leaks; len(leaks) > 0 && !c.options.AllowLeaks {
		if len(leaks) > leaksShown {
			leaks = append(leaks[:leaksShown:leaksShown], fmt.Sprintf("and %d more", len(leaks)-leaksShown))
		}
		c.t.Errorf("amtest: a master leaked containers or requests (if it meant to, set Options.AllowLeaks):\n  %s", strings.Join(leaks, "\n  "))
	}
	if c.chaosRun != nil && c.t.Failed() {
		c.t.Logf("amtest: %s", c.chaosRun.latestFaults())
	}
}

func (c *Cluster) checkRMCounts() {
	c.t.Helper()
	var err error
	c.rm.Do(func(core *rm.Core) { err = core.Check() })
	if err != nil {
		c.t.Errorf("amtest: the resource manager's counts do not add up, which is a bug in Bobbin: %v", err)
	}
}
