package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	// trialTime is how long the trial may take, which on a busy cluster is mostly the wait for room.
	trialTime   = 3 * time.Minute
	trialOutput = "bobbin doctor was here"
)

// trialRun runs one container as any job would, and reads its output.
func (e *examination) trialRun(ctx context.Context) finding {
	options := e.rm.Options()
	options.RetryFor, options.RetryOutageFor = site.DefaultRetryFor, site.DefaultRetryFor
	rm, err := rmclient.New(options)
	if err != nil {
		return failure(err, "")
	}
	defer rm.Close()
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	began := time.Now()
	id, err := master.Submit(ctx, rm, e.trialSpec(), e.Binary)
	if err != nil {
		return found(Failed, "it could not be submitted: %v", err)
	}
	report, err := rm.Wait(ctx, id)
	if report.State != records.ApplicationFinished {
		defer discard(ctx, rm, id)
	}
	switch {
	case err != nil:
		return unfinished(ctx, rm, id, err)
	case report.FinalStatus != records.Succeeded:
		// Later lines of YARN's diagnostics quote the container's stderr.
		summary, _, _ := strings.Cut(report.Diagnostics, "\n")
		return found(Failed, "%s failed: %s; see `bobbin status %s`", id, summary, id)
	}
	took := time.Since(began).Round(100 * time.Millisecond)
	if err := readTrialOutput(ctx, rm, id); err != nil {
		return found(Warning, "%s ran a container in %s, but its output cannot be read: %v", id, took, err)
	}
	return found(Passed, "%s ran a container in %s, and its output was read", id, took)
}

func (e *examination) trialSpec() *spec.Spec {
	service := spec.NewService()
	service.Resources.Memory, service.Command = 128, []string{"echo", trialOutput}
	s := spec.New()
	s.Name, s.Queue, s.MaxAttempts, s.Services["trial"] = "bobbin-doctor", e.Queue, 1, service
	return s
}

// unfinished kills a trial that was interrupted or has run out of time, and says what it waited for.
func unfinished(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, cause error) finding {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTime)
	defer cancel()
	explanation, _ := rm.Explain(ctx, id) // The verdict stands without it.
	reasons := explanation.Reasons
	for _, request := range explanation.Requests {
		reasons = append(reasons, request.Reasons...)
	}
	why := cause.Error()
	if errors.Is(cause, context.DeadlineExceeded) {
		why = "it took over " + trialTime.String()
	}
	if err := rm.Kill(ctx, id, "bobbin doctor: "+why); err != nil {
		return found(Failed, "%s did not end (%s), and could not be killed: %v", id, why, err)
	}
	return found(Failed, "%s was killed, since %s. %s", id, why, strings.Join(reasons, " "))
}

// discard removes the staging folder of a trial whose master had no chance to.
func discard(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTime)
	defer cancel()
	staging.Discard(ctx, rm, id)
}

func readTrialOutput(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) error {
	nodes := nmclient.New(rm, nmclient.Options{})
	defer nodes.Close()
	source := logs.Open(logs.Cluster{Site: site.Config(rm.Options()), RM: rm, NM: nodes}, id)
	defer source.Close()
	containers, err := source.Containers(ctx)
	if err != nil {
		return err
	}
	var output strings.Builder
	for _, container := range slices.DeleteFunc(containers, func(c logs.Container) bool { return c.Master }) {
		if err := source.Copy(ctx, &output, container, "stdout", 0); err != nil {
			return err
		}
	}
	if !strings.Contains(output.String(), trialOutput) {
		return errors.New("its stdout lacks the line that it printed")
	}
	return nil
}
