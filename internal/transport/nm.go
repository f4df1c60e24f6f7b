package transport

import (
	"context"
	"io"

	"github.com/bobbin/bobbin/records"
)

// Start is one container and what to run in it.
type Start struct {
	Container records.Container `json:"container"`
	Launch    records.Launch    `json:"launch"`
}

// NM reaches node managers. All the containers of a batch are on one node.
//
// The calls that need a node token give up within a second or two on a node that cannot be reached, with
// ErrUnavailable, and leave the retrying to nmclient. The slices that they return hold one entry
// for each container, in order. The last result is the error of the call as a whole.
type NM interface {
	// SetToken replaces the credential for a node.
	SetToken(token records.NodeToken)
	// Start refuses a container that was started before with ErrAlreadyStarted.
	Start(ctx context.Context, batch []Start) ([]error, error)
	// Stop gives ErrNotFound for a container that the node never ran.
	Stop(ctx context.Context, batch []records.Container) ([]error, error)
	// Update passes on the new tokens of containers whose size or execution type has changed.
	Update(ctx context.Context, batch []records.Container) ([]error, error)
	// Change returns when the change is made, as nmclient's method of its kind explains. Unlike the
	// other calls, it waits out a node that cannot be reached.
	Change(ctx context.Context, change Change) error
	// Status gives ErrNotFound for a container that the node has forgotten.
	Status(ctx context.Context, batch []records.Container) ([]records.ContainerStatus, []error, error)
	// LogFiles and ReadLog use the user's credential, and the container's ID and NodeAddress.
	LogFiles(ctx context.Context, container records.Container) ([]records.LogFile, error)
	// ReadLog returns the file's bytes from offset to its present end.
	ReadLog(ctx context.Context, container records.Container, name string, offset int64) (io.ReadCloser, error)
	// Succeeded waits for a container's end, and then asks its logs how the command ended. Without
	// Capabilities.AbortsUnreportedContainers, it fails at once with errors.ErrUnsupported.
	Succeeded(ctx context.Context, container records.Container) (bool, error)
	Close() error
}
