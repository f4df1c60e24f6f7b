package api

import (
	"slices"
	"time"
)

// Limits on tasks.
const (
	MaxMoreTasks     = 63      // Assignment.More
	MaxEnqueuedBytes = 2 << 30 // all the inputs that are added to one queue
	KeptEnqueues     = 10_000  // idempotency keys of calls that add tasks
)

// ExitUnsaved is the exit code of a container that could not save its results. It is EX_TEMPFAIL of sysexits.h.
const ExitUnsaved = 75

// TaskProgress counts a service's tasks by state.
type TaskProgress struct {
	Total     int `json:"total"`
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Resumed counts those of Succeeded that an earlier application ran.
	Resumed int `json:"resumed,omitempty"`
	// FirstFailed has the lowest numbers of those that have failed, up to KeptFailures of them.
	FirstFailed []int `json:"firstFailed,omitempty"`
	// Copies counts the second runs that stragglers have been given, and Copying those of tasks that are unfinished.
	Copies  int `json:"copies,omitempty"`
	Copying int `json:"copying,omitempty"`
	// Open means that anyone may still add tasks.
	Open bool `json:"open,omitempty"`
	// Started is when the first task was handed to a worker.
	Started time.Time `json:"started,omitzero"`
}

// Enqueue adds tasks to an open queue.
type Enqueue struct {
	// Inputs has a line for each task, without its newline.
	Inputs []string `json:"inputs,omitempty"`
	// Close closes the queue after them.
	Close bool `json:"close,omitempty"`
}

// Enqueued answers Enqueue. The new tasks have the Count numbers from First on.
type Enqueued struct {
	First int `json:"first"`
	Count int `json:"count"`
}

// TaskStates says where some of a service's tasks stand. Those that it does not list are waiting.
type TaskStates struct {
	Running   Ranges `json:"running,omitempty"`
	Succeeded Ranges `json:"succeeded,omitempty"`
	Failed    Ranges `json:"failed,omitempty"`
	// Resumed are not among Succeeded. An earlier application ran them.
	Resumed Ranges `json:"resumed,omitempty"`
	// Unfinished counts those that are waiting or running.
	Unfinished int `json:"unfinished"`
}

// Ranges is a set of tasks, as the first and last number of each range.
type Ranges [][2]int

// Add puts a task in the set. Tasks that are added in order share a range.
func (r *Ranges) Add(task int) {
	if last := len(*r) - 1; last >= 0 && (*r)[last][1] == task-1 {
		(*r)[last][1] = task
	} else {
		*r = append(*r, [2]int{task, task})
	}
}

// A Turn is a worker saying that it is free or, with Running, how far it has got. It gives back any
// task that it has been handed and does not name.
type Turn struct {
	// Number is one more than the number of results that the worker has had, so that the master can tell
	// which are new.
	Number int `json:"number"`
	// Call counts the worker's turns, if several can have one Number.
	Call int `json:"call,omitempty"`
	// Finished is its latest result; absent until it has one.
	Finished *Result `json:"finished,omitempty"`
	// Earlier holds the results just before that, oldest first, as far back as the worker does not know
	// them to be saved. A master that takes over may not have them.
	Earlier []Result `json:"earlier,omitempty"`
	// Running is a task that is taking a while. The answer comes once the turn is saved, and has no task.
	Running *int `json:"running,omitempty"`
	// Saving are tasks that it has run, and will report once their files and output are durable.
	Saving []int `json:"saving,omitempty"`
	// More is how many tasks it would take beyond one, because they are short.
	More int `json:"more,omitempty"`
	// Leaving means that it cannot go on, and takes no task.
	Leaving bool `json:"leaving,omitempty"`
}

// Results returns all that the turn brings, oldest first.
func (t Turn) Results() []Result {
	if t.Finished == nil {
		return t.Earlier
	}
	return append(slices.Clip(t.Earlier), *t.Finished)
}

// With returns a later turn, which adds results, and leaves out those of turns up to the saved one.
func (t Turn) With(saved int, results ...Result) Turn {
	sent := t.Results()
	unsaved := slices.Concat(sent[len(sent)-min(max(t.Number-saved, 0), len(sent)):], results)
	next := Turn{Number: t.Number + len(results), Call: t.Call + 1}
	if last := len(unsaved) - 1; last >= 0 {
		next.Earlier, next.Finished = unsaved[:last], &unsaved[last]
	}
	return next
}

// Result is how one run of a task ended.
type Result struct {
	Task int `json:"task"`
	Exit int `json:"exit"`
	// Milliseconds is how long it took.
	Milliseconds int64 `json:"milliseconds,omitempty"`
}

// Assignment answers a Turn.
type Assignment struct {
	// Task is absent when none is left, and the worker should exit, unless Wait is set.
	Task *int `json:"task,omitempty"`
	// Input is the task's line, as bytes because file names need not be UTF-8.
	Input []byte `json:"input,omitempty"`
	// More are the tasks to run after it.
	More []Task `json:"more,omitempty"`
	// Wait means that there is no task yet, and the worker should take another turn.
	Wait bool `json:"wait,omitempty"`
	// Saved is the number of the worker's latest turn that is in the journal.
	Saved int `json:"saved,omitempty"`
}

// A Task is one that a worker is handed.
type Task struct {
	Task  int    `json:"task"`
	Input []byte `json:"input,omitempty"`
}

// Tasks returns all that a worker is handed, in order.
func (a Assignment) Tasks() []Task {
	if a.Task == nil {
		return nil
	}
	return append([]Task{{*a.Task, a.Input}}, a.More...)
}
