package rm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// Opportunistic containers bypass the scheduler, and count against no pool. They use the room on a
// node in which nothing runs, even if it is granted, and are ended when a guaranteed container needs
// it. YARN grants them at once and queues them on their nodes. Nodes here have no queue, so the ask
// waits for idle room instead.

// opportunisticAsk is the row that holds a request id's total, and the hosts and racks that it prefers.
type opportunisticAsk struct {
	records.Ask
	prefers []string
}

func compareAsks(a, b records.Ask) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.RequestID, b.RequestID))
}

// askOpportunistic applies the rows for opportunistic containers, and returns the others.
func (app *application) askOpportunistic(rows []records.Ask) (guaranteed []records.Ask) {
	if !slices.ContainsFunc(rows, func(row records.Ask) bool { return row.Opportunistic }) {
		return rows
	}
	search := func(row records.Ask) (int, bool) {
		return slices.BinarySearchFunc(app.opportunistic, row, func(k opportunisticAsk, row records.Ask) int { return compareAsks(k.Ask, row) })
	}
	for _, row := range rows {
		if !row.Opportunistic {
			guaranteed = append(guaranteed, row)
		} else if i, found := search(row); row.Location == records.AnyLocation && found {
			app.opportunistic[i] = opportunisticAsk{Ask: row}
		} else if row.Location == records.AnyLocation {
			app.opportunistic = slices.Insert(app.opportunistic, i, opportunisticAsk{Ask: row})
		}
	}
	for _, row := range rows {
		if i, found := search(row); found && row.Opportunistic && row.Location != records.AnyLocation && row.Count > 0 {
			app.opportunistic[i].prefers = append(app.opportunistic[i].prefers, row.Location)
		}
	}
	return guaranteed
}

// grantOpportunistic serves the applications in order of submission.
func (c *Core) grantOpportunistic() {
	if !c.wantsOpportunistic {
		return
	}
	c.wantsOpportunistic = false
	for _, app := range c.live {
		for i := range app.opportunistic {
			c.serveOpportunistic(app, &app.opportunistic[i])
		}
		app.opportunistic = slices.DeleteFunc(app.opportunistic, func(k opportunisticAsk) bool { return k.Count == 0 })
		c.wantsOpportunistic = c.wantsOpportunistic || len(app.opportunistic) > 0
	}
}

func (c *Core) serveOpportunistic(app *application, k *opportunisticAsk) {
	for ; k.Count > 0 && c.faults.grantLimit() != 0; k.Count-- {
		n := c.idlestNode(app, k)
		if n == nil {
			return
		}
		held := c.newContainer(app, n, records.Container{Resource: k.Resource, Priority: k.Priority, RequestID: k.RequestID, Opportunistic: true})
		app.inbox.granted = append(app.inbox.granted, held)
		if c.notify(app); c.faults.Held {
			c.faults.Allowance--
		}
	}
}

// idlestNode returns a node with idle room for the ask: a host that it prefers, else one in a rack
// that it prefers, else any, and of those the one with most idle memory.
func (c *Core) idlestNode(app *application, k *opportunisticAsk) (best *node) {
	var bestRank [2]int64
	for _, n := range c.nodes {
		offer, usable := c.scheduler.OpportunisticRoom(app.id(), n.id)
		if !usable || !n.busy.Add(k.Resource).FitsIn(offer) {
			continue
		}
		rank := [2]int64{0, offer.MemoryMiB - n.busy.MemoryMiB}
		if slices.Contains(k.prefers, n.spec.Name) {
			rank[0] = 2
		} else if slices.Contains(k.prefers, n.spec.Rack) {
			rank[0] = 1
		}
		if best == nil || slices.Compare(rank[:], bestRank[:]) > 0 {
			best, bestRank = n, rank
		}
	}
	return best
}

// makeRoom ends a node's opportunistic containers, newest first, until what runs there fits.
func (c *Core) makeRoom(n *node) {
	if n.busy.FitsIn(n.spec.Capacity) {
		return
	}
	for _, held := range slices.Backward(sorted(n.containers)) {
		if held.Opportunistic && !n.busy.FitsIn(n.spec.Capacity) {
			c.Evict(held.ID)
		}
	}
}

// Evict ends an opportunistic container as its node does to make room, and reports whether there was one.
func (c *Core) Evict(id records.ContainerID) bool {
	held := c.container(id)
	if held == nil || !held.Opportunistic {
		return false
	}
	c.reclaim(held, records.ExitKilledByNode, "Container Killed to make room for Guaranteed Container.")
	return true
}

func (app *application) explainOpportunistic() (waiting []records.WaitingRequests) {
	for _, k := range app.opportunistic {
		waiting = append(waiting, records.WaitingRequests{
			RequestID: k.RequestID, Priority: k.Priority, Resource: k.Resource, Count: k.Count,
			Reasons: []string{fmt.Sprintf("It is opportunistic, and waits for a node without a label on which %s is idle.", k.Resource)},
		})
	}
	return waiting
}
