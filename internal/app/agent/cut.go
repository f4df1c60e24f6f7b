package agent

import (
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/proctree"
)

// A cutReason says why a worker cut a run short. Its value is the run's exit code, whatever the command's was.
type cutReason int

const (
	notCut        cutReason = 0
	cutTimedOut   cutReason = 124 // This is the code of the timeout command.
	cutSuperseded           = cutReason(ExitStopped)
)

// cutWhenDue ends all of a run's processes at its timeout, or when another run of its task has succeeded.
// Call wasCut once nothing of the run is left.
func (w *worker) cutWhenDue(task int, command *os.Process) (wasCut func() (cutReason, error)) {
	if w.rules.Timeout.IsZero() && w.orders == nil {
		return func() (cutReason, error) { return notCut, nil }
	}
	var reason cutReason
	var err error
	var watcher sync.WaitGroup
	ended := make(chan struct{})
	watcher.Go(func() {
		if reason = w.awaitCut(task, ended); reason != notCut {
			_, err = w.reaper.Stop(proctree.Stopping{Signal: syscall.SIGTERM, Grace: leftoverWait})
			_ = command.Kill() // It has gone already, unless the system hides it from the reaper.
		}
	})
	return func() (cutReason, error) {
		close(ended)
		watcher.Wait()
		return reason, err
	}
}

func (w *worker) awaitCut(task int, ended <-chan struct{}) cutReason {
	var timeout <-chan time.Time
	if !w.rules.Timeout.IsZero() {
		timeout = time.After(w.rules.Timeout.Duration)
	}
	for {
		select {
		case <-ended:
			return notCut
		case <-timeout:
			return cutTimedOut
		case order := <-w.orders:
			if order.Order == api.OrderAbandon && *order.Task == task {
				return cutSuperseded
			}
		}
	}
}
