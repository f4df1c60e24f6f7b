package reconcile

import (
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// notice is whether the cluster has said that it means to take a container back.
type notice uint8

const (
	noNotice notice = iota
	noticed
	// noticedEarlier was given to an earlier attempt, and has not been repeated to this one.
	noticedEarlier
)

// Preemption takes the cluster's notice that it means to take a container back. One with a stop of its
// own goes through that at once, since the cluster would allow it only a quarter of a second.
func (r *Reconciler) Preemption(id records.ContainerID, now time.Time) {
	in := r.holder(id)
	if in == nil {
		return
	}
	c := in.container
	isNews := c.notice == noNotice
	if c.notice = noticed; isNews {
		r.events.addFor(c, api.EventPreemption)
		r.unsaved.instance(in)
	}
	if c.stopsGracefully() {
		if r.replace(in); in.group.restartsTogether() && !r.ending() {
			r.memberLost(c.view(), "was given notice of preemption", now)
		}
	}
}

// PreemptionWithdrawn takes the news that a container may stay after all.
func (r *Reconciler) PreemptionWithdrawn(id records.ContainerID) {
	if in := r.holder(id); in != nil && in.container.notice != noNotice {
		in.container.notice = noNotice
		r.events.addFor(in.container, api.EventPreemptionWithdrawn)
		r.unsaved.instance(in)
	}
}
