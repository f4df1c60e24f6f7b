package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// Node describes a node to AddNode.
type Node struct {
	ID       records.NodeID
	Rack     string // starts with a slash; empty means /default-rack
	Label    string
	Capacity records.Resource
	// Attributes are by AttributeName.
	Attributes map[string]string
}

type node struct {
	id             records.NodeID
	host, rack     string
	attributes     map[string]string
	capacity       vector
	closed         bool
	failureReports []failureReport
	blacklistedFor []string // the resources that it is blacklisted for, or wholeNode

	offer       vector // its capacity less the memory reserve and blacklisted resources; nil if out of service
	used        vector
	masters     vector // the part of used that masters hold
	reserved    vector // kept for particular asks
	underNotice vector // the part of used that is under notice of preemption
	grants      []*Grant

	room      vector // what any ask may take: offer less used and reserved, at least zero
	load      int64
	partition *partition
	indexes   [scopes]*index
	leaf      [scopes]int // its leaf in each of those indexes
}

func (n *node) inService() bool { return n.offer != nil }

// free is what no grant holds. An amount is negative if the node now offers less than it has
// granted.
func (n *node) free() vector { return n.offer.plus(n.used, -1) }

// AddNode puts an empty node in service.
func (s *Scheduler) AddNode(spec Node) error {
	if s.nodesByID[spec.ID] != nil {
		return fmt.Errorf("node %s is %w", spec.ID, ErrDuplicate)
	}
	n := &node{
		id: spec.ID, host: spec.ID.Host(), rack: cmp.Or(spec.Rack, records.DefaultRack),
		capacity: s.vectorOf(spec.Capacity), load: closedLoad, attributes: spec.Attributes,
	}
	if !isRack(n.rack) || isRack(n.host) {
		return fmt.Errorf("host %q, rack %q: a rack's name starts with a slash, and a host's does not", n.host, n.rack)
	}
	if s.partitions[spec.Label] == nil {
		s.partitions[spec.Label] = newPartition(spec.Label)
	}
	s.partitions[spec.Label].add(n)
	s.nodes = append(s.nodes, n)
	s.nodesByID[n.id] = n
	s.updateOffer(n)
	return nil
}

// RemoveNode forgets a node and the failure reports about it. It releases the node's grants,
// and returns them oldest first.
func (s *Scheduler) RemoveNode(id records.NodeID) []*Grant {
	n := s.nodesByID[id]
	if n == nil {
		return nil
	}
	s.SetNodeOpen(id, false)
	lost := slices.SortedFunc(slices.Values(n.grants), func(a, b *Grant) int { return cmp.Compare(a.arrival, b.arrival) })
	for _, g := range lost {
		s.Release(g)
	}
	for _, r := range slices.Clone(s.reservations) {
		if r.node == n {
			s.unreserve(r)
		}
	}
	n.partition.remove(n)
	if len(n.partition.all.nodes) == 0 {
		delete(s.partitions, n.partition.label)
	}
	s.nodes, s.reportedNodes, s.largest = without(s.nodes, n), without(s.reportedNodes, n), nil
	delete(s.nodesByID, id)
	return lost
}

// SetNodeOpen says whether a node takes new containers. A node that is draining
// or excluded is closed; it keeps those it has.
func (s *Scheduler) SetNodeOpen(id records.NodeID, open bool) {
	if n := s.nodesByID[id]; n != nil && n.closed == open {
		n.closed = !open
		s.updateOffer(n)
	}
}

// Capacity is what the nodes in service offer in all.
func (s *Scheduler) Capacity() records.Resource { return s.resourceOf(s.capacity) }

// Largest is, for each resource, the most that any one node could grant. Closed
// and blacklisted nodes count, since they may come back.
func (s *Scheduler) Largest() records.Resource {
	if s.largest == nil {
		s.largest = make(vector, len(s.names))
		for _, n := range s.nodes {
			for dim, amount := range n.capacity {
				s.largest[dim] = max(s.largest[dim], amount)
			}
		}
		s.largest[memoryDim] -= s.config.MemoryReserve
	}
	return s.resourceOf(s.largest)
}

// updateOffer works out what a node offers, after a change in its state or in the settings.
func (s *Scheduler) updateOffer(n *node) {
	s.capacity.add(n.offer, -1)
	n.offer, n.blacklistedFor = nil, n.failedResources(s.config.NodeFailures.Limit)
	if !n.closed && !slices.Contains(n.blacklistedFor, wholeNode) {
		n.offer = slices.Clone(n.capacity)
		n.offer[memoryDim] = max(0, n.offer[memoryDim]-s.config.MemoryReserve)
		for dim := range n.offer {
			if slices.Contains(n.blacklistedFor, s.names[dim]) {
				n.offer[dim] = 0
			}
		}
	}
	s.capacity.add(n.offer, 1)
	s.staleRanks, s.largest = true, nil
	s.reindex(n)
}

// reindex brings a node's indexes up to date with its vectors.
func (s *Scheduler) reindex(n *node) {
	n.partition.count(n.load, -1)
	s.free.add(n.room, -1)
	n.room, n.load = n.room[:0], closedLoad
	if n.inService() {
		for dim, amount := range n.offer {
			n.room = append(n.room, max(0, amount-n.used.at(dim)-n.reserved.at(dim)))
		}
		n.load = int64(n.used.dominant(n.capacity[:vcoresDim+1]) * fullLoad)
	}
	s.free.add(n.room, 1)
	n.partition.count(n.load, 1)
	for _, x := range n.indexes {
		x.update(n)
	}
}
