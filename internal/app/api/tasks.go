package api

import (
	"slices"
	"time"
)

// TaskProgress counts a service's tasks by state.
type TaskProgress struct {
	Total     int `json:"total"`
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Resumed counts those of Succeeded that an earlier application ran.
	Resumed int `json:"resumed,omitempty"`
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

// A Turn is a worker saying that it is free or, with Running, how far it has got.
type Turn struct {
	// Number counts the worker's turns, so that the master can tell a repeat.
	Number int `json:"number"`
	// Finished is the outcome of its last task; absent on the first turn.
	Finished *Result `json:"finished,omitempty"`
	// Earlier holds the Finished of the turns just before this one, oldest first, as far back as the
	// worker does not know them to be saved. A master that takes over may not have them.
	Earlier []Result `json:"earlier,omitempty"`
	// Running repeats a turn that was answered with this task, which is taking a while. The answer
	// comes once the turn is saved, and has no task.
	Running *int `json:"running,omitempty"`
}

// Next returns the turn to take after running the task that this one was answered with.
func (t Turn) Next(answer Assignment, exit int) Turn {
	sent := t.Earlier
	if t.Finished != nil {
		sent = append(slices.Clip(sent), *t.Finished)
	}
	unsaved := min(max(t.Number-answer.Saved, 0), len(sent))
	return Turn{Number: t.Number + 1, Finished: &Result{Task: *answer.Task, Exit: exit}, Earlier: sent[len(sent)-unsaved:]}
}

// Result is how one run of a task ended.
type Result struct {
	Task int `json:"task"`
	Exit int `json:"exit"`
}

// Assignment answers a Turn.
type Assignment struct {
	// Task is absent when none is left, and the worker should exit.
	Task *int `json:"task,omitempty"`
	// Input is the task's line, as bytes because file names need not be UTF-8.
	Input []byte `json:"input,omitempty"`
	// Saved is the number of the worker's latest turn that is in the journal.
	Saved int `json:"saved,omitempty"`
}
