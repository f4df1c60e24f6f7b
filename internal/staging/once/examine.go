package once

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// placeholderType is that of an application which only uses up an id. It has no master, and runs nothing.
const placeholderType = "BOBBIN-PLACEHOLDER"

// A finding is what another client's claim means for this one. The zero value means to look again.
type finding struct {
	// result is set if the claim's application is the one to use.
	result Result
	// free means that the claim has no such application, and can never have one.
	free bool
	// doubt is what the user must be told if the key is then claimed.
	doubt string
}

func (c *client) examine(ctx context.Context, claim staging.KeyClaim) (finding, error) {
	if claim.Application.IsZero() {
		gone, err := c.hasGone(ctx, claim)
		return finding{free: gone}, err
	}
	app, err := c.rm.Application(ctx, claim.Application)
	switch {
	case errors.Is(err, records.ErrNotFound):
		return c.examineUnknown(ctx, claim)
	case err != nil:
		return finding{}, err
	case app.Type == placeholderType:
		return finding{free: true}, c.rm.Kill(ctx, app.ID, "it only stood in for a submit that was cut short")
	case app.State == records.ApplicationNew || app.State == records.ApplicationNewSaving:
		return finding{}, nil // The resource manager could still lose it.
	}
	use := finding{result: Result{ID: app.ID, Earlier: &app}}
	switch {
	case !app.State.Ended():
		return use, nil
	case app.State == records.ApplicationFinished && app.FinalStatus == records.Succeeded:
		// The master has noted this already, unless it could not write or was built on an older library.
		return use, c.folder.NoteSuccess(ctx, app.ID, app.Finished)
	case claim.ID != c.awaited:
		return finding{free: true}, nil
	case claim.Accepted:
		return use, nil // Clients that raced share one application, however soon it fails.
	}
	gone, err := c.hasGone(ctx, claim)
	return finding{free: gone}, err
}

// examineUnknown handles an application that the resource manager has forgotten, or has yet to be sent.
func (c *client) examineUnknown(ctx context.Context, claim staging.KeyClaim) (finding, error) {
	id := claim.Application
	finished, succeeded, err := c.folder.Success(ctx, id)
	forgotten := finding{free: true, doubt: fmt.Sprintf(
		"The cluster no longer knows %s, which had this key. It left no record of success, so another is started.", id)}
	switch {
	case err != nil:
		return finding{}, err
	case succeeded:
		return finding{result: Result{ID: id, Forgotten: true, Earlier: &records.ApplicationReport{
			ID: id, Name: claim.Name, Type: claim.Type, Tags: claim.Tags, State: records.ApplicationFinished, FinalStatus: records.Succeeded,
			Progress: 1, Started: claim.Made, Finished: finished,
		}}}, nil
	case claim.Accepted:
		return forgotten, nil
	}
	if gone, err := c.hasGone(ctx, claim); !gone {
		return finding{}, err
	}
	// The submission may still be on its way. Whichever of the two arrives second is ignored or refused.
	refusal := c.rm.Submit(ctx, records.Submission{
		ID: id, Name: "placeholder for an interrupted submit", Type: placeholderType, Queue: c.Queue, Unmanaged: true, LifetimeSeconds: 1,
	})
	if refusal == nil {
		return finding{}, nil
	}
	if _, err := c.rm.Application(ctx, id); !errors.Is(err, records.ErrNotFound) {
		return finding{}, err
	}
	// A resource manager may refuse every id from before its restart, and then it refuses the other client too.
	if current, err := c.issuedHere(ctx, id); err == nil && !current && errors.Is(refusal, records.ErrInvalid) {
		return forgotten, nil
	}
	return finding{}, fmt.Errorf("making sure that %s, whose submit was cut short, cannot start: %w", id, refusal)
}

// hasGone reports whether a claim's client has given up, or has been silent for too long. It compares
// no two machines' clocks.
func (c *client) hasGone(ctx context.Context, claim staging.KeyClaim) (bool, error) {
	if claim.Abandoned {
		return true, nil
	}
	touched, err := c.folder.Touched(ctx)
	if err != nil {
		return false, err
	}
	if claim.ID != c.awaited || !touched.Equal(c.touched) {
		c.awaited, c.touched, c.heard = claim.ID, touched, time.Now()
	}
	if !c.saidWaiting {
		c.saidWaiting = true
		c.Note(fmt.Sprintf("Waiting for %s, which began to submit with this key at %s.", claim.Client, claim.Made.Local().Format(time.DateTime)))
	}
	return time.Since(c.heard) >= silenceLimit, nil
}
