package reconcile

import (
	"container/heap"
	"time"
)

// timer is something to look at later. Timers are never removed, so each checks
// on firing whether it still applies.
type timer struct {
	at   time.Time
	fire func(now time.Time)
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
		heap.Push(&r.timers, timer{when, fire})
	}
}
