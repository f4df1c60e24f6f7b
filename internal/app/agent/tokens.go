package agent

import (
	"context"
	"os"
	"time"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/staging"
)

// keepTokensFresh fetches the master's newest tokens again and again, if it replaces them. A container
// finds a new attempt through the staging folder, so one that outlived its own tokens would be cut off.
func keepTokensFresh(ctx context.Context) {
	manifest, err := staging.Current()
	if err != nil || manifest.Tokens == nil || !manifest.Tokens.MasterReplaces {
		return
	}
	// The master replaces its tokens when half of their life is left, so this leaves room for many tries.
	const share, longest = 8, time.Hour
	for end := manifest.Tokens.End; clock.Sleep(ctx, min(max(time.Until(end)/share, time.Second), longest)) == nil; {
		if fresh, err := fetchTokens(ctx); err == nil { // Whoever calls the master next tells of an outage.
			end = fresh
		}
	}
}

func fetchTokens(ctx context.Context) (end time.Time, err error) {
	master, err := client.Current()
	if err != nil {
		return end, err
	}
	defer master.Close()
	file, err := master.Tokens(ctx, os.Getenv("CONTAINER_ID"))
	if err != nil {
		return end, err
	}
	return staging.SaveFreshTokens(file)
}
