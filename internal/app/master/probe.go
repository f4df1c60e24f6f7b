package master

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	// firstProbePause is short, because nodes often have the files already.
	firstProbePause = 20 * time.Millisecond
	// abortTime is how long a node may take to hear that a container was aborted, and to end it.
	abortTime = 10 * time.Second
)

var (
	errFetching = errors.New("the node is still fetching the container's files")
	errRunning  = errors.New("the container is still running")
)

// probe asks a node until a container's command runs, or is found never to have been launched.
// Silence proves nothing, so it goes on until the node answers or is declared lost.
func (d *clusterDriver) probe(id records.ContainerID) error {
	policy := retry.Policy{First: firstProbePause, Longest: time.Second, Notify: func(err error) {
		if !errors.Is(err, errFetching) {
			d.logger.Warn("cannot tell whether a container runs", "container", id, "error", err)
		}
	}}
	return policy.Do(d.ctx, func() error {
		container, held := d.Container(id)
		if !held {
			return nil
		}
		status, err := container.Status(d.ctx)
		switch {
		case errors.Is(err, records.ErrNotFound):
			d.state.Update(func(r *reconcile.Reconciler, _ time.Time) { r.NeverStarted(id) })
		case err != nil:
			return err
		case status.Fetching:
			return errFetching
		case status.State != records.ContainerComplete: // If it has ended, its exit is on its way.
			d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.Running(id, now) })
		}
		return nil
	})
}

// finishedAfterAll reports whether a container that was aborted between attempts had succeeded
// before its node ended it. If the node cannot say, the instance runs again.
func (d *clusterDriver) finishedAfterAll(id records.ContainerID) bool {
	token, found := d.state.NodeTokenFor(id)
	if !found || d.silentNodes[token.Node] {
		return false
	}
	select {
	case <-d.connected:
	case <-d.ctx.Done():
		return false
	}
	ctx, cancel := context.WithTimeout(d.ctx, abortTime)
	defer cancel()
	var status records.ContainerStatus
	err := retry.Policy{First: firstProbePause, Longest: time.Second, While: retry.Is(errRunning)}.Do(ctx, func() (err error) {
		if status, err = d.EarlierStatus(ctx, id, token); err == nil && status.State != records.ContainerComplete {
			return errRunning
		}
		return err
	})
	if err != nil && !errors.Is(err, records.ErrNotFound) {
		d.logger.Info("cannot learn how an aborted container ended", "container", id, "error", err)
		d.silentNodes[token.Node] = true
	}
	// A node that stops a container says so in the diagnostics, even if its process then exits with 0.
	return err == nil && status.ExitStatus == records.ExitSuccess && status.Diagnostics == ""
}
