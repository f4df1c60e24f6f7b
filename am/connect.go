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
	"github.com/bobbin/bobbin/internal/staging/inprocess"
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
	if inTest, found := inprocess.From(ctx); found {
		return connectInTest(ctx, inTest, options)
	}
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
	return connect(ctx, rmclient.Options(manifest.Site()), attempt, records.Token{
		Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: token.Service,
	}, credentials, options, hooks{logFolder: containerlist.LogFolder(), shipped: manifest})
}

// connect fills in the hooks that every managed master has.
func connect(ctx context.Context, cluster rmclient.Options, attempt records.AttemptID, token records.Token, credentials tokens.Credentials, options Options, hooks hooks) (*Master, error) {
	cluster.Logger = options.Logger
	rm, err := rmclient.New(cluster)
	if err != nil {
		return nil, err
	}
	folder, err := hooks.shipped.OpenFolder()
	if err != nil {
		return nil, errors.Join(err, rm.Close())
	}
	forWorkers, err := keepTokens(ctx, site.Config(rm.Options()), hooks.shipped, folder, attempt, credentials)
	if err != nil {
		return nil, errors.Join(err, folder.Close(), rm.Close())
	}
	hooks.folder, hooks.credentials = folder, forWorkers.file
	if key := folder.KeyOf(hooks.shipped); key != nil {
		hooks.succeeding = func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, tidyTime)
			defer cancel()
			if err := key.NoteSuccess(ctx, attempt.Application, time.Now()); err != nil {
				rm.Options().Logger.Warn("could not note the success under the application's key, which may hold only while the cluster remembers it", "error", err)
			}
		}
	}
	hooks.finished = func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, tidyTime)
		defer cancel()
		if err := folder.Delete(ctx); err != nil {
			rm.Options().Logger.Warn("could not remove the staging folder; a later submit will", "error", err)
		}
	}
	hooks.closed = func() error {
		forWorkers.stop()
		return errors.Join(folder.Close(), rm.Close())
	}
	master, err := start(ctx, rm, attempt, token, options, hooks)
	if err != nil {
		return nil, errors.Join(err, hooks.closed())
	}
	return master, nil
}

// connectInTest returns a master that dies with its container, as a process would.
func connectInTest(ctx context.Context, inTest inprocess.Master, options Options) (*Master, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(inTest.Life, cancel)()
	master, err := connect(ctx, inTest.Cluster, inTest.Attempt, inTest.Token, tokens.Credentials{}, options, hooks{shipped: inTest.Manifest, life: inTest.Life})
	if err == nil {
		inTest.Connected(func() {
			<-inTest.Life.Done()
			master.fail(ErrShutdown)
			_ = master.Close() // Nobody hears from a dead master.
		})
	}
	return master, err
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
