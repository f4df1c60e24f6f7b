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

var errFetching = errors.New("the node is still fetching the container's files")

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
	node := d.state.NodeOfMissing(id)
	if node == "" {
		return false
	}
	select {
	case <-d.connected:
	case <-d.ctx.Done():
		return false
	}
	ctx, cancel := context.WithTimeout(d.ctx, abortTime)
	defer cancel()
	var err error
	if d.nodesToAsk == nil {
		d.nodesToAsk, err = d.nodeAddresses(ctx)
	}
	succeeded := false
	if address, found := d.nodesToAsk[node]; found {
		succeeded, err = d.SucceededAnyway(ctx, records.Container{ID: id, Node: node, NodeAddress: address})
	}
	if err != nil {
		d.logger.Warn("cannot learn how an aborted container ended, so its instance runs again", "container", id, "error", err)
		delete(d.nodesToAsk, node) // Each of its other containers would cost the same wait.
	}
	return succeeded
}

// nodeAddresses returns the web addresses of the nodes that the cluster has not lost.
func (d *clusterDriver) nodeAddresses(ctx context.Context) (map[records.NodeID]string, error) {
	nodes, err := d.Nodes(ctx)
	addresses := map[records.NodeID]string{}
	for _, node := range nodes {
		if node.State != records.NodeLost {
			addresses[node.ID] = node.Address
		}
	}
	return addresses, err
}
