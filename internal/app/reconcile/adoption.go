package reconcile

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/records"
)

// vanished stands for the exit of a container that the cluster has forgotten.
var vanished = Exit{Status: records.ExitAborted, Diagnostics: "It did not outlive the previous master.", ClusterFault: true}

// orphaned stands for the exit of a container that was given back because no attempt could launch it.
var orphaned = Exit{Status: records.ExitAborted, Diagnostics: "The master died before anything was launched in it.", ClusterFault: true}

// Registered takes the survivors that the resource manager knew of when this
// attempt registered. Others may follow, for a while.
func (r *Reconciler) Registered(survivors []records.Container, now time.Time) {
	if len(r.containers) > 0 {
		r.followersBack = now.Add(followerWait)
	}
	for _, survivor := range survivors {
		r.Adopted(survivor, now)
	}
	for _, c := range r.sortedContainers() {
		switch {
		case c.missing && c.stopping && c.started.IsZero():
			// One that was only held is freed whenever it turns up, so it is not worth a wait.
			r.Exited(c.id, vanished, now)
		case c.stage == draining:
			r.drain(c)
		case !c.stopping && c.agent.Cleared != nil && !c.isCleared():
			r.awaitPrepared(c, now.Add(followerWait))
		}
	}
	if len(r.containers)+len(r.leaving) > 0 {
		r.atEvenIfEnding(now.Add(missingWait), r.loseMissing)
	}
}

// Adopted takes a container that survives from an earlier attempt. One that
// the journal has no use for is given back.
func (r *Reconciler) Adopted(adopted records.Container, now time.Time) {
	c := r.containers[adopted.ID]
	if c == nil {
		r.giveBack(adopted.ID)
		return
	}
	if !c.missing {
		return
	}
	c.missing, c.resource, c.nodeAddress = false, adopted.Resource, cmp.Or(c.nodeAddress, adopted.NodeAddress)
	switch in := c.instance; {
	case c.stage != notDraining: // Its agent stops it.
	case c.stopping:
		r.giveBack(c.id)
	case in.state == starting:
		r.effects.Probes = append(r.effects.Probes, c.id)
	case c.agent.Passed:
		r.list(c, now)
	case in.state == running:
		r.awaitReady(in, now)
	}
}

// NodeOfMissing returns the node of a container that an earlier attempt meant to keep, and of which
// this one has yet to hear. For any other container it returns "".
func (r *Reconciler) NodeOfMissing(id records.ContainerID) records.NodeID {
	if in := r.holder(id); in != nil && in.container.missing {
		return in.container.node
	}
	return ""
}

// NeverStarted frees an adopted container that its node knows nothing of.
func (r *Reconciler) NeverStarted(id records.ContainerID) {
	if in := r.holder(id); in != nil && in.state == starting && in.container.started.IsZero() {
		r.release(in.container)
		r.move(in, replacing)
		r.unsaved.instance(in)
	}
}

// loseMissing gives up on the containers that the cluster has not mentioned, and on the notices of
// preemption that it has not repeated.
func (r *Reconciler) loseMissing(now time.Time) {
	for _, c := range r.sortedContainers() {
		if c.missing {
			r.Exited(c.id, vanished, now)
		} else if c.notice == noticedEarlier {
			r.PreemptionWithdrawn(c.id)
		}
	}
	for _, id := range sortedIDs(r.leaving) {
		r.Exited(id, vanished, now)
	}
}
