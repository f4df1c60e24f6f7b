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

// errNoneUploaded matches the error for a container whose logs the node would have uploaded, had there
// been any.
var errNoneUploaded = errors.New("the node has uploaded no logs")

type noneUploaded struct{ error }

func (e noneUploaded) Unwrap() []error { return []error{e.error, errNoneUploaded} }

type silence struct {
	err   error
	until time.Time
}

// A writeError is a failure to write the output. Reading from another source would not help, so it
// ends the copy.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

// list returns a container's files from wherever they now are.
func (a *Application) list(ctx context.Context, report records.Application, container Container) ([]records.LogFile, error) {
	if logs := a.aggregated.known(report, container.Container); logs != nil {
		return filesOf(logs), nil
	}
	files, err := a.listOnNode(ctx, container.Container)
	ended := container.Ended || report.State.Ended()
	if !ended || !a.aggregated.enabled(report) || ctx.Err() != nil {
		return files, err
	}
	// After its upload a node deletes the files one by one. So if its listing lacks stdout or
	// stderr, other files may be gone too, and the aggregated logs are the better source.
	_, hasOut := sizeOf(files, Stdout)
	_, hasErr := sizeOf(files, Stderr)
	if hasOut && hasErr {
		return files, nil
	}
	// An upload is waited for only if it is sure to come. A silent node may be dead, and a node
	// uploads nothing for a container that never ran.
	silent := errors.Is(err, records.ErrUnavailable)
	ran := container.exitedItself() || (container.Master && container.launch != notLaunched)
	logs, aggregatedErr := a.aggregated.find(ctx, report, container.Container, ran && !silent)
	switch {
	case aggregatedErr == nil && silent && a.aggregated.known(report, container.Container) == nil:
		return nil, err // The node may have more than it has uploaded so far.
	case aggregatedErr == nil:
		return filesOf(logs), nil
	case len(files) > 0:
		return files, nil
	case errors.Is(aggregatedErr, records.ErrNotFound) && (err == nil || a.aggregated.keepsAll()):
		aggregatedErr = noneUploaded{aggregatedErr}
	}
	return nil, bothFailed(err, aggregatedErr)
}

// forgetSilence lets the next call reach nodes that lately failed to answer.
func (a *Application) forgetSilence() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.silent)
}

func (a *Application) listOnNode(ctx context.Context, container records.Container) ([]records.LogFile, error) {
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

// copy writes a file from offset to its present end, and returns the offset it
// reached. A transfer that breaks off goes on from the same byte, out of the
// aggregated logs if the node no longer has the file.
func (a *Application) copy(ctx context.Context, w io.Writer, report records.Application, container records.Container, name string, offset int64) (int64, error) {
	var nodeErr error
	for a.aggregated.known(report, container) == nil {
		var n int64
		n, nodeErr = a.copyFromNode(ctx, w, container, name, offset)
		offset += n
		if _, unwritable := errors.AsType[writeError](nodeErr); nodeErr == nil || unwritable || ctx.Err() != nil {
			return offset, nodeErr
		}
		if n == 0 {
			break
		}
	}
	if !a.aggregated.enabled(report) {
		return offset, nodeErr
	}
	content, err := a.aggregated.open(ctx, report, container, name, offset)
	if err != nil {
		return offset, bothFailed(nodeErr, err)
	}
	defer content.Close()
	n, err := io.Copy(markingWriter{w}, content)
	return offset + n, filesystemError(err, time.Now())
}

func (a *Application) copyFromNode(ctx context.Context, w io.Writer, container records.Container, name string, offset int64) (n int64, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer watchdog.Stop()
	content, err := a.cluster.NM.ReadLog(ctx, container, name, offset)
	if err == nil {
		defer content.Close()
		n, err = io.Copy(markingWriter{w}, watchedReader{content, watchdog})
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return n, err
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

// bothFailed joins the errors of the two sources. The result is ErrNotFound only if both are.
func bothFailed(nodeErr, aggregatedErr error) error {
	switch notOnNode, notAggregated := errors.Is(nodeErr, records.ErrNotFound), errors.Is(aggregatedErr, records.ErrNotFound); {
	case nodeErr == nil:
		return aggregatedErr
	case notOnNode && !notAggregated:
		return fmt.Errorf("%s; %w", nodeErr.Error(), aggregatedErr)
	case notAggregated && !notOnNode:
		return fmt.Errorf("%w; %s", nodeErr, aggregatedErr.Error())
	}
	return fmt.Errorf("%w; %w", nodeErr, aggregatedErr)
}
