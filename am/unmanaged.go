package am

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Unmanaged submits an application whose master is the calling process. Its Files, and its Program
// if one is named, are shipped for the containers. The fields that describe a master's container
// and its attempts are not used. Close the master before the client.
func Unmanaged(ctx context.Context, rm *rmclient.Client, app Application, options Options) (*Master, error) {
	if err := errors.Join(app.shipment().Check(), app.checkTimes()); err != nil {
		return nil, err
	}
	id, _, err := rm.NewApplication(ctx)
	if err != nil {
		return nil, err
	}
	hooks, credentials, err := app.stageUnmanaged(ctx, rm, id)
	if err != nil {
		return nil, err
	}
	m, err := startUnmanaged(ctx, rm, records.Submission{
		ID: id, Name: app.Name, Type: cmp.Or(app.Type, defaultApplicationType), Queue: app.Queue, Tags: app.Tags, Label: app.Label, Priority: app.Priority,
		View: app.View, Modify: app.Modify, Unmanaged: true, Launch: records.Launch{Credentials: credentials},
		LifetimeSeconds: inWhole(app.Lifetime, time.Second), RolledLogs: app.rolledLogs(),
	}, options, hooks)
	if err != nil && hooks.closed != nil {
		err = errors.Join(err, hooks.closed())
	}
	return m, err
}

// stageUnmanaged ships an unmanaged application's files, and returns its hooks and its token file.
// It touches no filesystem unless there are files to ship or tokens to fetch.
func (app Application) stageUnmanaged(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) (hooks, []byte, error) {
	cfg := site.Config(rm.Options())
	if len(app.Files) == 0 && app.Program == "" && !conf.Conf(cfg.HadoopConf).Kerberos() {
		return hooks{unmanaged: true}, nil, nil
	}
	area, err := staging.Open(ctx, cfg, rm)
	if err != nil {
		return hooks{}, nil, err
	}
	defer sweepMeanwhile(ctx, area, cfg.Logger)()
	tidy := func() error {
		area.Discard(ctx, id)
		return area.Close()
	}
	manifest, err := area.Stage(ctx, id, app.shipment())
	if err != nil {
		return hooks{}, nil, errors.Join(err, area.Close())
	}
	credentials, err := area.Credentials(ctx, manifest, app.FileSystems)
	if err != nil {
		return hooks{}, nil, errors.Join(err, tidy())
	}
	return hooks{unmanaged: true, shipped: manifest, credentials: func() []byte { return credentials }, closed: tidy}, credentials, nil
}

func startUnmanaged(ctx context.Context, rm *rmclient.Client, submission records.Submission, options Options, hooks hooks) (*Master, error) {
	if err := submitOrWithdraw(ctx, rm, submission); err != nil {
		return nil, fmt.Errorf("submit %s: %w", submission.ID, err)
	}
	var m *Master
	attempt, token, err := rm.MasterToken(ctx, submission.ID)
	if err == nil {
		m, err = start(ctx, rm, attempt, token, options, hooks)
	}
	if err != nil {
		// Without the kill, the application would wait for a master until the resource manager
		// expired it.
		return nil, errors.Join(err, withdraw(ctx, rm, submission.ID, "its master could not register"))
	}
	return m, nil
}
