package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	redrawInterval = 200 * time.Millisecond
	// When progress cannot be redrawn, each update is a new line. They start a second apart and
	// slow down, so that a long run does not fill a log.
	firstLineInterval = time.Second
	lastLineInterval  = 30 * time.Second
	// A wait is explained once it has lasted explainAfter, and again at that interval.
	explainAfter = 3 * time.Second
)

// outlast repeats a call for as long as the resource manager may come back, and says once that it waits.
// The time counts from the start of the first call, which may itself have waited out part of the outage.
func outlast(ctx context.Context, screen *console, call func() (records.ApplicationReport, error)) (report records.ApplicationReport, err error) {
	began, said := time.Now(), false
	policy := retry.Policy{
		First: 100 * time.Millisecond, Longest: 2 * time.Second, Jitter: 0.2,
		While: func(err error) bool {
			return errors.Is(err, records.ErrUnavailable) && time.Since(began) < retry.Outage
		},
		Notify: func(err error) {
			if !said {
				screen.notef("Waiting up to %.0f minutes for the resource manager: %s", retry.Outage.Minutes(), plaintext.OneLine(err.Error()))
			}
			said = true
		},
	}
	err = policy.Do(ctx, func() (err error) {
		report, err = call()
		return err
	})
	return report, err
}

// watch shows an application's progress until it ends, and returns its last report.
func (c *cli) watch(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, screen *console, quiet bool) (records.ApplicationReport, error) {
	report, err := outlast(ctx, screen, func() (records.ApplicationReport, error) { return rm.Application(ctx, id) })
	if err != nil {
		return report, err
	}
	view := &progressView{cli: c, rm: rm, screen: screen, report: report, reported: map[string]bool{}}
	if !quiet {
		ctx, stop := context.WithCancel(ctx)
		var drawing sync.WaitGroup
		drawing.Go(func() { view.run(ctx) })
		defer drawing.Wait()
		defer stop()
	}
	for unexplained := int32(1); ; {
		if !quiet || report.State == records.ApplicationFailed {
			for _, failed := range c.historyOf(rm, report.ID).FailedAttempts(ctx, report, unexplained) {
				screen.notef("%s", failed.Reason)
			}
			if report.Attempt.Number > unexplained && !report.State.Ended() {
				screen.notef("Attempt %d takes over.", report.Attempt.Number)
			}
			unexplained = max(unexplained, report.Attempt.Number)
		}
		if report.State.Ended() {
			return report, nil
		}
		known := report
		if report, err = outlast(ctx, screen, func() (records.ApplicationReport, error) { return rm.AwaitChange(ctx, known) }); err != nil {
			return known, err
		}
		view.mu.Lock()
		view.report = report
		view.mu.Unlock()
	}
}

// progressView draws progress on its own goroutine, so that a slow master
// cannot delay the news of the application's end.
type progressView struct {
	cli    *cli
	rm     *rmclient.Client
	screen *console

	mu     sync.Mutex
	report records.ApplicationReport

	master       *client.Client
	noControlAPI bool            // the master has no control API, or none for this user
	reported     map[string]bool // the failed containers already noted
	// reasons explain the present wait. They are fetched again at explainAt.
	reasons   []string
	explainAt time.Time
}

func (v *progressView) run(ctx context.Context) {
	defer v.screen.show(nil)
	interval := firstLineInterval
	if v.screen.live() {
		interval = redrawInterval
	}
	for clock.Sleep(ctx, interval) == nil {
		v.mu.Lock()
		report := v.report
		v.mu.Unlock()
		lines := v.lines(ctx, report)
		if ctx.Err() == nil && !report.State.Ended() {
			v.screen.show(lines)
		}
		if !v.screen.live() {
			interval = min(interval+interval/8, lastLineInterval)
		}
	}
}

func (v *progressView) lines(ctx context.Context, report records.ApplicationReport) []string {
	ctx, cancel := withTimeout(ctx, optionalCallTimeout)
	defer cancel()
	atCluster := func() (explanation, error) { return explainAtCluster(ctx, v.rm, report.ID) }
	if report.State != records.ApplicationRunning {
		line := fmt.Sprintf("Waiting for the master (%s)", ending.StateOf(report))
		if reason := strings.TrimSpace(report.Diagnostics); reason != "" {
			return []string{line + ":", "  " + plaintext.OneLine(reason)}
		}
		return append([]string{line}, v.explain(true, atCluster)...)
	}
	if status, ok := v.status(ctx, report); ok {
		v.noteFailures(status.Failures)
		pending := status.Requests.Pending > 0
		for _, service := range status.Services {
			pending = pending || service.Pending > 0
		}
		return append(progressLines(status, v.screen.live(), time.Now()), v.explain(pending, func() (explanation, error) {
			waits, err := v.master.Why(ctx)
			return explanation{Waits: waits}, err
		})...)
	}
	line := fmt.Sprintf("%s: %s done, holding %s", report.Name, units.Percent(report.Progress), counted(report.Containers, "container"))
	return append([]string{line}, v.explain(true, func() (explanation, error) {
		if fresh, err := v.rm.Application(ctx, report.ID); err == nil {
			v.mu.Lock()
			v.report.Progress, v.report.Containers = fresh.Progress, fresh.Containers
			v.mu.Unlock()
		}
		why, err := atCluster()
		if len(why.Waits) == 0 {
			why.Reasons = nil
		}
		return why, err
	})...)
}

// status fetches the master's own status. It reports false if the master has no control API or
// does not answer.
func (v *progressView) status(ctx context.Context, report records.ApplicationReport) (api.Status, bool) {
	if v.noControlAPI {
		return api.Status{}, false
	}
	if v.master == nil {
		var err error
		if v.master, err = v.cli.masterOf(ctx, v.rm, report); err != nil {
			return api.Status{}, false
		}
	}
	status, err := v.master.Status(ctx)
	v.noControlAPI = errors.Is(err, client.ErrNoAPI)
	return status, err == nil
}

func (v *progressView) noteFailures(failures []api.Container) {
	latest := make(map[string]bool, len(failures))
	for _, failure := range failures {
		key := fmt.Sprint(failure.ID, failure.Ended.UnixNano()) // A gang's member can fail more than once in one container.
		if latest[key] = true; !v.reported[key] {
			v.screen.notef("%s", describeFailure(failure))
		}
	}
	v.reported = latest
}

// explain returns the reasons for a wait. It calls ask only once the wait has lasted
// explainAfter, and then at that interval, to spare the cluster.
func (v *progressView) explain(waiting bool, ask func() (explanation, error)) []string {
	now := time.Now()
	switch {
	case !waiting || v.explainAt.IsZero():
		v.reasons, v.explainAt = nil, now.Add(explainAfter)
	case now.After(v.explainAt):
		v.reasons, v.explainAt = nil, now.Add(explainAfter)
		if why, err := ask(); err == nil {
			for _, line := range why.lines() {
				v.reasons = append(v.reasons, "  "+line)
			}
		}
	}
	return v.reasons
}
