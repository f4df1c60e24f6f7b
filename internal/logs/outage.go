package logs

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	// nodePatience is how long a node may be unreachable before its logs count as missing. It is
	// enough for a restart, and short because the node may never come back.
	nodePatience = time.Minute
	// longestRetryPause caps the pause between tries of an unreachable node while the application runs.
	longestRetryPause = 30 * time.Second
)

// ResourceManager is the Wait.For of a wait for the resource manager.
const ResourceManager = "the resource manager"

// A Wait is a pause for something that cannot be reached.
type Wait struct {
	For   string
	Cause error
}

func waitForNode(container *Container, cause error) Wait {
	return Wait{"the logs on " + string(container.Node), cause}
}

// A clusterError is a failure to reach something other than a node, on the way to aggregated logs.
type clusterError struct {
	error
	what string
	// began is when the call was made, which may itself have waited for long.
	began time.Time
}

func (e clusterError) Unwrap() error { return e.error }

// An outage is a run of failures to reach one container's logs. The zero value is none.
type outage struct{ since time.Time }

func (o *outage) ongoing() bool { return !o.since.IsZero() }

// note takes the result of the latest try.
func (o *outage) note(failure error) {
	if !errors.Is(failure, records.ErrUnavailable) || errors.Is(failure, errAggregationLate) {
		o.since = time.Time{}
	} else if !o.ongoing() {
		o.since = time.Now()
		if cluster, is := errors.AsType[clusterError](failure); is {
			o.since = cluster.began
		}
	}
}

// worthWaiting reports whether to try a container's logs again after this round's failure. While an
// application is followed, waiting delays nothing, so only its end brings a deadline.
func (s *stream) worthWaiting(o outage, container *Container, failure error) bool {
	if !o.ongoing() {
		return false
	}
	wait, patience, since, tried := waitForNode(container, failure), nodePatience, o.since, s.roundBegan
	if cluster, is := errors.AsType[clusterError](failure); is {
		if wait.For, tried = cluster.what, time.Now(); s.options.Follow {
			patience = retry.Outage
		}
	}
	// A node whose web port is closed to us can still upload its logs, but only after the end.
	if s.app.aggregated.enabled(s.report) && pending(s.report) && s.endSeen.After(since) {
		since = s.endSeen
	}
	if s.closing() && tried.Sub(since) >= patience {
		return false
	}
	s.announce(wait)
	return true
}

// retryPause is how long to leave a container's logs alone during an outage.
func (s *stream) retryPause(o outage) time.Duration {
	if s.closing() {
		return silentNodePause
	}
	return min(max(silentNodePause, time.Since(o.since)/4), longestRetryPause)
}

// announce tells of each thing that is waited for once. Any goroutine may call it.
func (s *stream) announce(wait Wait) {
	if _, told := s.announced.LoadOrStore(wait.For, true); !told && s.options.Waiting != nil {
		s.options.Waiting(wait)
	}
}

// askRM makes calls to the resource manager. A stream that follows waits out its restart or failover.
func (s *stream) askRM(ctx context.Context, calls func() error) error {
	if !s.options.Follow {
		return calls()
	}
	// The time counts from the first call, since the transport may have spent it all on that one.
	giveUp := time.Now().Add(retry.Outage)
	return retry.Policy{
		First: 100 * time.Millisecond, Longest: time.Second,
		While:  func(err error) bool { return errors.Is(err, records.ErrUnavailable) && time.Now().Before(giveUp) },
		Notify: func(err error) { s.announce(Wait{ResourceManager, err}) },
	}.Do(ctx, calls)
}
