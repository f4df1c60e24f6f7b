package am

import (
	"slices"

	"github.com/bobbin/bobbin/records"
)

// notice is how firmly the cluster has said that it will take a container back.
type notice uint8

const (
	noNotice notice = iota
	negotiableNotice
	strictNotice
)

// preemptionHeard reports each container's notice once, although YARN's Fair scheduler repeats it in
// every reply. A notice outranks a withdrawal in the same reply.
func (l *ledger) preemptionHeard(preemption records.Preemption) {
	for _, id := range preemption.Withdrawn {
		if c := l.held[id]; c != nil && !slices.Contains(preemption.Strict, id) && !slices.Contains(preemption.Negotiable, id) {
			l.withdrawNotice(c)
		}
	}
	l.giveNotice(preemption.Strict, strictNotice)
	l.giveNotice(preemption.Negotiable, negotiableNotice)
}

func (l *ledger) giveNotice(ids []records.ContainerID, given notice) {
	for _, id := range ids {
		if c := l.held[id]; c != nil && c.notice < given {
			c.notice = given
			l.notify.Preemption(c, given == negotiableNotice)
		}
	}
}

func (l *ledger) withdrawNotice(c *Container) {
	if c.notice != noNotice {
		c.notice = noNotice
		l.notify.PreemptionWithdrawn(c)
	}
}
