package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bobbin/bobbin/records"
)

const (
	// stallLimit is how long a node may send nothing before it counts as gone.
	stallLimit = 20 * time.Second
	// A node that failed to answer is not asked again for silentNodePause, plus
	// silentNodePauseFactor times as long as the failed call took. A slow failure earns a longer
	// pause because it holds up the polls of every other node.
	silentNodePause       = 2 * time.Second
	silentNodePauseFactor = 10
)

var errStalled = fmt.Errorf("%w: the node sent nothing for %v", records.ErrUnavailable, stallLimit)

type silence struct {
	err   error
	until time.Time
}

// A writeError is a failure to write the output. Reading from another source would not help, so it
// ends the copy.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

// forgetSilence lets the next call reach nodes that lately failed to answer.
func (a *Application) forgetSilence() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.silent)
}

// listOnNode returns a container's files as its node stores them.
func (a *Application) listOnNode(ctx context.Context, container records.Container) ([]records.LogFile, error) {
	return a.listUntil(ctx, container, func(files []records.LogFile) bool { return !caughtRotating(files) })
}

// listUntil lists a container's files again if they seem to have been caught as they were rotated. The
// tries are few, because a writer that was killed at that moment leaves its files that way.
func (a *Application) listUntil(ctx context.Context, container records.Container, settled func([]records.LogFile) bool) (files []records.LogFile, err error) {
	for range 4 {
		if files, err = a.listOnce(ctx, container); err != nil || settled(files) {
			break
		}
	}
	return files, err
}

func (a *Application) listOnce(ctx context.Context, container records.Container) ([]records.LogFile, error) {
	a.mu.Lock()
	last := a.silent[container.NodeAddress]
	a.mu.Unlock()
	if time.Now().Before(last.until) {
		return nil, last.err
	}
	began := time.Now()
	bounded, cancel := context.WithTimeoutCause(ctx, stallLimit, errStalled)
	defer cancel()
	files, err := a.cluster.NM.LogFiles(bounded, container)
	if err != nil && bounded.Err() != nil {
		err = context.Cause(bounded)
	}
	// An error that the node sent concerns only this container. No answer at all counts against the
	// whole node.
	if _, answered := errors.AsType[*records.ServerError](err); errors.Is(err, records.ErrUnavailable) && !answered {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.silent[container.NodeAddress] = silence{err, time.Now().Add(silentNodePause + silentNodePauseFactor*time.Since(began))}
	}
	return files, err
}

// copyFromNode writes a node's file from offset to its present end, and returns the offset it reached.
// It goes on after a transfer that breaks off, for as long as each brings something.
func (a *Application) copyFromNode(ctx context.Context, w io.Writer, container records.Container, name string, offset int64) (int64, error) {
	for {
		var n int64
		err := a.readFromNode(ctx, container, name, offset, func(content io.Reader) (err error) {
			n, err = io.Copy(markingWriter{w}, content)
			return err
		})
		offset += n
		if _, unwritable := errors.AsType[writeError](err); err == nil || n == 0 || unwritable || ctx.Err() != nil {
			return offset, err
		}
	}
}

// readFromNode gives a node's file to read, from offset on.
func (a *Application) readFromNode(ctx context.Context, container records.Container, name string, offset int64, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer watchdog.Stop()
	content, err := a.cluster.NM.ReadLog(ctx, container, name, offset)
	if err == nil {
		defer content.Close()
		watchdog.Stop()
		err = read(watchedReader{content, watchdog})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// A watchedReader runs the timer that detects a stalled node only during Read. Time spent writing
// to a slow destination, such as a pager, does not count against the node.
type watchedReader struct {
	reader   io.Reader
	watchdog *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(stallLimit)
	defer r.watchdog.Stop()
	return r.reader.Read(p)
}

// A markingWriter returns its writer's errors as a writeError, so that the caller of io.Copy can
// tell them from the reader's.
type markingWriter struct{ writer io.Writer }

func (w markingWriter) Write(p []byte) (int, error) {
	n, err := w.writer.Write(p)
	if err != nil {
		return n, writeError{err}
	}
	return n, nil
}
