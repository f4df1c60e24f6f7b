package rm

import (
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/records"
)

// Check works out every total again from the live containers, and reports each that disagrees,
// the scheduler's included. It is for tests, and takes time in proportion to the size of the
// cluster.
func (c *Core) Check() error {
	var a audit
	a.problems = append(a.problems, c.scheduler.Check())
	var onNodes, inApps, expiring int
	var used records.Resource
	for _, n := range c.nodes {
		sum := a.sum(n.containers)
		a.expect(sum.Equal(n.used), "%s counts %s as used, but its containers hold %s", n.id, n.used, sum)
		a.expect(sum.FitsIn(n.spec.Capacity), "%s has granted %s of %s", n.id, sum, n.spec.Capacity)
		a.expect(!n.departed() || len(n.containers) == 0, "%s is %s, but has containers", n.id, n.state)
		var busy records.Resource
		for _, held := range n.containers {
			if held.Opportunistic || held.started {
				busy = busy.Add(held.Resource)
			}
		}
		a.expect(busy.Equal(n.busy) && busy.FitsIn(n.spec.Capacity), "%s counts %s as busy, and runs %s of %s", n.id, n.busy, busy, n.spec.Capacity)
		onNodes, used = onNodes+len(n.containers), used.Add(sum)
	}
	for id, app := range c.apps {
		sum := a.sum(app.containers)
		a.expect(sum.Equal(app.report.Used) && len(app.containers) == app.report.Containers,
			"%s counts %d containers with %s, but has %d with %s", id, app.report.Containers, app.report.Used, len(app.containers), sum)
		inApps += len(app.containers)
		for _, held := range app.containers {
			a.expect(!app.ended() || held == app.attempt.master, "%s outlives its application", held.ID)
			a.expect(held.node.containers[held.ID] == held, "%s is unknown to its node", held.ID)
			if !held.started && !held.delivered.IsZero() {
				expiring++
			}
		}
	}
	a.expect(onNodes == inApps, "nodes have %d containers, and applications %d", onNodes, inApps)
	a.expect(c.totals.Granted-c.totals.Released == int64(inApps), "%d containers were granted and %d released, but %d remain",
		c.totals.Granted, c.totals.Released, inApps)
	a.expect(c.unstarted.Len() == expiring, "%d grants are unstarted, but %d can expire", expiring, c.unstarted.Len())
	var pooled records.Resource
	for _, pool := range c.scheduler.Pools() {
		pooled = pooled.Add(pool.Used)
	}
	a.expect(pooled.Equal(used), "pools use %s, but containers hold %s", pooled, used)
	return errors.Join(a.problems...)
}

type audit struct{ problems []error }

func (a *audit) expect(holds bool, format string, args ...any) {
	if !holds {
		a.problems = append(a.problems, fmt.Errorf(format, args...))
	}
}

func (a *audit) sum(containers map[records.ContainerID]*container) records.Resource {
	var sum records.Resource
	for _, held := range containers {
		a.expect(!held.ended, "%s has ended, but is still counted", held.ID)
		a.expect(held.Opportunistic == (held.grant == nil), "%s has a grant and is opportunistic, or neither", held.ID)
		if !held.Opportunistic {
			sum = sum.Add(held.Resource)
		}
	}
	return sum
}
