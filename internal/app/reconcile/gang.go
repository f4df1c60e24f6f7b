package reconcile

import (
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// A gang that has had no new grant for a random time between gangPatience and
// twice that gives back what it holds. Both that time and the back-off that
// follows double with each round, up to gangDoublings times.
const (
	gangPatience  = 2 * time.Second
	gangDoublings = 4
)

// gang is a group's progress towards holding all its containers at once. The
// cluster reserves nothing, so two gangs can each hold part of what the other
// needs; only giving back, at different times, gets either through.
type gang struct {
	// rounds counts how often it has given back what it held.
	rounds int
	// size is how many containers it held at the last review.
	size     int
	deadline time.Time
}

func (g *group) isGang() bool { return g.spec.Gang != spec.NoGang }

// gangComplete reports whether the gang holds all its containers. If it does not, each new grant
// moves on the deadline at which it gives them back.
func (r *Reconciler) gangComplete(g *group, now time.Time) bool {
	size := g.held.Len()
	if g.counts.unplaced()+g.counts[replacing] == 0 {
		g.gang = gang{}
		return true
	}
	if size > g.gang.size {
		patience := g.gang.patience()
		deadline := now.Add(patience + r.upTo(patience))
		g.gang.deadline = deadline
		r.at(deadline, func(now time.Time) {
			if g.gang.deadline.Equal(deadline) && g.held.Len() > 0 {
				r.giveBackGang(g, now)
			}
		})
	}
	g.gang.size = size
	return false
}

func (g gang) patience() time.Duration { return gangPatience << min(g.rounds, gangDoublings) }

func (r *Reconciler) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

// giveBackGang gives back a partial gang and withdraws its requests, so that what
// it frees goes to someone else.
func (r *Reconciler) giveBackGang(g *group, now time.Time) {
	patience := g.gang.patience()
	resume := now.Add(patience/2 + r.upTo(patience))
	g.gang = gang{rounds: g.gang.rounds + 1}
	for _, in := range g.newestFirst(waiting, pending) {
		if in.state == pending {
			r.withdraw(in)
		}
		r.delayRequest(in, now, resume)
	}
	for _, in := range g.newestFirst(held, held) {
		r.release(in.container)
		r.letGo(in)
		r.delayRequest(in, now, resume)
		r.unsaved.instance(in)
	}
}
