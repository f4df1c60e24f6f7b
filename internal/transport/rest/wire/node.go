package wire

import "github.com/bobbin/bobbin/records"

// UpdateBatch gives one node the new tokens of containers that the resource manager has changed.
type UpdateBatch struct {
	Containers []records.Container `json:"containers"`
}
