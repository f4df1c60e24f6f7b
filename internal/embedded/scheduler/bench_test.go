package scheduler

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var mixedSizes = []records.Resource{
	{MemoryMiB: 512, VCores: 1}, {MemoryMiB: 1024, VCores: 1}, {MemoryMiB: 1024, VCores: 2},
	{MemoryMiB: 2048, VCores: 1}, {MemoryMiB: 4096, VCores: 2}, {MemoryMiB: 8192, VCores: 4},
}

// A load keeps a cluster of 100 pools and 1,000 applications busy.
type load struct {
	*cluster
	random *rand.Rand
	ids    []records.ApplicationID
	wanted [][]int // by application and size
	used   int64   // MiB granted
}

func newLoad(b *testing.B, nodes int) *load {
	l := &load{cluster: newCluster(b, "{}"), random: rand.New(rand.NewPCG(1, 0))}
	config := Config{Pools: map[string]PoolConfig{}, Preemption: Preemption{BelowMin: new(time.Hour), BelowShare: new(time.Hour)}}
	for i := range 100 {
		config.Pools[fmt.Sprint(i)] = PoolConfig{Weight: float64(1 + i%4), Order: []Order{Fair, FIFO}[i%2], Min: gib(i % 3)}
	}
	l.Configure(config)
	for i := range nodes {
		capacity := records.Resource{MemoryMiB: 128 << 10, VCores: 96}
		require.NoError(b, l.AddNode(Node{ID: nodeID(i), Rack: fmt.Sprint("/rack", i/40), Capacity: capacity}))
	}
	for i := range 1000 {
		l.ids = append(l.ids, l.submit(fmt.Sprint(i%100)))
		l.wanted = append(l.wanted, make([]int, len(mixedSizes)))
	}
	return l
}

func (l *load) want(app, size int) {
	l.wanted[app][size]++
	l.Ask(l.ids[app], []records.Ask{{RequestID: int64(size), Location: "*", Count: l.wanted[app][size], Resource: mixedSizes[size]}})
}

func (l *load) wantAny() { l.want(l.random.IntN(len(l.ids)), l.random.IntN(len(mixedSizes))) }

func (l *load) location() []*Grant {
	l.now = l.now.Add(time.Millisecond)
	granted := l.Schedule(l.now, Unlimited).Granted
	for _, g := range granted {
		l.wanted[g.App.Sequence-1][g.RequestID]--
		l.used += g.Resource.MemoryMiB
	}
	l.live = append(l.live, granted...)
	return granted
}

func (l *load) endOne() {
	i, last := l.random.IntN(len(l.live)), len(l.live)-1
	l.Release(l.live[i])
	l.used -= l.live[i].Resource.MemoryMiB
	l.live[i], l.live = l.live[last], l.live[:last]
}

// measure times placements together with the asks and releases that go with
// them, and returns how many there are a second. Step returns how many it placed.
func (l *load) measure(b *testing.B, step func() int) float64 {
	placed := 0
	for b.Loop() {
		for enough := placed + 200_000; placed < enough; {
			placed += step()
		}
	}
	rate := float64(placed) / b.Elapsed().Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "placements/s")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(placed), "ns/placement")
	b.ReportMetric(100*float64(l.used)/float64(l.Capacity().MemoryMiB), "%full")
	require.NoError(b, l.Check())
	return rate
}

// BenchmarkPlacement holds memory 90% full, with batch asks before each pass.
func BenchmarkPlacement(b *testing.B) {
	for _, batch := range []int{1, 100} {
		rates := map[int]float64{} // by number of nodes
		for _, nodes := range []int{100, 1000} {
			b.Run(fmt.Sprintf("batch=%d/nodes=%d", batch, nodes), func(b *testing.B) {
				l := newLoad(b, nodes)
				target := l.Capacity().MemoryMiB * 9 / 10
				for l.used < target {
					l.wantAny()
					l.location()
				}
				rates[nodes] = l.measure(b, func() int {
					for l.used > target {
						l.endOne()
					}
					for range batch {
						l.wantAny()
					}
					return len(l.location())
				})
				assert.GreaterOrEqual(b, rates[nodes], 100_000.0, "placements a second")
				assert.LessOrEqual(b, rates[100]/rates[nodes], 3.0, "cost, relative to 100 nodes")
			})
		}
	}
}

// BenchmarkBacklog has a full cluster, and every application waiting for more.
func BenchmarkBacklog(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			l := newLoad(b, nodes)
			for range 100*nodes + 10_000 {
				l.wantAny()
			}
			l.location()
			l.measure(b, func() int {
				for range 100 {
					l.endOne()
				}
				granted := l.location()
				for _, g := range granted {
					l.want(int(g.App.Sequence-1), int(g.RequestID))
				}
				return len(granted)
			})
		})
	}
}
