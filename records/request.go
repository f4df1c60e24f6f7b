package records

import (
	"fmt"
	"math"
	"slices"
)

// Priority orders an application's requests, as on YARN: lower numbers are served first. So 0, which
// is what a request has when it names none, is the most urgent.
type Priority int

// Request describes one wanted container.
type Request struct {
	// Resource must name some memory, and zero VCores means one. The grant may be rounded up.
	Resource Resource `json:"resource"`
	Priority Priority `json:"priority"`
	// Hosts and Racks are where the container should run.
	Hosts []string `json:"hosts,omitempty"`
	Racks []string `json:"racks,omitempty"`
	// Strict forbids any other place. Otherwise Hosts and Racks are preferences.
	Strict bool `json:"strict,omitempty"`
	// Label restricts the container to nodes with this label.
	Label string `json:"label,omitempty"`
	// AllocationTags mark the container for constraints to count, and Constraints must all hold on
	// its node. A request with either fails with errors.ErrUnsupported where the cluster has
	// placement constraints off, as YARN has by default.
	AllocationTags []string     `json:"allocationTags,omitempty"`
	Constraints    []Constraint `json:"constraints,omitempty"`
	// Opportunistic asks for a container that runs only in room that guaranteed ones leave idle, and
	// is ended when they need it. It too fails with errors.ErrUnsupported where that is off.
	Opportunistic bool `json:"opportunistic,omitempty"`
	// Tag is the caller's own name for a group of requests. It can select them
	// for cancelling and comes back in Container.Tag. The cluster never sees it.
	Tag string `json:"tag,omitempty"`
}

// Validate reports what makes the request impossible on any cluster. The
// error wraps ErrInvalidResource.
func (r Request) Validate() error {
	if problem := r.problem(); problem != "" {
		return fmt.Errorf("%w: %s", ErrInvalidResource, problem)
	}
	return nil
}

func (r Request) problem() string {
	isNoPlace := func(name string) bool { return name == "" || name == AnyLocation }
	switch {
	case r.Resource.MemoryMiB < 1:
		return fmt.Sprintf("memory must be at least 1 MiB, not %d", r.Resource.MemoryMiB)
	case r.Resource.VCores < 0:
		return fmt.Sprintf("vcores cannot be %d", r.Resource.VCores)
	case r.Priority < 0 || r.Priority > math.MaxInt32:
		return fmt.Sprintf("priority must be from 0 to %d, not %d", math.MaxInt32, r.Priority)
	case r.Strict && len(r.Hosts)+len(r.Racks) == 0:
		return "strict locality needs a host or a rack"
	case slices.ContainsFunc(r.Hosts, isNoPlace) || slices.ContainsFunc(r.Racks, isNoPlace):
		return `a host or rack cannot be empty or "*"`
	}
	for name, amount := range r.Resource.Named {
		if name == "" || amount < 0 {
			return fmt.Sprintf("cannot ask for %d of the resource %q", amount, name)
		}
	}
	return r.placementProblem()
}

// Explanation says why an application, or its requests, are waiting.
type Explanation struct {
	// Reasons are sentences that apply to the whole application.
	Reasons  []string          `json:"reasons,omitempty"`
	Requests []WaitingRequests `json:"requests,omitempty"`
}

// WaitingRequests says why a group of pending requests, alike in priority, size and placement, has
// not been granted.
type WaitingRequests struct {
	RequestID int64    `json:"requestId"`
	Priority  int      `json:"priority"`
	Resource  Resource `json:"resource"`
	Count     int      `json:"count"`
	// Tag is set only by the master that made the requests.
	Tag string `json:"tag,omitempty"`
	// Reasons are sentences, in a stable order.
	Reasons []string `json:"reasons,omitempty"`
}
