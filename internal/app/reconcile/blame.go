package reconcile

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
)

// closeCall is how near two members' exits may be for their order to say little. A peer can notice a
// crash and exit before the node of the member that crashed has noted the time.
const closeCall = 100 * time.Millisecond

// crashCodes are those of a process that ILL, BUS, FPE, KILL or SEGV has ended. A peer's death sends none of these.
var crashCodes = []int{132, 135, 136, 137, 139}

// A cause may be why a gang's generation has ended.
type cause struct {
	Fault  api.Fault `json:"fault"`
	Reason string    `json:"reason"`
	// Generation is the number of the one that has ended.
	Generation int `json:"generation,omitempty"`
	// Member is the container to blame, and Time when it failed. Time is zero if it must have come first.
	Member *api.Container `json:"member,omitempty"`
	Time   time.Time      `json:"time,omitzero"`
	// Code is set if the member's command exited. Others then counts those that exited later with the same code.
	Code   int `json:"code,omitempty"`
	Others int `json:"others,omitempty"`
}

var membersReplaced = cause{Fault: api.NoFault, Reason: "members were replaced"}

// causes keeps only the earliest of each kind, so it does not grow with the gang.
type causes []cause

func (all causes) with(found cause) causes {
	i := slices.IndexFunc(all, func(c cause) bool { return c.Fault == found.Fault && c.Code == found.Code })
	if i < 0 {
		return append(all, found)
	}
	others := all[i].Others + 1
	if found.Time.Before(all[i].Time) {
		all[i] = found
	}
	all[i].Others = others
	return all
}

// likeliest returns the cause that explains the rest.
func (all causes) likeliest() cause {
	// What the master ordered, or the cluster did, explains every failure.
	if i := slices.IndexFunc(all, func(c cause) bool { return c.Fault != api.ApplicationFault }); i >= 0 {
		return all[i]
	}
	byTime := slices.SortedStableFunc(slices.Values(all), func(a, b cause) int { return a.Time.Compare(b.Time) })
	first := byTime[0]
	if i := slices.IndexFunc(byTime, func(c cause) bool { return slices.Contains(crashCodes, c.Code) }); i >= 0 && first.Code != 0 {
		return byTime[i]
	}
	// Those that follow a failure tend to fail alike, so a close call goes against the odd one out.
	if len(byTime) == 2 && first.Code != 0 && first.Others > 0 {
		if odd := byTime[1]; odd.Code != 0 && odd.Others == 0 && odd.Time.Sub(first.Time) < closeCall {
			return odd
		}
	}
	return first
}
