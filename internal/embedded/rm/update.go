package rm

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// The methods in this file change an application that has been submitted. Each is safe to repeat.

// Move puts an application in another pool, with its containers and requests.
func (c *Core) Move(id records.ApplicationID, queue string) error {
	app, err := c.application(id)
	pool := scheduler.PoolName(queue)
	switch {
	case err != nil:
		return err
	case app.ended():
		return records.Refusal(records.ErrInvalid, "%s cannot be moved, because it is %s", id, app.report.State)
	case pool == app.report.Queue:
		return nil
	}
	if master, maximum := app.submission.Resource, c.maximum(pool); !app.report.Unmanaged && !master.FitsIn(maximum) {
		return records.Refusal(records.ErrInvalid, "%s cannot be moved: its master needs %s, and pool %s grants at most %s", id, master, pool, maximum)
	}
	if err := c.scheduler.MoveApp(id, pool); err != nil {
		return records.Refusal(records.ErrInvalid, "%s cannot be moved: %v", id, err)
	}
	c.hideChanges(app)
	app.report.Queue, c.mustSchedule = pool, true
	c.notify(app) // Its maximum may have changed.
	c.save(app)
	return nil
}

// SetPriority changes an application's rank within its pool, where the highest is served first. As
// on YARN, it does nothing to one that has ended.
func (c *Core) SetPriority(id records.ApplicationID, priority int32) error {
	app, err := c.application(id)
	if err != nil || app.ended() {
		return err
	}
	if err := c.checkFeature(Priorities); err != nil {
		return err
	}
	c.hideChanges(app)
	c.scheduler.SetPriority(id, priority)
	app.priority, app.report.Priority, c.mustSchedule = priority, priority, true
	c.save(app)
	return nil
}

// SetExpiry sets when an application is killed if it has not ended. As on YARN, it does nothing to
// one that has.
func (c *Core) SetExpiry(id records.ApplicationID, expiry time.Time) error {
	app, err := c.application(id)
	if err != nil || app.ended() {
		return err
	}
	if !expiry.After(c.now) {
		return records.Refusal(records.ErrInvalid, "the expiry time %s has passed: it is now %s", expiry.UTC().Format(time.RFC3339), c.now.UTC().Format(time.RFC3339))
	}
	c.hideChanges(app)
	c.scheduleExpiry(app, expiry)
	c.save(app)
	return nil
}

func (c *Core) scheduleExpiry(app *application, expiry time.Time) {
	c.cancelExpiry(app)
	app.expiry = expiry.UTC()
	at, _ := slices.BinarySearchFunc(c.expiring, expiry, func(other *application, t time.Time) int { return other.expiry.Compare(t) })
	c.expiring = slices.Insert(c.expiring, at, app)
}

func (c *Core) cancelExpiry(app *application) {
	if !app.expiry.IsZero() {
		c.expiring = slices.DeleteFunc(c.expiring, func(other *application) bool { return other == app })
	}
}

func (c *Core) applicationDeadline() time.Time {
	if len(c.expiring) > 0 {
		return c.expiring[0].expiry
	}
	return time.Time{}
}

func (c *Core) expireApplication(app *application) {
	c.abort(app, records.ApplicationKilled, records.Killed, lifetimeEnded+" at "+app.expiry.Format(time.RFC3339))
}
