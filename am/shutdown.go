package am

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// maxShutdownDiagnostics is as much as a spec's master takes.
const maxShutdownDiagnostics = 16 << 10

// RequestShutdown asks the master of an application from Submit to finish with a result, as `bobbin
// shutdown` does. It returns once the request is stored, where this attempt or a later one finds it
// within a heartbeat. The first request stands, and one for an application that has ended does
// nothing. The client's Wait says how the application ends.
//
// It waits for the master to register. If that has no ShutdownRequested callback, it fails with
// errors.ErrUnsupported.
func RequestShutdown(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, result records.FinishRequest) error {
	if err := checkFinalStatus(result.Status); err != nil {
		return err
	}
	if len(result.Diagnostics) > maxShutdownDiagnostics {
		return fmt.Errorf("%w: the diagnostics may have %d bytes", records.ErrTooLarge, maxShutdownDiagnostics)
	}
	area, err := staging.Open(ctx, site.Config(rm.Options()), rm)
	if err != nil {
		return err
	}
	defer area.Close()
	folder := area.Folder(id)
	report, err := rm.Application(ctx, id)
	for ; err == nil && report.FinalStatus == records.Undefined; report, err = rm.AwaitChange(ctx, report) {
		// A master makes its offer before it registers, so the report has to be the older of the two.
		offered, err := folder.OffersShutdown(ctx)
		if offered {
			if err = folder.RequestShutdown(ctx, result); errors.Is(err, fs.ErrNotExist) {
				return nil // The master has finished, and removed the folder.
			}
		}
		if offered || err != nil {
			return err
		}
		if report.State == records.ApplicationRunning {
			return takesNoShutdown(ctx, rm, id)
		}
	}
	return err
}

// takesNoShutdown looks at the report again, since the offer also goes when the master finishes.
func takesNoShutdown(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) error {
	report, err := rm.Application(ctx, id)
	if err != nil || report.FinalStatus != records.Undefined {
		return err
	}
	return records.Refusal(errors.ErrUnsupported, "the master of %s has no ShutdownRequested callback, so the application can only be killed", id)
}

// watchForShutdown looks for the owner's request once a heartbeat, until it finds one.
func (m *Master) watchForShutdown(ctx context.Context) {
	policy := retry.Policy{First: m.options.Heartbeat, Longest: listRetry, Notify: func(err error) {
		m.log.Warn("cannot look for a request to shut down", "error", err)
	}}
	var result *records.FinishRequest
	look := func() (err error) {
		result, err = m.hooks.folder.RequestedShutdown(ctx)
		return err
	}
	for policy.Do(ctx, look) == nil && result == nil {
		if clock.Sleep(ctx, m.options.Heartbeat) != nil {
			return
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if result != nil && m.ledger.closed == nil {
		m.ledger.notify.ShutdownRequested(*result)
	}
}

func (m *Master) takesShutdown() bool {
	return m.hooks.folder != nil && m.options.Callbacks.ShutdownRequested != nil
}
