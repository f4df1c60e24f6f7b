package reconcile

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// pipeline is chaos for stages, the first of which has an open queue of tasks and copies its stragglers.
type pipeline struct {
	*chaos
	workers map[records.ContainerID]*playedWorker
	total   int
	closed  bool
	// done holds the tasks whose success the master has taken, and the instances that have exited with 0.
	doneTasks     map[int]bool
	doneInstances map[string]bool
}

type playedWorker struct {
	turn    api.Turn
	savedAt int
	task    *int
}

func TestAnyEventsRunEachStageToItsEndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &pipeline{
			workers: map[records.ContainerID]*playedWorker{}, doneTasks: map[int]bool{}, doneInstances: map[string]bool{},
			chaos: &chaos{world: newWorld(t,
				"crunch: instances: 3, max_restarts: -1, tasks: {open: true, speculate: true, retries: 100}",
				"fetch: instances: 2, max_restarts: -1",
				"merge: after: [crunch, fetch], max_restarts: -1",
			)},
		}
		p.enqueue(rapid.IntRange(0, 6).Draw(t, "tasks"), false)
		p.catchUp(t)
		t.Repeat(map[string]func(*rapid.T){
			"allocate": p.allocateSome, "deliver": p.deliver, "answer": p.answer, "fail": p.failOne, "crash": p.crash, "catch up": p.catchUp,
			"enqueue": func(t *rapid.T) {
				p.enqueue(rapid.IntRange(0, 3).Draw(t, "tasks"), rapid.IntRange(0, 3).Draw(t, "close") == 3)
			},
			"work":   func(t *rapid.T) { p.work(p.pick(t).id, rapid.SampledFrom([]int{0, 0, 1}).Draw(t, "exit")) },
			"outrun": p.outrun,
			"wait":   func(t *rapid.T) { p.wait(time.Duration(rapid.IntRange(1, 60).Draw(t, "seconds")) * time.Second) },
			"":       p.check,
		})
		p.enqueue(0, true)
		for round := 0; !p.Finished(); round++ {
			require.Less(t, round, 200, "the stages do not end: %v", p.why())
			p.catchUp(t)
			for _, id := range p.liveIDs() {
				p.work(id, 0)
			}
			p.wait(5 * time.Second)
			p.check(t)
		}
		require.Equal(t, &api.Outcome{Status: api.Succeeded}, p.Outcome())
		require.Equal(t, [4]int{0, 0, p.total, 0}, p.taskCounts())
		require.Len(t, p.doneInstances, 3)
		require.Empty(t, p.live, "a container has leaked")
		require.Empty(t, p.asked)
	})
}

func (p *pipeline) enqueue(count int, closing bool) {
	if p.closed {
		return
	}
	added, err := p.Enqueue("crunch", api.Enqueue{Inputs: slices.Repeat([]string{"x"}, count), Close: closing}, records.ContainerID{})
	p.do(err)
	p.Committed()
	require.True(p.t, count == 0 || added.First == p.total, "tasks were numbered from %d, after %d", added.First, p.total)
	p.total, p.closed = p.total+count, closing
}

// catchUp grants and starts what has been asked for, and leaves the journal and the nodes slow.
func (p *pipeline) catchUp(t *rapid.T) {
	for _, host := range slices.Repeat(p.hosts, 2) {
		if granted, found := p.allocate(host); found {
			p.inFlight = append(p.inFlight, granted)
		}
	}
	p.deliver(t)
	p.sync()
	p.answer(t)
	p.slowJournal, p.slowNodes = true, true
}

// outrun has one worker take a task and stall, while the others work on until they could copy it.
func (p *pipeline) outrun(t *rapid.T) {
	stalled := p.pick(t).id
	for round := range rapid.IntRange(1, 8).Draw(t, "rounds") {
		for _, id := range p.liveIDs() {
			if live := p.live[id]; live != nil && groupOf(live.Tag) == "crunch" && (id != stalled || round == 0) {
				p.work(id, 0)
			}
		}
		p.wait(3 * time.Second)
	}
}

// work ends the command of a launched container or, in a worker, its task.
func (p *pipeline) work(id records.ContainerID, exit int) {
	switch live := p.live[id]; {
	case live == nil || live.name == "":
	case groupOf(live.Tag) == "crunch":
		p.takeTurn(id, exit)
	default:
		require.False(p.t, p.doneInstances[live.name], "%s runs again after its success", live.name)
		if exit == 0 && p.holder(id) != nil {
			p.doneInstances[live.name] = true
		}
		p.complete(id, records.ExitStatus(exit))
		p.settle()
	}
}

func (p *pipeline) takeTurn(id records.ContainerID, exit int) {
	worker := p.workers[id]
	if worker == nil {
		worker = &playedWorker{turn: api.Turn{Number: 1}}
		p.workers[id] = worker
	}
	var results []api.Result
	if orders, _ := p.Orders(id); worker.task != nil && orders.Order != api.OrderAbandon {
		results = []api.Result{{Task: *worker.task, Exit: exit, Milliseconds: 1000}}
		if exit == 0 && p.holder(id) != nil {
			p.doneTasks[*worker.task] = true
		}
	}
	worker.turn = worker.turn.With(worker.savedAt, results...)
	answer, err := p.TakeTurn("crunch", id, worker.turn, p.now)
	p.do(err)
	p.Committed()
	if worker.task, worker.savedAt = answer.Task, answer.Saved; worker.task != nil {
		require.False(p.t, p.doneTasks[*worker.task], "task %d is handed out after its success", *worker.task)
	} else if !answer.Wait && !answer.Deferred {
		p.complete(id, records.ExitSuccess)
		p.settle()
	}
}

func (p *pipeline) check(t *rapid.T) {
	require.Equal(t, len(p.doneTasks), p.service("crunch").Tasks.Succeeded)
	merges := slices.ContainsFunc(p.asked, func(r records.Request) bool { return groupOf(r.Tag) == "merge" })
	ready := p.closed && len(p.doneTasks) == p.total && p.doneInstances["fetch_0"] && p.doneInstances["fetch_1"]
	require.True(t, ready || !merges, "the last stage has begun too soon")
}
