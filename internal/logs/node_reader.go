package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// NodeReader reads single containers' logs from their nodes, which have them for as long as the
// application runs. It is for a master, which knows its containers, and has no need of the resource
// manager. It is safe for concurrent use.
type NodeReader struct {
	app  *Application
	pace pace
}

// NewNodeReader makes no call until the result is used.
func NewNodeReader(config site.Config, nm NM, id records.ApplicationID) *NodeReader {
	return &NodeReader{app: Open(Cluster{Site: config, NM: nm}, id), pace: paceOf(config)}
}

// Pauses returns the shortest and the longest pause between two calls of List that follow a container.
func (r *NodeReader) Pauses() (shortest, longest time.Duration) {
	return r.pace.shortest, r.pace.longest
}

// List returns a container's files, and reports whether they are complete. It fails with
// records.ErrNotFound if a container that ran has ended, and its node has lost its output.
func (r *NodeReader) List(ctx context.Context, container Container) (files []records.LogFile, complete bool, err error) {
	// This comes before the listing, or the sizes could be from before the last write.
	complete = container.Ended && (!mayOutliveExit(container.Exit) || time.Since(container.Finished) >= r.pace.killDelay)
	files, err = r.app.listOnNode(ctx, container.Container)
	_, hasOut := sizeOf(files, Stdout)
	_, hasErr := sizeOf(files, Stderr)
	switch unknown := errors.Is(err, records.ErrNotFound); {
	case err != nil && !unknown:
		return nil, false, err
	case container.Ended && (unknown && !container.Started.IsZero() || container.exitedItself() && (!hasOut || !hasErr)):
		return nil, false, fmt.Errorf("%w: the logs of %s are missing: %s no longer has them", records.ErrNotFound, container, container.Node)
	}
	return files, complete, nil
}

// Read gives a file to read, from offset to its present end.
func (r *NodeReader) Read(ctx context.Context, container Container, name string, offset int64, read func(io.Reader) error) error {
	return r.app.readFromNode(ctx, container.Container, name, offset, read)
}
