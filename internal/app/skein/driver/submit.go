package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func (d *Driver) submit(ctx context.Context, submitted *skeinpb.Spec) (*skeinpb.ApplicationID, error) {
	d.restore(submitted)
	s, err := skein.SpecFrom(submitted, d.Identity)
	if err != nil {
		return nil, fmt.Errorf("the application was not submitted: %w", err)
	}
	if err := d.checkDevices(ctx, s); err != nil {
		return nil, err
	}
	var id records.ApplicationID
	err = d.actingFor(ctx, s.User, func(rm *rmclient.Client) (err error) {
		if id, err = master.Submit(ctx, rm, s, d.Program); err != nil {
			return err
		}
		return awaitQueue(ctx, rm, id)
	})
	if err != nil {
		return nil, fmt.Errorf("the application was not submitted: %w", err)
	}
	d.RM.Options().Logger.Info("submitted", "application", id, "name", s.Name)
	return &skeinpb.ApplicationID{Id: id.String()}, nil
}

// awaitQueue fails if the scheduler refuses the application. YARN takes a submission to an unknown or
// full queue, and only then fails it.
func awaitQueue(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) error {
	onItsWay := []records.ApplicationState{records.ApplicationNew, records.ApplicationNewSaving, records.ApplicationSubmitted}
	report, err := rm.Application(ctx, id)
	for err == nil && slices.Contains(onItsWay, report.State) {
		report, err = rm.AwaitChange(ctx, report)
	}
	if err == nil && report.State == records.ApplicationFailed && report.Attempt.IsZero() {
		staging.Discard(ctx, rm, id)
		return errors.New(report.Diagnostics)
	}
	return nil // Even if it cannot be asked about, it may be running, so the caller needs its id.
}

// checkDevices refuses GPUs and FPGAs on a cluster that knows of none, as Skein does before it submits.
func (d *Driver) checkDevices(ctx context.Context, s *spec.Spec) error {
	wanted := s.Master.Resources.Resource()
	for _, service := range s.Services {
		wanted = wanted.Add(service.Resources.Resource())
	}
	if len(wanted.Named) == 0 {
		return nil
	}
	_, largest, err := d.RM.NewApplication(ctx)
	if err != nil || largest.IsZero() { // It is zero while no node has joined.
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.Named)) {
		if _, known := largest.Named[name]; !known {
			return invalidf("the resource %q is not defined on this cluster", name)
		}
	}
	return nil
}

func (d *Driver) restore(submitted *skeinpb.Spec) {
	if d.Restore == nil {
		return
	}
	restore := func(script *string, env map[string]string) {
		*script = d.Restore.Replace(*script)
		for name, value := range env {
			env[name] = d.Restore.Replace(value)
		}
	}
	if submitted.Master != nil {
		restore(&submitted.Master.Script, submitted.Master.Env)
	}
	for _, service := range submitted.Services {
		restore(&service.Script, service.Env)
	}
}
