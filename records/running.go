package records

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrNotUpgraded means that a container runs the launch that it had before its last upgrade. The
// upgrade's files could not be fetched, or it was rolled back.
var ErrNotUpgraded = errors.New("the container is not upgraded")

// Signal is a signal for a container's processes. YARN can send no others than these three.
type Signal string

// The signals.
const (
	SignalQuit Signal = "QUIT"
	SignalTerm Signal = "TERM"
	SignalKill Signal = "KILL"
)

// Validate refuses a signal that no node can send. The error wraps ErrInvalid.
func (s Signal) Validate() error {
	if s != SignalQuit && s != SignalTerm && s != SignalKill {
		return fmt.Errorf("%w: the signal must be QUIT, TERM or KILL, not %.40q", ErrInvalid, s)
	}
	return nil
}

// Retry has a node run a failed command again in the same container, without telling the master.
// The zero value never does.
//
// Only a command's own exit code counts as a failure, and never 137 or 143, which mean that it was
// killed. Nor does a command run again once it has been sent TERM.
type Retry struct {
	// Max is how many times the command may run again, or RetryForever.
	Max int `json:"max"`
	// ExitCodes, if any, are the only ones that are retried.
	ExitCodes []ExitStatus `json:"exitCodes,omitempty"`
	// DelaySeconds is the pause before each retry. Zero means one second.
	DelaySeconds int `json:"delaySeconds,omitempty"`
	// WindowSeconds, if set, is how long a retry counts towards Max.
	WindowSeconds int `json:"windowSeconds,omitempty"`
}

// RetryForever is the Retry.Max that sets no limit.
const RetryForever = -1

// maxRetrySeconds, about 24 days, is the most that fits in YARN's count of milliseconds.
const maxRetrySeconds = math.MaxInt32 / 1000

func (r Retry) check() error {
	for _, code := range r.ExitCodes {
		if code < 1 || code > 255 || slices.Contains([]ExitStatus{137, 143}, code) {
			return fmt.Errorf("a node cannot retry exit %d, but only 1 to 255, apart from 137 and 143", int(code))
		}
	}
	switch {
	case r.Max < RetryForever || r.Max > math.MaxInt32:
		return fmt.Errorf("a retry's max cannot be %d; -1 means no limit", r.Max)
	case min(r.DelaySeconds, r.WindowSeconds) < 0 || max(r.DelaySeconds, r.WindowSeconds) > maxRetrySeconds:
		return fmt.Errorf("a retry's delay and window must be from 0 to %d seconds", maxRetrySeconds)
	case r.Max == 0 && len(r.ExitCodes)+r.DelaySeconds+r.WindowSeconds > 0:
		return errors.New("the retry has no max, so it would never happen")
	}
	return nil
}
