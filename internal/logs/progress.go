package logs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/records"
)

const (
	// aggregationWait bounds the wait for nodes to upload an ended application's logs. It is spent
	// once, not for each container.
	aggregationWait = time.Minute
	// The resource manager is asked how far the uploads have come. Its answer is for all nodes at once,
	// and a dead one holds that back for ten minutes, so the folders are also listed now and then.
	firstReportPause, longestReportPause   = 200 * time.Millisecond, 2 * time.Second
	firstListingPause, longestListingPause = 500 * time.Millisecond, 16 * time.Second
	// uploadsExpire is how long a resource manager waits for nodes' uploads, by default. One that has
	// been restarted says for ever that those of the applications before have not started.
	uploadsExpire = 10 * time.Minute
)

var (
	errAggregationLate = fmt.Errorf("%w: log aggregation has not finished after %v", records.ErrUnavailable, aggregationWait)
	errUploadsFailed   = errors.New("log aggregation failed or timed out on some node")
)

// A stage is how far an application's uploads have come. Nothing follows the last two.
type stage int

const (
	uploadsNotStarted stage = iota
	uploadsRunning
	uploadsFailed
	uploadsSucceeded
)

func stageOf(report records.ApplicationReport) stage {
	switch report.LogAggregation {
	case "RUNNING", "RUNNING_WITH_FAILURE":
		return uploadsRunning
	case "FAILED", "TIME_OUT":
		return uploadsFailed
	case "SUCCEEDED":
		return uploadsSucceeded
	}
	return uploadsNotStarted
}

// pending reports whether nodes may still be uploading an ended application's logs.
func pending(report records.ApplicationReport) bool {
	expired := stageOf(report) == uploadsNotStarted && !report.Finished.IsZero() && time.Since(report.Finished) > uploadsExpire
	return report.State.Ended() && stageOf(report) < uploadsFailed && !expired
}

// progress is the latest news of the uploads, which can be later than a caller's report.
type progress struct {
	stage  stage
	status string
	ended  bool
	// Callers share the pauses, so that many containers cost no more than one.
	reports, listings pauses
	deadline          time.Time
}

// pauses says when something is next due. Each pause is twice the one before.
type pauses struct {
	due           time.Time
	next, longest time.Duration
}

func newPauses(first, longest time.Duration) pauses {
	return pauses{due: time.Now().Add(first), next: first, longest: longest}
}

// elapsed reports whether the pause is over, and if so starts the next.
func (p *pauses) elapsed() bool {
	if time.Now().Before(p.due) {
		return false
	}
	p.next = min(2*p.next, p.longest)
	p.due = time.Now().Add(p.next)
	return true
}

// note takes what is news in a report. The caller holds mu.
func (g *aggregated) note(report records.ApplicationReport) {
	p := &g.progress
	if p.reports.due.IsZero() || (report.State.Ended() && !p.ended) {
		p.ended, p.reports, p.listings = report.State.Ended(), newPauses(firstReportPause, longestReportPause), newPauses(firstListingPause, longestListingPause)
		g.folders.expire()
	}
	if reached := stageOf(report); reached > p.stage || p.status == "" {
		p.stage, p.status = max(reached, p.stage), report.LogAggregation
		g.folders.expire()
	}
	if stageOf(report) == uploadsRunning && !report.State.Ended() {
		g.rolling.Store(true)
	}
}

// started reports whether some node is known to have uploaded something.
func (g *aggregated) started(ctx context.Context, report records.ApplicationReport) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.note(report); g.progress.stage == uploadsNotStarted {
		_ = g.askResourceManager(ctx) // Whoever follows the application tells of an outage.
	}
	return g.progress.stage > uploadsNotStarted
}

// askResourceManager gets a new report, if one is due. The caller holds mu, which is released meanwhile.
func (g *aggregated) askResourceManager(ctx context.Context) error {
	if g.progress.stage >= uploadsFailed || !g.progress.reports.elapsed() {
		return nil
	}
	began := time.Now()
	g.mu.Unlock()
	latest, err := g.cluster.RM.Application(ctx, g.id)
	g.mu.Lock()
	if err != nil {
		return clusterError{err, ResourceManager, began}
	}
	g.note(latest)
	return nil
}

// await scans the uploads of one node, or of all if node is empty. It goes on while wanted holds and more
// can come. The caller holds mu, which is released between scans.
func (g *aggregated) await(ctx context.Context, report records.ApplicationReport, node records.NodeID, wanted func() bool) error {
	p := &g.progress
	for {
		var reportErr error
		late := !p.deadline.IsZero() && !time.Now().Before(p.deadline)
		if p.stage < uploadsFailed && (node == "" || !g.uploads[node].single()) {
			if pending(report) {
				reportErr = g.askResourceManager(ctx)
			}
			if p.listings.elapsed() {
				g.folders.expire()
			}
		}
		if err := g.scan(ctx, report, node); err != nil {
			p.deadline = time.Time{} // The nodes cannot have uploaded in the meantime either.
			return err
		}
		switch {
		case !pending(report) || p.stage >= uploadsFailed || g.folders.existing() == nil || !wanted():
			return nil
		case reportErr != nil:
			return reportErr
		case late:
			return errAggregationLate
		case p.deadline.IsZero():
			p.deadline = time.Now().Add(aggregationWait)
		}
		if p.listings.due.After(p.deadline) {
			p.listings.due = p.deadline
		}
		pause := min(time.Until(p.reports.due), time.Until(p.listings.due))
		g.mu.Unlock()
		err := clock.Sleep(ctx, pause)
		g.mu.Lock()
		if err != nil {
			return err
		}
	}
}
