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
