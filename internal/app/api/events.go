package api

import "time"

const (
	// KeptEvents is how many of the latest events a master keeps, and EventsPerReply how many it sends at once.
	KeptEvents     = 10_000
	EventsPerReply = 1000
)

// EventsDropped is the exception for a cursor whose next event is no longer kept.
const EventsDropped = "EventsDroppedException"

// EventType says what happened, and so which fields an Event has.
type EventType string

// The types of event.
const (
	EventGranted             EventType = "granted"             // Container
	EventStarted             EventType = "started"             // Container
	EventExited              EventType = "exited"              // Container and Fault
	EventPreemption          EventType = "preemption"          // Container
	EventPreemptionWithdrawn EventType = "preemptionWithdrawn" // Container
	EventRefused             EventType = "refused"             // Request or Service, Count and Reason
	EventCancelled           EventType = "cancelled"           // Request and Count
	EventGangRestarted       EventType = "gangRestarted"       // Service, Reason, Fault and the Container to blame, if any
	EventRollout             EventType = "rollout"             // Rollout, whenever its state changes
	EventEnded               EventType = "ended"               // Outcome
)

// Fault says who is to blame for an exit.
type Fault string

// The faults, which are those of the library's exits.
const (
	NoFault          Fault = "none"
	ApplicationFault Fault = "application"
	ClusterFault     Fault = "cluster"
)

// Event is one thing that happened to an application.
type Event struct {
	// Number counts the application's events from 1, through all its attempts.
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	Type   EventType `json:"type"`
	// Container is as it was just after the event.
	Container *Container `json:"container,omitempty"`
	Fault     Fault      `json:"fault,omitempty"`
	Request   int        `json:"request,omitempty"`
	Service   string     `json:"service,omitempty"`
	// Count is how many containers will not be granted.
	Count   int      `json:"count,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	Rollout *Rollout `json:"rollout,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// EventList answers a call for events.
type EventList struct {
	Events []Event `json:"events"`
	// Cursor is the number of the last event that the caller has now had.
	Cursor int64 `json:"cursor"`
}
