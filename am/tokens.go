package am

import (
	"context"
	"fmt"
	"sync"

	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/renewal"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// workerTokens supplies the token file of each container that a master launches.
type workerTokens struct {
	current func() tokens.Credentials
	stop    func()
}

// file returns nil if there is nothing to put in it.
func (w workerTokens) file() []byte {
	if credentials := w.current(); len(credentials.Tokens)+len(credentials.Secrets) > 0 {
		return credentials.Marshal()
	}
	return nil
}

// ContainerTokens returns the token file that a container launched now would get, or nil if it would
// get none. A master with a keytab can pass it to containers that have outlived their own.
func (m *Master) ContainerTokens() []byte {
	if m.hooks.credentials == nil {
		return nil
	}
	return m.hooks.credentials()
}

// keepTokens starts from the master's own token file. If that has a keytab, it keeps the tokens
// fresh until stop is called. Otherwise every container gets the first ones.
func keepTokens(ctx context.Context, cfg site.Config, manifest *staging.Manifest, folder *staging.Folder, attempt records.AttemptID, own tokens.Credentials) (workerTokens, error) {
	keys, err := login.KeysIn(own)
	if keys == nil {
		return workerTokens{current: own.ForWorkers, stop: func() {}}, err
	}
	keeper := renewal.NewKeeper(renewal.Config{
		First: own.ForWorkers(), Filesystems: manifest.TokenFilesystems, Issuer: renewal.HDFS(cfg.Login()),
		Store: folder, StorageKey: keys.StorageKey, LaterAttempt: attempt.Number > 1, Logger: cfg.Logger,
	})
	if err := keeper.Prepare(ctx); err != nil {
		return workerTokens{}, fmt.Errorf("the application's first tokens have ended, and its keytab gave no new ones: %w", err)
	}
	var running sync.WaitGroup
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	running.Go(func() { keeper.Run(life) })
	return workerTokens{current: keeper.Current, stop: func() {
		end()
		running.Wait()
	}}, nil
}
