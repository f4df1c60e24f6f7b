package once

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

var errTakenOver = errors.New("another client took over while this one was silent")

// A Claim is this client's turn to submit. It reaches am.Submit through the context, because it is no
// part of that package's public API.
type Claim struct {
	staging.KeyClaim
	client *client
	doubt  string // as in the finding that freed the key
}

func newClaim(c *client) *Claim {
	host, _ := os.Hostname() // It is only for a message.
	return &Claim{client: c, KeyClaim: staging.KeyClaim{
		ID: rand.Text(), Client: fmt.Sprintf("process %d on %s", os.Getpid(), host), Made: time.Now().UTC(), Cluster: c.cluster,
	}}
}

type contextKey struct{}

// ClaimIn returns the claim under which a submit runs, or nil if it has no key.
func ClaimIn(ctx context.Context) *Claim {
	claim, _ := ctx.Value(contextKey{}).(*Claim)
	return claim
}

// KeyName returns the name of the key's folder, for the application's manifest. It is empty for a nil claim.
func (c *Claim) KeyName() string {
	if c == nil {
		return ""
	}
	return c.client.name
}

// Commit records a submission, which may be sent only if this succeeds. It may be called again after the
// resource manager has refused one. It does nothing for a nil claim.
func (c *Claim) Commit(ctx context.Context, submission records.Submission) error {
	if c == nil {
		return nil
	}
	c.Application, c.Name, c.Type, c.Tags = submission.ID, submission.Name, submission.Type, submission.Tags
	return c.save(ctx)
}

func (c *Claim) indexIn(record staging.KeyRecord) int {
	return slices.IndexFunc(record.Claims, func(other staging.KeyClaim) bool { return other.ID == c.ID })
}

// save brings the key's record up to date with the claim, unless that has been taken over.
func (c *Claim) save(ctx context.Context) error {
	for {
		record, err := c.client.folder.Read(ctx)
		if err != nil {
			return c.client.explain(err)
		}
		i := c.indexIn(record)
		if i < 0 {
			return errTakenOver
		}
		saved := &record.Claims[i]
		if saved.Application == c.Application && saved.Accepted == c.Accepted && saved.Abandoned == c.Abandoned {
			return nil
		}
		*saved = c.KeyClaim
		if err := c.client.folder.Propose(ctx, record); err != nil {
			return c.client.explain(err)
		}
	}
}

// submit uses the claim. It fails with errTakenOver if another client's application has the key instead.
func (c *Claim) submit(ctx context.Context) (records.ApplicationID, error) {
	if c.doubt != "" {
		c.client.Note(c.doubt)
	}
	defer c.keepTouching(ctx)()
	id, err := c.client.Submit(context.WithValue(ctx, contextKey{}, c))
	if err != nil {
		return id, c.abandon(ctx, err)
	}
	// A resource manager answers a repeated id with success, so the report must say whose submission it took.
	// The application may be running by now, so the caller must learn its id even if ctx has ended.
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	app, err := c.client.rm.Application(tidying, id)
	if err != nil && ctx.Err() == nil {
		app, err = c.client.rm.Application(ctx, id)
	}
	if app.Type == placeholderType {
		return id, errTakenOver
	} else if err != nil {
		return id, fmt.Errorf("%s may have started: %w", id, err)
	}
	// Without this record, the next client asks the resource manager and comes to the same answer.
	c.Accepted = true
	if err := c.save(tidying); errors.Is(err, errTakenOver) && !app.State.Ended() {
		// This client stalled for so long that the resource manager has forgotten the placeholder.
		if err := c.client.rm.Kill(tidying, id, "another application has its key"); err != nil {
			return id, fmt.Errorf("%s has lost its key to another application, and could not be killed: %w", id, err)
		}
		return id, errTakenOver
	}
	return id, nil
}

// abandon spares other clients the wait for a submit that has failed, and returns the error to report.
func (c *Claim) abandon(ctx context.Context, failure error) error {
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	if !c.Application.IsZero() {
		app, err := c.client.rm.Application(tidying, c.Application)
		if app.Type == placeholderType && ctx.Err() == nil {
			return errTakenOver
		}
		if errors.Is(err, records.ErrNotFound) && (errors.Is(failure, records.ErrInvalid) || errors.Is(failure, records.ErrDenied)) {
			c.Application = records.ApplicationID{} // It was refused, so it needs no placeholder.
		}
	}
	c.Abandoned = true
	if err := c.save(tidying); errors.Is(err, errTakenOver) && ctx.Err() == nil {
		return err
	}
	return failure
}

// keepTouching shows others that this client is alive, until the returned func is called.
func (c *Claim) keepTouching(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var toucher sync.WaitGroup
	toucher.Go(func() {
		for clock.Sleep(ctx, touchInterval) == nil {
			_ = c.client.folder.Touch(ctx) // If it goes on failing, another client may take over, which is safe.
		}
	})
	return func() {
		cancel()
		toucher.Wait()
	}
}
