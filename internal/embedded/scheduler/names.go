package scheduler

import (
	"cmp"
	"iter"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// DefaultPool is the pool of applications that name none. It always exists.
const DefaultPool = "default"

// RootQueue is what YARN calls the parent of all its queues.
const RootQueue = records.RootQueue

// Wildcard, as the last part of a name in Config.Pools, stands for the pools that are not listed.
const Wildcard = "*"

// MaxDepth is the most parts that a pool's name may have.
const MaxDepth = 32

// PoolName returns the pool that a queue's name or path means: "root.batch" is "batch", and no
// name is DefaultPool. The scheduler's methods and Config take only such names.
func PoolName(queue string) string {
	for found := true; found; {
		queue, found = strings.CutPrefix(queue, RootQueue+".")
	}
	return cmp.Or(queue, DefaultPool)
}

// ParentName returns "eng" for "eng.batch", and RootQueue for "eng".
func ParentName(name string) string {
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		return name[:dot]
	}
	return RootQueue
}

// ChildName is the inverse of ParentName.
func ChildName(parent, child string) string {
	if parent == RootQueue {
		return child
	}
	return parent + "." + child
}

// Depth counts the parts of a name.
func Depth(name string) int { return 1 + strings.Count(name, ".") }

// ancestors yields the names above a pool, from its parent to RootQueue.
func ancestors(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name != RootQueue {
			if name = ParentName(name); !yield(name) {
				return
			}
		}
	}
}

func isPattern(name string) bool { return name == Wildcard || strings.HasSuffix(name, "."+Wildcard) }
