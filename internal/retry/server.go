package retry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// A call that has taken noticeAfter says what it waits for. Calls to one server give the same
// notice at most once in noticeGap.
const noticeAfter, noticeGap = 5 * time.Second, time.Minute

// Server paces the calls to one service of a cluster, and tells an outage, which is worth a long
// wait, from a wrong address, which is not. It is safe for concurrent use.
type Server struct {
	// Name is how notices refer to the service.
	Name string
	// Policy applies to every call. Its While must be set, and accept only the lack of an answer.
	Policy Policy
	// OutageFor, if positive, is how long a call may wait in all during an outage. Calls then also
	// tell Logger what they wait for.
	OutageFor time.Duration
	// IsOutage reports whether a service that has never answered is there all the same. It is asked
	// when the policy has run out, with the last error.
	IsOutage func(context.Context, error) bool
	Logger   hclog.Logger

	answered           atomic.Bool
	lastSlow, lastAway atomic.Pointer[time.Time]
}

// Do calls try as Policy.Do does, but goes on for OutageFor if the service has answered before or
// IsOutage says so.
func (s *Server) Do(ctx context.Context, try func() error) error {
	policy, began := s.Policy, time.Now()
	if s.OutageFor <= 0 {
		return policy.Do(ctx, try)
	}
	noticed := make(chan struct{})
	slow := time.AfterFunc(noticeAfter, func() {
		defer close(noticed)
		s.notice(&s.lastSlow, "waiting for "+s.Name)
	})
	defer func() {
		if !slow.Stop() {
			<-noticed // So that the notice cannot follow the call's result.
		}
	}()
	noting := func() error {
		err := try()
		if err == nil || !policy.While(err) && ctx.Err() == nil {
			s.answered.Store(true)
		}
		return err
	}
	err := policy.Do(ctx, noting)
	if err == nil || !policy.While(err) || ctx.Err() != nil || time.Since(began) >= s.OutageFor {
		return err
	}
	if !s.answered.Load() && !s.IsOutage(ctx, err) {
		policy.For = -1 // An outage may have ended just before the question, so one try is left.
		return policy.Do(ctx, noting)
	}
	policy.For = max(s.OutageFor-time.Since(began), 1)
	policy.Notify = func(err error) {
		left := (s.OutageFor - time.Since(began)).Round(time.Second)
		s.notice(&s.lastAway, "still waiting for "+s.Name+", for up to "+left.String()+" more", "error", err)
	}
	return policy.Do(ctx, noting)
}

func (s *Server) notice(last *atomic.Pointer[time.Time], message string, details ...any) {
	before, now := last.Load(), time.Now()
	if (before == nil || now.Sub(*before) >= noticeGap) && last.CompareAndSwap(before, &now) {
		s.Logger.Warn(message, details...)
	}
}
