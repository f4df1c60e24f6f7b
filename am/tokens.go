package am

import (
	"context"
	"errors"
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
	stop    func() error
}

// file returns nil if there is nothing to put in it.
func (w workerTokens) file() []byte {
	if credentials := w.current(); len(credentials.Tokens)+len(credentials.Secrets) > 0 {
		return credentials.Marshal()
	}
	return nil
}

// keepTokens starts from the master's own token file. If that has a keytab, it keeps the tokens
// fresh until stop is called. Otherwise every container gets the first ones.
func keepTokens(ctx context.Context, cfg site.Config, manifest *staging.Manifest, attempt records.AttemptID, own tokens.Credentials) (workerTokens, error) {
	keys, err := login.KeysIn(own)
	if keys == nil {
		return workerTokens{current: own.ForWorkers, stop: func() error { return nil }}, err
	}
	folder, err := manifest.OpenFolder()
	if err != nil {
		return workerTokens{}, err
	}
	keeper := renewal.NewKeeper(renewal.Config{
		First: own.ForWorkers(), Filesystems: manifest.TokenFilesystems, Issuer: renewal.HDFS(cfg.Login()),
		Store: folder, StorageKey: keys.StorageKey, LaterAttempt: attempt.Number > 1, Logger: cfg.Logger,
	})
	if err := keeper.Prepare(ctx); err != nil {
		return workerTokens{}, errors.Join(fmt.Errorf("the application's first tokens have ended, and its keytab gave no new ones: %w", err), folder.Close())
	}
	var running sync.WaitGroup
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	running.Go(func() { keeper.Run(life) })
	return workerTokens{current: keeper.Current, stop: func() error {
		end()
		running.Wait()
		return folder.Close()
	}}, nil
}
