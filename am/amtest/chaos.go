package amtest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// Chaos describes random faults. The zero value works.
type Chaos struct {
	// Seed fixes the sequence of faults. What each one hits still depends on
	// how goroutines interleave, so a failure may need a few runs to repeat.
	Seed uint64
	// Rate is the chance that a fault comes just before a master's call. Zero means 0.2.
	Rate float64
	// Interval is the mean time between the faults that a timer injects. A fault that lasts, such
	// as a slow node, heals after about as long. Zero means 200 ms.
	Interval time.Duration
	// NoShutdown leaves out AskShutdown, the one fault that no master survives.
	NoShutdown bool
}

// faultsShown is how many of the latest faults a failed test lists.
const faultsShown = 30

// chaosRun is the state of one call of StartChaos.
type chaosRun struct {
	Chaos
	cluster *Cluster
	ctx     context.Context
	began   time.Time
	timers  sync.WaitGroup

	// acting lets one fault act at a time. It is taken before any of the cluster's locks.
	acting sync.Mutex
	// Each has its own random stream, as do the pauses, so that the number of calls between two
	// faults does not change which faults come.
	faults, calls *rand.Rand

	history []string // under cluster.mu
}

// StartChaos injects every kind of fault at random, until the test ends or stop
// is called. Each fault heals by itself, and one node always stays. The masters from
// Submit are crashed too, in a way that uses none of their attempts. After stop
// returns, the cluster is healthy again. A failed test logs the seed and the
// latest faults.
func (c *Cluster) StartChaos(chaos Chaos) (stop func()) {
	chaos.Rate, chaos.Interval = cmp.Or(chaos.Rate, 0.2), cmp.Or(chaos.Interval, 200*time.Millisecond)
	c.t.Helper()
	if chaos.Interval < 0 {
		c.t.Fatalf("amtest: Chaos.Interval cannot be %s", chaos.Interval)
	}
	ctx, cancel := context.WithCancel(c.ctx)
	run := &chaosRun{
		Chaos: chaos, cluster: c, ctx: ctx, began: time.Now(),
		faults: rand.New(rand.NewPCG(chaos.Seed, 1)), calls: rand.New(rand.NewPCG(chaos.Seed, 2)),
	}
	c.mu.Lock()
	c.chaosRun = run
	c.mu.Unlock()
	run.timers.Go(func() {
		pauses := rand.New(rand.NewPCG(chaos.Seed, 3))
		for clock.Sleep(ctx, run.pause(pauses)) == nil {
			run.injectFault(1)
		}
	})
	stop = sync.OnceFunc(func() {
		run.acting.Lock()
		cancel()
		run.acting.Unlock()
		run.timers.Wait()
		c.inject(func(f *rm.Faults) { *f = rm.Faults{} })
		c.RoundSizes(c.options.Minimum)
		c.mu.Lock()
		defer c.mu.Unlock()
		clear(c.drops)
	})
	c.t.Cleanup(stop)
	return stop
}

// maybeInjectFault runs before each of a master's calls. Timers alone would not do: on virtual
// time, a quick master finishes before the first one fires.
func (c *Cluster) maybeInjectFault() {
	c.mu.Lock()
	run := c.chaosRun
	c.mu.Unlock()
	if run != nil {
		run.injectFault(run.Rate)
	}
}

func (run *chaosRun) pause(random *rand.Rand) time.Duration {
	return 1 + time.Duration(random.Int64N(2*int64(run.Interval)))
}

func (run *chaosRun) injectFault(chance float64) {
	run.acting.Lock()
	defer run.acting.Unlock()
	if run.ctx.Err() != nil || chance < 1 && run.calls.Float64() >= chance {
		return
	}
	// Each fault takes one number from the shared stream and seeds its own, so that the numbers it
	// uses do not change the faults that follow.
	random := rand.New(rand.NewPCG(run.faults.Uint64(), 0))
	what := run.pick(random)(run, random)
	if what == "" {
		return
	}
	c := run.cluster
	c.mu.Lock()
	run.history = append(run.history, fmt.Sprintf("%8s  %s", time.Since(run.began).Round(time.Millisecond), what))
	run.history = run.history[max(0, len(run.history)-faultsShown):]
	c.mu.Unlock()
	c.checkRMCounts()
}

// heal undoes a fault after a while, or when the chaos stops.
func (run *chaosRun) heal(random *rand.Rand, undo func()) {
	pause := run.pause(random)
	run.timers.Go(func() {
		_ = clock.Sleep(run.ctx, pause) // When the chaos stops, the fault heals at once.
		run.acting.Lock()
		defer run.acting.Unlock()
		undo()
	})
}

func (run *chaosRun) latestFaults() string {
	return fmt.Sprintf("the latest faults of chaos with seed %d:\n%s", run.Seed, strings.Join(run.history, "\n"))
}

// A fault acts on the cluster and says what it did, or "" if it found nothing to hit.
type fault func(*chaosRun, *rand.Rand) string

var survivableFaults = slices.Concat(runningContainerFaults, schedulingFaults, []fault{
	holdGrants, roundSizes, overAllocate, disturbCompletions, dropReply, dropReply,
	restartRM, rollTokens, harmNode, harmNode, failLaunch, preempt, crashMaster,
})

// One fault in shutdownOdds asks for shutdown. That ends the master, so it has to be rare for a run
// to test much else.
const shutdownOdds = 200

func (run *chaosRun) pick(random *rand.Rand) fault {
	if random.IntN(shutdownOdds) == 0 && !run.NoShutdown {
		return askShutdown
	}
	return oneOf(random, survivableFaults)
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func holdGrants(run *chaosRun, random *rand.Rand) string {
	count := random.IntN(3)
	run.cluster.Grant(count)
	run.heal(random, run.cluster.ResumeGrants)
	return fmt.Sprintf("hold grants after %d more", count)
}

func roundSizes(run *chaosRun, random *rand.Rand) string {
	minimum := records.Resource{MemoryMiB: oneOf(random, []int64{100, 256, 1024}), VCores: run.cluster.options.Minimum.VCores}
	run.cluster.RoundSizes(minimum)
	run.heal(random, func() { run.cluster.RoundSizes(run.cluster.options.Minimum) })
	return fmt.Sprintf("round memory to %d MiB", minimum.MemoryMiB)
}

func overAllocate(run *chaosRun, random *rand.Rand) string {
	count := 1 + random.IntN(3)
	run.cluster.OverAllocate(count)
	return fmt.Sprintf("over-allocate by %d", count)
}

func disturbCompletions(run *chaosRun, random *rand.Rand) string {
	repeat, reorder := random.IntN(3) > 0, random.IntN(3) > 0
	run.cluster.RepeatCompletions(repeat)
	run.cluster.ReorderCompletions(reorder)
	return fmt.Sprintf("repeat completions: %t, reorder them: %t", repeat, reorder)
}

func dropReply(run *chaosRun, random *rand.Rand) string {
	call := oneOf(random, append([]Call{CallAllocate, CallAllocate}, calls...))
	run.cluster.DropReplies(call, 1)
	return fmt.Sprintf("drop the next reply to %s", call)
}

func restartRM(run *chaosRun, _ *rand.Rand) string {
	run.cluster.RestartRM()
	return "restart the resource manager"
}

func rollTokens(run *chaosRun, _ *rand.Rand) string {
	run.cluster.RollTokens()
	return "roll tokens"
}

func failLaunch(run *chaosRun, _ *rand.Rand) string {
	run.cluster.FailLaunches(1)
	return "fail the next launch"
}

func askShutdown(run *chaosRun, _ *rand.Rand) string {
	run.cluster.AskShutdown()
	return "ask for shutdown"
}

// harmNode slows, silences or loses a node. The first node in service is only ever slowed, so that
// work can always go on.
func harmNode(run *chaosRun, random *rand.Rand) string {
	c := run.cluster
	var serving []string
	for _, node := range c.rm.Nodes() {
		if node.State == records.NodeRunning {
			serving = append(serving, node.ID.Host())
		}
	}
	if len(serving) == 0 {
		return ""
	}
	victim := random.IntN(len(serving))
	node := serving[victim]
	harm := random.IntN(3)
	if harm == 0 || victim == 0 {
		delay := run.pause(random)
		c.SlowNode(node, delay)
		run.heal(random, func() { c.SlowNode(node, 0) })
		return fmt.Sprintf("slow %s by %s", node, delay.Round(time.Millisecond))
	}
	run.heal(random, func() { run.revive(node) })
	if harm == 1 {
		c.SilenceNode(node)
		return "silence " + node
	}
	c.LoseNode(node)
	return "lose " + node
}

func (run *chaosRun) revive(node string) {
	run.cluster.rm.Do(func(core *rm.Core) {
		_ = core.ReviveNode(node) // It fails only if the test has excluded the node meanwhile, and that stands.
	})
}

func preempt(run *chaosRun, random *rand.Rand) string {
	c := run.cluster
	held := c.holdings().Containers
	if len(held) == 0 {
		return ""
	}
	// The container may end first, which is no fault of the test's.
	id := oneOf(random, held).Container.ID
	c.rm.Do(func(core *rm.Core) { core.WarnOfPreemption(id) })
	if random.IntN(4) == 0 {
		run.heal(random, func() { c.rm.Do(func(core *rm.Core) { core.WithdrawPreemption(id) }) })
		return fmt.Sprintf("give %s notice of preemption, and withdraw it", id)
	}
	run.heal(random, func() { c.rm.Do(func(core *rm.Core) { core.Preempt(id) }) })
	return fmt.Sprintf("preempt %s, after notice", id)
}
