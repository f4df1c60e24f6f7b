package api

import "time"

// TaskProgress counts a service's tasks by state.
type TaskProgress struct {
	Total     int `json:"total"`
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Started is when the first task was handed to a worker.
	Started time.Time `json:"started,omitzero"`
}

// A Turn is a worker saying that it is free.
type Turn struct {
	// Number counts the worker's turns, so that the master can tell a repeat.
	Number int `json:"number"`
	// Finished is the outcome of its last task; absent on the first turn.
	Finished *Result `json:"finished,omitempty"`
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
}
