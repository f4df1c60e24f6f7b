package scheduler

import (
	"cmp"
	"container/heap"
)

// A rank decides who is served first: among pools, or among the applications of one pool.
type rank struct {
	belowMin bool    // goes ahead of all that are not
	priority int32   // then higher goes first
	usage    float64 // then lower goes first
	arrival  uint64  // then earlier
	position int     // its index in its rankHeap plus one, or 0 if it is not in the heap
}

func (r *rank) ranking() *rank { return r }

func (r *rank) compare(other *rank) int {
	switch {
	case r.belowMin && !other.belowMin:
		return -1
	case other.belowMin && !r.belowMin:
		return 1
	case r.priority != other.priority:
		return cmp.Compare(other.priority, r.priority)
	case r.usage != other.usage:
		return cmp.Compare(r.usage, other.usage)
	}
	return cmp.Compare(r.arrival, other.arrival)
}

type ranked interface{ ranking() *rank }

// A rankHeap holds the pools or applications that want containers. The one to serve next is at
// index 0.
type rankHeap[T ranked] []T

// set adds member to the heap, or moves it after a change of rank, if it wants containers.
// Otherwise it removes it.
func (l *rankHeap[T]) set(member T, wants bool) {
	switch position := member.ranking().position; {
	case wants && position == 0:
		heap.Push(l, member)
	case wants:
		heap.Fix(l, position-1)
	case position != 0:
		heap.Remove(l, position-1)
	}
}

func (l *rankHeap[T]) Len() int { return len(*l) }

func (l *rankHeap[T]) Less(i, j int) bool { return (*l)[i].ranking().compare((*l)[j].ranking()) < 0 }

func (l *rankHeap[T]) Swap(i, j int) {
	members := *l
	members[i], members[j] = members[j], members[i]
	members[i].ranking().position = i + 1
	members[j].ranking().position = j + 1
}

func (l *rankHeap[T]) Push(value any) {
	member := value.(T)
	*l = append(*l, member)
	member.ranking().position = len(*l)
}

func (l *rankHeap[T]) Pop() any {
	last := len(*l) - 1
	member := (*l)[last]
	clear((*l)[last:])
	*l = (*l)[:last]
	member.ranking().position = 0
	return member
}
