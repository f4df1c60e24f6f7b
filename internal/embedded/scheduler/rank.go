package scheduler

import (
	"cmp"
	"container/heap"
)

// A rank is a place in the order of service, among pools or among the
// applications of one pool.
type rank struct {
	belowMin bool    // goes ahead of all that are not
	usage    float64 // then lower goes first
	arrival  uint64  // then earlier
	position int     // in its line, from 1; 0 when not in it
}

func (r *rank) ranking() *rank { return r }

func (r *rank) compare(other *rank) int {
	switch {
	case r.belowMin && !other.belowMin:
		return -1
	case other.belowMin && !r.belowMin:
		return 1
	case r.usage != other.usage:
		return cmp.Compare(r.usage, other.usage)
	}
	return cmp.Compare(r.arrival, other.arrival)
}

type ranked interface{ ranking() *rank }

// A line is a heap of those that want something. The first is at index 0.
type line[T ranked] []T

// set puts member in its right place if it wants something, and otherwise
// takes it out.
func (l *line[T]) set(member T, wants bool) {
	switch position := member.ranking().position; {
	case wants && position == 0:
		heap.Push(l, member)
	case wants:
		heap.Fix(l, position-1)
	case position != 0:
		heap.Remove(l, position-1)
	}
}

func (l *line[T]) Len() int { return len(*l) }

func (l *line[T]) Less(i, j int) bool { return (*l)[i].ranking().compare((*l)[j].ranking()) < 0 }

func (l *line[T]) Swap(i, j int) {
	members := *l
	members[i], members[j] = members[j], members[i]
	members[i].ranking().position = i + 1
	members[j].ranking().position = j + 1
}

func (l *line[T]) Push(value any) {
	member := value.(T)
	*l = append(*l, member)
	member.ranking().position = len(*l)
}

func (l *line[T]) Pop() any {
	last := len(*l) - 1
	member := (*l)[last]
	clear((*l)[last:])
	*l = (*l)[:last]
	member.ranking().position = 0
	return member
}
