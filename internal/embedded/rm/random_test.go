package rm

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// randomCaller makes random calls on a core, valid or not.
type randomCaller struct {
	*testCluster
	random     *rand.Rand
	granted    []records.Container
	transcript []string
}

func newRandomCaller(t *testing.T, seed uint64) *randomCaller {
	wait := time.Second
	config := Config{Retain: 3, MasterExpiry: time.Minute, ContainerExpiry: 20 * time.Second, NodeExpiry: 10 * time.Second, Policy: scheduler.Config{
		Pools:      map[string]scheduler.PoolConfig{"a": {Min: size(8192, 0)}, "b": {Weight: 2}},
		Preemption: scheduler.Preemption{BelowMin: &wait, BelowShare: &wait, Notice: wait},
	}}
	return &randomCaller{testCluster: newTestCluster(t, config, 3), random: rand.New(rand.NewPCG(seed, 0))}
}

func (s *randomCaller) container() records.Container {
	if len(s.granted) == 0 {
		return records.Container{}
	}
	return s.granted[len(s.granted)-1-s.random.IntN(min(len(s.granted), 25))]
}

func (s *randomCaller) step() {
	node := fmt.Sprint("node", 1+s.random.IntN(3))
	switch s.random.IntN(20) {
	case 0:
		id, _ := s.NewApplication()
		s.note(s.Submit(records.Submission{
			ID: id, Queue: []string{"a", "b"}[s.random.IntN(2)], Unmanaged: s.random.IntN(3) == 0, KeepContainers: s.random.IntN(2) == 0,
			Resource: size(1024, 1), Launch: records.Launch{Command: []string{"master"}},
		}, ""))
	case 1:
		s.note([]func(string) error{s.DrainNode, s.ExcludeNode, s.RemoveNode}[s.random.IntN(3)](node))
	case 2:
		s.note(s.IncludeNode(node), s.ReviveNode(node))
	case 3:
		s.completionsToSend(node)
	case 4, 5:
		s.Advance(s.now.Add(time.Duration(s.random.IntN(4000)) * time.Millisecond))
	case 6, 7, 8, 9:
		chosen := s.container()
		_, _, err := s.StartContainer(chosen.ID.Attempt, chosen.Node, chosen)
		s.note(err)
	case 10, 11:
		s.ContainerExited(completion(s.container().ID, 1, ""))
	default:
		if len(s.live) > 0 {
			s.speakFor(s.live[s.random.IntN(len(s.live))])
		}
	}
	effects := s.flush()
	for _, launch := range effects.Launch {
		s.granted = append(s.granted, launch.Container)
	}
	s.note(effects.Stop, effects.CleanUp, effects.Forget)
	if wake := s.NextWake(); !wake.IsZero() {
		require.True(s.t, wake.After(s.now), "a wake-up in the past would spin the driver")
	}
}

func (s *randomCaller) completionsToSend(node string) {
	switch s.random.IntN(6) {
	case 0:
		s.Restart()
	case 1:
		s.SilenceNode(node)
	case 2:
		s.Preempt(s.container().ID)
	default:
		coin := func() bool { return s.random.IntN(3) == 0 }
		s.Inject(func(f *Faults) {
			*f = Faults{Held: coin(), Allowance: 2, Surplus: 1, FailedLaunches: 1, RepeatCompletions: coin(), ReorderCompletions: coin()}
		})
	}
}

func (s *randomCaller) speakFor(app *application) {
	a := app.attempt
	switch roll := s.random.IntN(40); {
	case roll == 0:
		s.note(s.Kill(app.id(), ""))
	case roll == 2:
		s.note(s.Move(app.id(), []string{"a", "b"}[s.random.IntN(2)]), s.SetPriority(app.id(), s.random.Int32N(3)))
	case roll == 3:
		s.note(s.SetExpiry(app.id(), s.now.Add(time.Duration(s.random.IntN(60))*time.Second)))
	case a.master == nil && !app.report.Unmanaged:
	case !a.registered:
		s.note(s.Register(a.ID, records.RegisterRequest{}))
	case roll == 1:
		s.note(s.Finish(a.ID, records.FinishRequest{Status: records.Succeeded}))
	default:
		gib := 1 + s.random.Int64N(3)
		request := records.AllocateRequest{ResponseID: a.last.ResponseID, Asks: []records.Ask{anywhere(gib, s.random.IntN(6), size(gib*1024, 1))}}
		if chosen := s.container().ID; chosen.Attempt == a.ID {
			request.Release = []records.ContainerID{chosen}
		}
		response, err := s.Allocate(a.ID, request)
		s.granted = append(s.granted, response.Granted...)
		s.note(ids(response.Granted), response.Completed, response.Preemption, err)
	}
}

func (s *randomCaller) note(results ...any) {
	s.transcript = append(s.transcript, fmt.Sprint(results...))
}

func TestRandomCallsKeepTotalsRightAndReplayExactly(t *testing.T) {
	run := func(t *testing.T, seed uint64) *randomCaller {
		s := newRandomCaller(t, seed)
		for range 400 {
			s.step()
		}
		s.Shutdown()
		s.pass(time.Hour)
		metrics := s.Metrics()
		assert.Zero(t, metrics.Used)
		assert.Equal(t, metrics.Granted, metrics.Released)
		assert.Equal(t, metrics.Submitted, metrics.Completed+metrics.Failed+metrics.Killed)
		return s
	}
	var preempted int64
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			first := run(t, seed)
			preempted += first.totals.Preempted
			if seed%8 == 0 {
				assert.Equal(t, first.transcript, run(t, seed).transcript)
			}
		})
	}
	assert.Positive(t, preempted, "the runs must reach the hard paths")
}

func TestCheckFindsWrongTotals(t *testing.T) {
	for text, spoil := range map[string]func(*Core, *container){
		"as used":             func(_ *Core, held *container) { held.node.used.MemoryMiB++ },
		"counts 2 containers": func(_ *Core, held *container) { held.app.report.Containers++ },
		"unknown to its node": func(_ *Core, held *container) { delete(held.node.containers, held.ID) },
		"can expire":          (*Core).stopExpiry,
		"pools use":           func(c *Core, held *container) { c.scheduler.Release(held.grant) },
	} {
		m := newTestCluster(t, Config{}, 1).unmanaged()
		spoil(m.Core, m.container(m.obtain(1, 0)[0].ID))
		assert.ErrorContains(t, m.Check(), text)
	}
}
