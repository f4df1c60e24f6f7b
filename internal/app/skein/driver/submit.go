package driver

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func (d *Driver) submit(ctx context.Context, submitted *skeinpb.Spec) (*skeinpb.ApplicationID, error) {
	d.restore(submitted)
	s, err := skein.SpecFrom(submitted, d.Identity)
	if err != nil {
		return nil, fmt.Errorf("the application was not submitted: %w", err)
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
