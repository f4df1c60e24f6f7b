package am

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/bobbin/bobbin/records"
)

// loadedLedger keeps a steady number of requests pending, over a number of groups.
type loadedLedger struct {
	*ledger
	groups   int
	random   *rand.Rand
	requests []*Pending
	granted  int64
}

func newLoadedLedger(pending, groups int) *loadedLedger {
	notify, _ := ordered(Callbacks{})
	l := &loadedLedger{ledger: newLedger(testAttempt, notify), groups: groups, random: rand.New(rand.NewPCG(1, 2))}
	l.requests = make([]*Pending, pending)
	for i := range l.requests {
		l.requests[i] = l.requestAny()
	}
	l.settle(records.AllocateResponse{})
	return l
}

func (l *loadedLedger) requestAny() *Pending {
	group := l.random.IntN(l.groups)
	return l.request(sized(int64(1+group), records.Priority(1+group%8)))
}

func (l *loadedLedger) settle(response records.AllocateResponse) {
	l.heartbeat()
	for l.accepted(testTime, response); !l.unsent.empty(); l.accepted(testTime, records.AllocateResponse{}) {
		l.heartbeat()
	}
}

// cancelOne replaces the next request of the shuffled list.
func (l *loadedLedger) cancelOne(turn int) {
	i := turn % len(l.requests)
	l.withdraw(l.requests[i], ErrCancelled)
	if l.requests[i] = l.requestAny(); turn%1000 == 0 {
		l.settle(records.AllocateResponse{})
	}
}

// grantOne asks for one more, grants the oldest of that group, and ends the container.
func (l *loadedLedger) grantOne(turn int) {
	l.granted++
	l.grant(records.Container{ID: idOf(l.granted), RequestID: l.requestAny().group.id})
	if l.complete(testTime, records.ContainerStatus{ID: idOf(l.granted)}); turn%1000 == 0 {
		l.settle(records.AllocateResponse{})
	}
}

func (l *loadedLedger) idle(int) { l.settle(records.AllocateResponse{}) }

// BenchmarkLedger times each operation at a thousand pending and at a million.
// Each runs two million times, so that compaction and garbage collection are paid for.
func BenchmarkLedger(b *testing.B) {
	const turns, worstRatio = 2_000_000, 4
	for _, operation := range []struct {
		name string
		run  func(*loadedLedger, int)
	}{{"cancel", (*loadedLedger).cancelOne}, {"grant", (*loadedLedger).grantOne}, {"idle", (*loadedLedger).idle}} {
		for _, groups := range []int{1, 10_000} {
			b.Run(fmt.Sprintf("%s/groups=%d", operation.name, groups), func(b *testing.B) {
				cost := func(pending int) float64 {
					l := newLoadedLedger(pending, groups)
					runtime.GC()
					var spent time.Duration
					for first := 0; first < turns; first += pending {
						// The shuffle is not timed, because a random look into this list costs a
						// cache miss that is not the ledger's.
						l.random.Shuffle(pending, reflect.Swapper(l.requests))
						began := time.Now()
						for turn := range pending {
							operation.run(l, first+turn)
						}
						spent += time.Since(began)
					}
					return float64(spent) / turns
				}
				small, large := cost(1000), cost(1_000_000)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(small, "ns/op@1k")
				b.ReportMetric(large, "ns/op@1M")
				b.ReportMetric(large/small, "ratio")
				if large/small > worstRatio {
					b.Errorf("%.0f ns at a million pending is over %d times the %.0f ns at a thousand", large, worstRatio, small)
				}
			})
		}
	}
}

// BenchmarkLedgerMemory counts each future with its channel, as if all were being waited on.
func BenchmarkLedgerMemory(b *testing.B) {
	const pending, worstBytes = 1_000_000, 400
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, groups := range []int{1, 10_000} {
		b.Run(fmt.Sprintf("groups=%d", groups), func(b *testing.B) {
			before := heap()
			l := newLoadedLedger(pending, groups)
			unwatched := (heap() - before) / pending
			for _, p := range l.requests {
				p.Done()
			}
			watched := (heap() - before) / pending
			runtime.KeepAlive(l)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(unwatched, "B/request")
			b.ReportMetric(watched, "B/awaited-request")
			if watched >= worstBytes {
				b.Errorf("%.0f bytes a request is not under %d", watched, worstBytes)
			}
		})
	}
}
