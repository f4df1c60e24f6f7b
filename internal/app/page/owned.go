package page

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/history"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// answerTime is how long the master, or the resource manager, gets before the page does without it.
const answerTime = 4 * time.Second

// OwnedMaster is a master as its owner may read it. A [client.Client] is one.
type OwnedMaster interface {
	Master
	Spec(ctx context.Context) (json.RawMessage, error)
	Keys(ctx context.Context, prefix string) ([]string, error)
	Get(ctx context.Context, key string) ([]byte, error)
}

// Owned is an application as its owner may read it, whether it has a master at present or not.
type Owned struct {
	history.Application
	// Report is the latest that the resource manager has given.
	Report records.ApplicationReport
	// Master should give up on a call at once if no master answers. It may be nil if the application has ended.
	Master OwnedMaster
}

// A snapshotTaker takes the full page's snapshots, one at a time.
type snapshotTaker struct {
	Owned
	// attempts is kept while the report has the same attempt and state, since it takes several calls.
	attempts struct {
		of      records.AttemptID
		in      records.ApplicationState
		masters []api.Container
		failed  []history.FailedAttempt
	}
}

// take asks the master if there is one, and otherwise reads what the masters have left.
func (t *snapshotTaker) take(ctx context.Context) (taken *snapshot, err error) {
	unreported := t.refreshReport(ctx)
	var silence error
	if t.Report.State == records.ApplicationRunning {
		soon, cancel := context.WithTimeout(ctx, answerTime)
		taken, silence = askMaster(soon, t.Master)
		cancel()
	}
	switch {
	case taken != nil && unreported != nil:
		taken.Missing = "The resource manager does not answer: " + unreported.Error()
	case unreported != nil:
		return nil, unreported
	case taken == nil:
		if taken, err = t.fromHistory(ctx, silence); err != nil {
			return nil, err
		}
	}
	if unreported == nil {
		t.refreshAttempts(ctx)
	}
	taken.Attempts = t.attempts.failed
	if len(taken.masters) == 0 {
		taken.masters = t.attempts.masters
	}
	return taken, nil
}

func (t *snapshotTaker) refreshReport(ctx context.Context) error {
	if t.Report.State.Ended() {
		return nil // Nothing in it will change, and the cluster may forget it.
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	report, err := t.Logs.Report(ctx)
	if err == nil {
		t.Report = report
	}
	return err
}

func (t *snapshotTaker) refreshAttempts(ctx context.Context) {
	known := &t.attempts
	if known.of == t.Report.Attempt && known.in == t.Report.State {
		return
	}
	attempts, err := t.RM.Attempts(ctx, t.Report.ID)
	if err != nil {
		return // The next snapshot asks again.
	}
	known.of, known.in, known.masters, known.failed = t.Report.Attempt, t.Report.State, nil, t.FailedAttempts(ctx, t.Report, 1)
	for _, attempt := range attempts {
		if !attempt.Master.ID.IsZero() {
			known.masters = append(known.masters, api.Container{ID: attempt.Master.ID.String(), Name: logs.MasterName, Started: attempt.Started})
		}
	}
}

// fromHistory takes why the master has not answered, if it was asked.
func (t *snapshotTaker) fromHistory(ctx context.Context, silence error) (*snapshot, error) {
	report := t.Report
	if !report.State.Ended() && report.FinalStatus != records.Undefined { // The master has reported, and has yet to exit.
		report.State, report.Finished = records.ApplicationFinished, time.Now()
	}
	account, err := t.Read(ctx, report)
	if err != nil {
		return nil, err
	}
	s := &snapshot{Status: account.Status(), Now: time.Now()}
	if account.Missing != nil {
		s.Missing = "This page may be incomplete: " + account.Missing.Error()
	}
	for _, c := range account.Containers.Sorted() {
		if c.Name == logs.MasterName {
			s.masters = append(s.masters, c)
		} else {
			s.containers = append(s.containers, c)
		}
	}
	s.containers, s.MayLackEnded = byInstance(s.containers), false
	s.ID, s.Name, s.Progress = report.ID.String(), cmp.Or(report.Name, s.Name, report.ID.String()), report.Progress
	s.Attempt, s.Started = cmp.Or(int(report.Attempt.Number), s.Attempt), cmp.Or(report.Started, s.Started)
	switch {
	case report.State.Ended():
		switch {
		case t.Report.Finished.IsZero() && s.Outcome != nil:
			// The master's own word stands until the cluster has the end, and once it has forgotten it.
		case report.Started.IsZero():
			s.Outcome = &api.Outcome{Status: "ended", Diagnostics: "The cluster has forgotten how it ended, and its logs do not say."}
		default:
			s.Outcome = new(ending.Explain(report).Outcome())
		}
		s.end(report.Finished)
	case s.Outcome != nil, errors.Is(silence, client.ErrOwnMaster):
	case silence == nil, errors.Is(silence, client.ErrNoMaster), errors.Is(silence, client.ErrEnded), errors.Is(silence, context.DeadlineExceeded):
		s.HasNoMaster, s.Absence = true, t.explainAbsence(ctx)
	default: // Waiting will not mend this, as when the application is another user's.
		s.Missing = strings.TrimSpace("This page has only what the logs tell: " + silence.Error() + "\n" + s.Missing)
	}
	return s, nil
}

// explainAbsence says in whole sentences why the application has no master that answers.
func (t *snapshotTaker) explainAbsence(ctx context.Context) []string {
	if t.Report.State == records.ApplicationRunning {
		return []string{fmt.Sprintf("Attempt %d does not answer, so what follows is from the logs.", t.Report.Attempt.Number)}
	}
	explanation, _ := t.RM.Explain(ctx, t.Report.ID) // The page says that it waits, even if it cannot say why.
	return explanation.Reasons
}
