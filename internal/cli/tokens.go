package cli

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// tokenNote is what submit and status say of an application's tokens on a secure cluster.
type tokenNote struct {
	staging.TokenLife
	Advice string `json:"advice"`
}

func noteOfTokens(manifest *staging.Manifest) *tokenNote {
	if manifest.Tokens == nil {
		return nil
	}
	return &tokenNote{*manifest.Tokens, manifest.Tokens.Advice(time.Now())}
}

// readTokenNote returns nil if the application has no tokens, or no folder in the user's staging area.
func readTokenNote(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) *tokenNote {
	cfg := site.Config(rm.Options())
	if !conf.Conf(cfg.HadoopConf).Kerberos() {
		return nil
	}
	ctx, cancel := withTimeout(ctx, optionalCallTimeout)
	defer cancel()
	var manifest *staging.Manifest
	area, err := staging.Open(ctx, cfg, rm)
	if err == nil {
		defer area.Close()
		manifest, err = area.Folder(id).Manifest(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		cfg.Logger.Warn("cannot tell when the application's tokens end", "error", err)
		return nil
	}
	return noteOfTokens(manifest)
}
