package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
)

func (d *Driver) getNodes(ctx context.Context, filter *skeinpb.NodeFilter) (*skeinpb.NodeList, error) {
	nodes, err := d.RM.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the nodes: %w", err)
	}
	var list skeinpb.NodeList
	for _, node := range nodes {
		if encoded := encodeNode(node); len(filter.States) == 0 || slices.Contains(filter.States, encoded.State) {
			list.Nodes = append(list.Nodes, encoded)
		}
	}
	return &list, nil
}

func (d *Driver) queue(ctx context.Context, name string) (records.Queue, error) {
	queue, err := d.RM.Queue(ctx, name)
	if errors.Is(err, records.ErrNotFound) {
		return queue, invalidf("the queue %.100q does not exist", name)
	}
	return queue, err
}

func (d *Driver) getQueue(ctx context.Context, request *skeinpb.QueueName) (*skeinpb.Queue, error) {
	queue, err := d.queue(ctx, request.Name)
	return encodeQueue(queue), err
}

func (d *Driver) getChildQueues(ctx context.Context, request *skeinpb.QueueName) (*skeinpb.QueueList, error) {
	parent, err := d.queue(ctx, request.Name)
	var list skeinpb.QueueList
	for _, child := range parent.Children {
		list.Queues = append(list.Queues, encodeQueue(child))
	}
	return &list, err
}

// getAllQueues leaves out the root.
func (d *Driver) getAllQueues(ctx context.Context, _ *skeinpb.Empty) (*skeinpb.QueueList, error) {
	root, err := d.RM.Queue(ctx, records.RootQueue)
	return &skeinpb.QueueList{Queues: descendants(root)}, err
}

// descendants lists each queue before those under it.
func descendants(parent records.Queue) (all []*skeinpb.Queue) {
	for _, child := range parent.Children {
		all = append(append(all, encodeQueue(child)), descendants(child)...)
	}
	return all
}
