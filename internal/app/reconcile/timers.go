package reconcile

import (
	"container/heap"
	"slices"
	"time"
)

// timer is something to look at later. Timers are never removed, so each checks
// on firing whether it still applies.
type timer struct {
	at   time.Time
	fire func(now time.Time)
	// evenIfEnding is set on those that see a stop through.
	evenIfEnding bool
}

type timerHeap []timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].at.Before(h[j].at) }
func (h timerHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(t any)        { *h = append(*h, t.(timer)) }

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = timer{}
	*h = (*h)[:last]
	return t
}

// at has Reconcile call fire once the given time has come.
func (r *Reconciler) at(when time.Time, fire func(now time.Time)) {
	if !r.ending() {
		heap.Push(&r.timers, timer{at: when, fire: fire})
	}
}

func (r *Reconciler) atEvenIfEnding(when time.Time, fire func(now time.Time)) {
	heap.Push(&r.timers, timer{at: when, fire: fire, evenIfEnding: true})
}

// afterWrite has fire called in the step after the one that takes the present changes to the journal.
func (r *Reconciler) afterWrite(fire func(now time.Time)) {
	r.whenWritten = append(r.whenWritten, fire)
}

// dropTimers removes those that have no use at the application's end.
func (r *Reconciler) dropTimers() {
	r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return !t.evenIfEnding })
	heap.Init(&r.timers)
}
