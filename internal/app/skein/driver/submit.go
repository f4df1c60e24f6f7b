package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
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
		id, err = master.Submit(ctx, rm, s, d.Program)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the application was not submitted: %w", err)
	}
	d.RM.Options().Logger.Info("submitted", "application", id, "name", s.Name)
	return &skeinpb.ApplicationID{Id: id.String()}, nil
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
