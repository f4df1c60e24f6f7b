package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

const (
	// explainedAttempts is how many of the latest attempts that failed are explained at once.
	explainedAttempts = 5
	// explainTime limits the search for reasons, which a caller can do without.
	explainTime = 10 * time.Second
	// searchedLines is how far back in a master's stderr its error is looked for. A panic is
	// followed by the stacks of goroutines.
	searchedLines = 500
	// exitBySignal plus a signal's number is the exit code of a process that the signal killed.
	exitBySignal = 128
)

// A FailedAttempt is one whose master ended without reporting a result.
type FailedAttempt struct {
	Attempt int `json:"attempt"`
	// Reason is a whole sentence or two. It may quote the master's log, so it must not go into
	// diagnostics, which anyone can read.
	Reason string `json:"reason"`
	// Master is its container, if it got one.
	Master records.ContainerID `json:"-"`
}

// FailedAttempts says why the masters of an application died, from the attempt with a given number
// onwards. It does its best, and says so where it cannot tell.
func (a Application) FailedAttempts(ctx context.Context, app records.ApplicationReport, from int32) []FailedAttempt {
	last := app.Attempt.Number
	if app.State != records.ApplicationFailed {
		last--
	}
	if from > last || app.Unmanaged {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, explainTime)
	defer cancel()
	attempts, err := a.RM.Attempts(ctx, app.ID)
	if err != nil {
		return []FailedAttempt{{Attempt: int(last), Reason: fmt.Sprintf("Attempt %d ended, and the cluster cannot say why: %v", last, err)}}
	}
	var failed []FailedAttempt
	for _, attempt := range attempts {
		number := attempt.ID.Number
		if number < max(from, last-explainedAttempts+1) || number > last {
			continue
		}
		reason := fmt.Sprintf("Attempt %d ended: %s.", number, strings.TrimSuffix(a.whyAttemptEnded(ctx, attempt), "."))
		if number == app.Attempt.Number && a.scriptRunsOnce(ctx, attempt) {
			reason += " master.script is not run again unless the spec sets max_attempts above 1."
		}
		failed = append(failed, FailedAttempt{int(number), reason, attempt.Master.ID})
	}
	return failed
}

// signalNames are Linux's, whatever system this command runs on.
var signalNames = map[records.ExitStatus]string{1: "HUP", 2: "INT", 3: "QUIT", 6: "ABRT", 9: "KILL", 11: "SEGV", 15: "TERM"}

func (a Application) whyAttemptEnded(ctx context.Context, attempt records.Attempt) string {
	const raise = "raise master.resources.memory, or --master-memory"
	refused, endedToken := staging.TokenTrouble(attempt.Diagnostics)
	switch exit := ending.MasterExit(attempt.Diagnostics); {
	case exit == records.ExitUnknown && refused != "":
		return "the master did not start: " + refused + "; submit it again"
	case exit == records.ExitUnknown:
		return fmt.Sprintf("%.400s", cmp.Or(plaintext.OneLine(attempt.Diagnostics), "the cluster gives no reason"))
	case exit == records.ExitPhysicalMemory:
		return "the master was killed for passing its memory limit; " + raise
	case exit == records.ExitVirtualMemory:
		return "the master was killed for passing its virtual memory limit; " + raise
	case exit == records.ExitAborted && strings.Contains(attempt.Diagnostics, "*lost* node"):
		return strings.TrimSpace("the master was lost with its node " + string(attempt.Master.Node))
	case exit < 0:
		return "the cluster ended the master with " + exit.String()
	case exit > exitBySignal && exit <= exitBySignal+64:
		signal := exit - exitBySignal
		return fmt.Sprintf("the master was killed by signal %s (%s)", cmp.Or(signalNames[signal], fmt.Sprint(int(signal))), exit)
	case endedToken != "":
		return fmt.Sprintf("the master ended with %s, and %s; submit it again, with --keytab to outlive the tokens", exit, endedToken)
	default:
		return fmt.Sprintf("the master ended with %s%s", exit, a.lastError(ctx, attempt))
	}
}

// lastError returns, after a colon, the error at the end of a master's stderr. A script may have
// written there since, so a line in the form of Bobbin's or Go's own errors goes before the last one.
func (a Application) lastError(ctx context.Context, attempt records.Attempt) string {
	end, err := a.Logs.Tail(ctx, attempt.Master.ID, logs.Stderr, searchedLines)
	if err != nil {
		return ", and its log cannot be read"
	}
	lines := strings.Split(strings.TrimSpace(string(end)), "\n")
	found := lines[len(lines)-1]
	for _, line := range slices.Backward(lines) {
		if start, _, _ := strings.Cut(line, ": "); start == "bobbin" || start == "panic" || start == "fatal error" {
			found = strings.TrimPrefix(line, "bobbin: ")
			break
		}
	}
	if found == "" {
		return ""
	}
	return fmt.Sprintf(": %.400s", plaintext.OneLine(found))
}

func (a Application) scriptRunsOnce(ctx context.Context, attempt records.Attempt) bool {
	if attempt.Master.ID.IsZero() {
		return false
	}
	log, _ := servicelog.Open(ctx, a.Logs, logs.Container{Container: attempt.Master, Ended: true}) // Without it, only the advice is lost.
	return log != nil && log.ScriptRunsOnce
}
