package api

import (
	"encoding/json"
	"time"
)

const (
	// MaxUpdateBytes bounds the body of an update, which holds a whole spec.
	MaxUpdateBytes = 6 << 20
	// KeptRollouts is how many of the latest rollouts a master reports on.
	KeptRollouts = 10
)

// Update asks for a running application to follow a new spec.
type Update struct {
	// Spec has the form in which the master returns its own. Every file in it must be staged.
	Spec json.RawMessage `json:"spec"`
	// After, if set, is the number of the latest rollout that the caller knows of, or 0 if there has
	// been none. The update is refused if another has begun since.
	After *int `json:"after,omitempty"`
	// DryRun only reports the changes.
	DryRun bool `json:"dryRun,omitempty"`
}

// Plan answers an update, a rollback or a restart.
type Plan struct {
	// Changes are in the order in which they are rolled out.
	Changes []ServiceChange `json:"changes"`
	// Rollout is absent after a dry run, and if there is nothing to change.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Action is what a rollout does to a service.
type Action string

// The actions.
const (
	ActionAdd     Action = "add"
	ActionRemove  Action = "remove"
	ActionReplace Action = "replace" // Its instances get new containers.
	ActionAdjust  Action = "adjust"  // Its containers stay, though their number may change.
)

// ServiceChange is what a rollout does to one service.
type ServiceChange struct {
	Service string `json:"service"`
	Action  Action `json:"action"`
	// Restarts is how many containers are replaced.
	Restarts    int          `json:"restarts"`
	Differences []Difference `json:"differences"`
}

// Difference is one key whose value changes.
type Difference struct {
	// Key is a path within the service, such as env.MODE. A file's source is compared, and shown, as its digest.
	Key string `json:"key"`
	// From or To is absent if the key is.
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
	// Restarts means that the change needs new containers.
	Restarts bool `json:"restarts"`
}

// RolloutKind says which command began a rollout.
type RolloutKind string

// The kinds of rollout.
const (
	KindUpdate   RolloutKind = "update"
	KindRollback RolloutKind = "rollback"
	KindRestart  RolloutKind = "restart"
)

// RolloutState is how far a rollout has got.
type RolloutState string

// The states of a rollout. The last three are final.
const (
	Rolling       RolloutState = "rolling"
	RollingBack   RolloutState = "rollingBack"
	RolledOut     RolloutState = "rolledOut"
	RolledBack    RolloutState = "rolledBack"
	RolloutHalted RolloutState = "halted" // It could not roll back either, or the application is ending.
)

// Ended reports whether the state is final.
func (s RolloutState) Ended() bool { return s != Rolling && s != RollingBack }

// Rollout is the replacing of instances that follows an update, a rollback or a restart.
type Rollout struct {
	// Number counts the application's rollouts from 1.
	Number int          `json:"number"`
	Kind   RolloutKind  `json:"kind"`
	State  RolloutState `json:"state"`
	// From and To are revisions of the spec.
	From int `json:"from"`
	To   int `json:"to"`
	// Reason says why it rolls back, or has halted.
	Reason  string    `json:"reason,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"finished,omitzero"`
}
