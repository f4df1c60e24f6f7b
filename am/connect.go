package am

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// ErrNotSubmitted means that this process was not started by Submit. A program that submits itself
// can call Connect first, and Submit on this error.
var ErrNotSubmitted = staging.ErrNotShipped

// tidyTime bounds the removal of the staging folder. If that fails, the user's next Submit does it.
const tidyTime = 10 * time.Second

// Connect registers the master that Submit started, finding the cluster from what was shipped with
// it. When Finish has recorded a result, the application's staging folder is removed.
//
// On a secure cluster, a master that was submitted with a keytab replaces its containers' tokens
// before they end, until it is closed. It tells Options.Logger of any trouble with that.
func Connect(ctx context.Context, options Options) (*Master, error) {
	manifest, err := staging.Current()
	if err != nil {
		return nil, fmt.Errorf("%w; start a master with am.Submit or `bobbin run --master`, or use am.Unmanaged", err)
	}
	attempt, credentials, err := identify()
	if err != nil {
		return nil, err
	}
	token, found := credentials.Find(tokens.KindMaster)
	if !found {
		return nil, fmt.Errorf("%w: this container of %s has no master's token, so it is not the master", records.ErrDenied, manifest.Application)
	}
	cfg := manifest.Site()
	cfg.Logger = options.Logger
	rm, err := rmclient.New(rmclient.Options(cfg))
	if err != nil {
		return nil, err
	}
	forWorkers, err := keepTokens(ctx, site.Config(rm.Options()), manifest, attempt, credentials)
	if err != nil {
		return nil, errors.Join(err, rm.Close())
	}
	closeAll := func() error { return errors.Join(forWorkers.stop(), rm.Close()) }
	master, err := start(ctx, rm, attempt, records.Token{
		Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: token.Service,
	}, options, hooks{
		logFolder:   containerlist.LogFolder(),
		credentials: forWorkers.file,
		shipped:     manifest,
		finished: func(ctx context.Context) {
			if err := removeFolder(ctx, manifest); err != nil {
				rm.Options().Logger.Warn("could not remove the staging folder; a later submit will", "error", err)
			}
		},
		closed: closeAll,
	})
	if err != nil {
		return nil, errors.Join(err, closeAll())
	}
	return master, nil
}

// identify reads the attempt's id and tokens, which the node manager puts in a master's
// environment.
func identify() (records.AttemptID, tokens.Credentials, error) {
	container, err := records.ParseContainerID(os.Getenv("CONTAINER_ID"))
	if err != nil {
		return records.AttemptID{}, tokens.Credentials{}, fmt.Errorf("CONTAINER_ID: %w", err)
	}
	credentials, err := tokens.FromEnvironment()
	return container.Attempt, credentials, err
}

func removeFolder(ctx context.Context, manifest *staging.Manifest) error {
	folder, err := manifest.OpenFolder()
	if err != nil {
		return err
	}
	defer folder.Close()
	ctx, cancel := context.WithTimeout(ctx, tidyTime)
	defer cancel()
	return folder.Delete(ctx)
}
