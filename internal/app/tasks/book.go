package tasks

import "slices"

// A state is how often a task has failed, or one of the two final values.
type state = byte

const (
	succeeded state = 254
	failed    state = 255
)

// maxDeferred is how many failed tasks may wait for a different worker.
const maxDeferred = 64

// A book knows where each task of one service stands. It takes one byte a task,
// and has no clock, lock or goroutine.
type book struct {
	states  []state
	retries int
	counts  counts

	cursor  int            // every task before it has been handed out before
	again   []rerun        // oldest first; an entry may have become stale
	holders map[int]string // the container running each unsettled task
	workers map[string]*seat
	ended   map[string]bool // containers that may take no more

	// What has changed since takeChanges.
	dirtyPages   map[int]bool
	dirtyWorkers map[string]bool
}

type counts struct{ succeeded, failed int }

type rerun struct {
	task     int
	failedOn string // the container to avoid, if any
}

// A seat is a worker's latest turn, and the task it was given for it.
type seat struct {
	Turn int `json:"turn"`
	Task int `json:"task"`
}

func newBook(total, retries int) *book {
	return &book{
		states: make([]state, total), retries: retries,
		holders: map[int]string{}, workers: map[string]*seat{}, ended: map[string]bool{},
		dirtyPages: map[int]bool{}, dirtyWorkers: map[string]bool{},
	}
}

func (b *book) settled(task int) bool { return b.states[task] >= succeeded }

func (b *book) available(task int) bool { return !b.settled(task) && b.holders[task] == "" }

// waiting counts the tasks that are neither settled nor running.
func (b *book) waiting() int {
	return len(b.states) - b.counts.succeeded - b.counts.failed - len(b.holders)
}

// takeTurn records a worker's result and binds its next task. It reports false
// when there is none, and never has one for that worker afterwards. Repeating a
// turn changes nothing and gives the same answer.
func (b *book) takeTurn(container string, turn Turn) (int, bool) {
	if b.ended[container] {
		return 0, false
	}
	previous := b.workers[container]
	if previous != nil && turn.Number <= previous.Turn {
		return previous.Task, true
	}
	if result := turn.Finished; result != nil {
		b.record(container, *result)
	}
	// A restarted master may know only of an earlier task, whose result it lost.
	b.vacate(container)

	task, found := b.pick(container)
	if !found {
		b.ended[container] = true
		return 0, false
	}
	b.holders[task] = container
	b.workers[container] = &seat{Turn: turn.Number, Task: task}
	b.dirtyWorkers[container] = true
	return task, true
}

// record takes a success from anyone, but a failure only from the task's holder:
// otherwise the task is due to run again anyway.
func (b *book) record(container string, result Result) {
	switch task := result.Task; {
	case b.settled(task):
	case result.Exit == 0:
		b.setState(task, succeeded)
		b.counts.succeeded++
	case b.holders[task] != container:
	case int(b.states[task]) >= b.retries:
		b.setState(task, failed)
		b.counts.failed++
	default:
		b.setState(task, b.states[task]+1)
		b.again = append(b.again, rerun{task, container})
	}
}

func (b *book) setState(task int, to state) {
	b.states[task] = to
	b.dirtyPages[task/pageSize] = true
	delete(b.holders, task)
}

// vacate frees a worker's seat. A task that it still holds runs again at no cost.
func (b *book) vacate(container string) {
	worker := b.workers[container]
	if worker == nil {
		return
	}
	if b.holders[worker.Task] == container {
		delete(b.holders, worker.Task)
		b.again = append(b.again, rerun{task: worker.Task})
	}
	delete(b.workers, container)
	b.dirtyWorkers[container] = true
}

// pick serves reruns first, so that a failure shows early. It keeps a failed task
// from the container it failed on while there is other work, so that one bad node
// cannot use up its tries.
func (b *book) pick(container string) (int, bool) {
	b.again = slices.DeleteFunc(b.again, func(r rerun) bool { return !b.available(r.task) })
	for b.cursor < len(b.states) && !b.available(b.cursor) {
		b.cursor++
	}
	fresh := b.cursor < len(b.states)
	for _, r := range b.again {
		if r.failedOn != container || !fresh || len(b.again) > maxDeferred {
			return r.task, true
		}
	}
	if fresh {
		b.cursor++
	}
	return b.cursor - 1, fresh
}

// containerEnded frees the task that a container was running. If the task is to
// blame, as for passing the memory limit, that is one of its tries, and the result
// is true.
func (b *book) containerEnded(container string, blameTask bool) (blamed bool) {
	worker := b.workers[container]
	if blamed = blameTask && worker != nil && b.holders[worker.Task] == container; blamed {
		b.record(container, Result{Task: worker.Task, Exit: 1})
	}
	b.vacate(container)
	b.ended[container] = true
	return blamed
}
