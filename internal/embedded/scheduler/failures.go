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

// A strike is one application's latest report about one resource of a node.
type strike struct {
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
	if len(n.strikes) == 0 {
		s.struck = append(s.struck, n)
	}
	n.strikes = slices.DeleteFunc(n.strikes, func(old strike) bool {
		return old.app == id && old.resource == resource || s.expired(old, now)
	})
	n.strikes = append(n.strikes, strike{app: id, resource: resource, at: now})
	s.reoffer(n)
	return nil
}

// BlacklistedFor returns the resources for which strikes have blacklisted a node,
// sorted. "*" stands for the whole node.
func (s *Scheduler) BlacklistedFor(id records.NodeID) []string {
	n := s.nodesByID[id]
	if n == nil {
		return nil
	}
	return slices.Clone(n.banned)
}

// ClearStrikes forgets every report about a node.
func (s *Scheduler) ClearStrikes(id records.NodeID) {
	if n := s.nodesByID[id]; n != nil {
		n.strikes, s.struck = nil, without(s.struck, n)
		s.reoffer(n)
	}
}

// bans returns, sorted, the resources that have at least limit strikes.
func (n *node) bans(limit int) []string {
	var banned []string
	counts := map[string]int{}
	for _, st := range n.strikes {
		if counts[st.resource]++; counts[st.resource] == limit {
			banned = append(banned, st.resource)
		}
	}
	slices.Sort(banned)
	return banned
}

func (s *Scheduler) expired(st strike, now time.Time) bool {
	return now.Sub(st.at) >= s.config.Strikes.Window
}

func (s *Scheduler) expireStrikes() {
	s.struck = slices.DeleteFunc(s.struck, func(n *node) bool {
		before := len(n.strikes)
		for len(n.strikes) > 0 && s.expired(n.strikes[0], s.pass.now) {
			n.strikes = n.strikes[1:]
		}
		if len(n.strikes) < before {
			s.reoffer(n)
		}
		if len(n.strikes) == 0 {
			return true
		}
		s.pass.wakeAt(n.strikes[0].at.Add(s.config.Strikes.Window))
		return false
	})
}
