package wire

import (
	"time"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

// UpdateBatch gives one node the new tokens of containers that the resource manager has changed.
type UpdateBatch struct {
	Containers []records.Container `json:"containers"`
}

// ChangePoll is the longest that a node holds its answer to a Change.
const ChangePoll = 5 * time.Second

// Change asks a node to signal, restart or upgrade a container, as the route says.
type Change struct {
	// Key is a random text that the caller repeats until it has an answer that is not pending. The
	// node acts once for each key.
	Key    string              `json:"key"`
	ID     records.ContainerID `json:"id"`
	Signal records.Signal      `json:"signal,omitempty"`
	Launch records.Launch      `json:"launch,omitzero"`
}

// ChangeResult answers a Change. An empty one is a success.
type ChangeResult struct {
	Pending bool `json:"pending,omitempty"`
	// NotUpgraded means that the error is a records.ErrNotUpgraded.
	NotUpgraded bool           `json:"notUpgraded,omitempty"`
	Error       *httpapi.Error `json:"error,omitempty"`
}
