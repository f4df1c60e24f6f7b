package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// wholeNode is the resource name of a report about a node in general.
const wholeNode = "*"

// A failureReport is one application's latest report that one resource of a node is faulty. The
// config file and the manual call it a strike.
type failureReport struct {
	app      records.ApplicationID
	resource string
	at       time.Time
}

// ReportFailure records that a node failed an application, for one resource or,
// if resource is empty, in general. Repeating a report renews it, and counts
// once.
func (s *Scheduler) ReportFailure(now time.Time, id records.ApplicationID, nodeID records.NodeID, resource string) error {
	n := s.nodesByID[nodeID]
	if n == nil {
		return fmt.Errorf("%w %s", ErrUnknownNode, nodeID)
	}
	if s.apps[id] == nil {
		return fmt.Errorf("%w %s", ErrUnknownApp, id)
	}
	resource = cmp.Or(resource, wholeNode)
	if dim := slices.Index(s.names, resource); resource != wholeNode && (dim < 0 || n.capacity.at(dim) == 0) {
		return fmt.Errorf("node %s has no resource %q", nodeID, resource)
	}
	if len(n.failureReports) == 0 {
		s.reportedNodes = append(s.reportedNodes, n)
	}
	n.failureReports = slices.DeleteFunc(n.failureReports, func(old failureReport) bool {
		return old.app == id && old.resource == resource || s.expired(old, now)
	})
	n.failureReports = append(n.failureReports, failureReport{app: id, resource: resource, at: now})
	s.updateOffer(n)
	return nil
}

// BlacklistedFor returns, sorted, the resources for which failure reports have blacklisted a
// node. "*" stands for the whole node.
func (s *Scheduler) BlacklistedFor(id records.NodeID) []string {
	n := s.nodesByID[id]
	if n == nil {
		return nil
	}
	return slices.Clone(n.blacklistedFor)
}

// ClearFailureReports forgets every report about a node.
func (s *Scheduler) ClearFailureReports(id records.NodeID) {
	if n := s.nodesByID[id]; n != nil {
		n.failureReports, s.reportedNodes = nil, without(s.reportedNodes, n)
		s.updateOffer(n)
	}
}

// failedResources returns, sorted, the resources that at least limit applications have
// reported.
func (n *node) failedResources(limit int) []string {
	var blacklistedFor []string
	counts := map[string]int{}
	for _, report := range n.failureReports {
		if counts[report.resource]++; counts[report.resource] == limit {
			blacklistedFor = append(blacklistedFor, report.resource)
		}
	}
	slices.Sort(blacklistedFor)
	return blacklistedFor
}

func (s *Scheduler) expired(report failureReport, now time.Time) bool {
	return now.Sub(report.at) >= s.config.NodeFailures.Window
}

func (s *Scheduler) expireFailureReports() {
	s.reportedNodes = slices.DeleteFunc(s.reportedNodes, func(n *node) bool {
		before := len(n.failureReports)
		for len(n.failureReports) > 0 && s.expired(n.failureReports[0], s.pass.now) {
			n.failureReports = n.failureReports[1:]
		}
		if len(n.failureReports) < before {
			s.updateOffer(n)
		}
		if len(n.failureReports) == 0 {
			return true
		}
		s.pass.wakeAt(n.failureReports[0].at.Add(s.config.NodeFailures.Window))
		return false
	})
}
