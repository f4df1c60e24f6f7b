package rm

import (
	"slices"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

const interrupted = "the cluster stopped while the application was running, and has been restarted"

func (a *application) attempts() []records.Attempt {
	return append(slices.Clone(a.earlier), a.attempt.Attempt)
}

func (a *application) record() store.Record {
	return store.Record{Application: a.report, Attempts: a.attempts(), Priority: a.priority, Expiry: a.expiry}
}

// hideChanges comes before a change that is saved. A crash would undo that change until it is
// stored, so callers go on seeing the application as it is now.
func (c *Core) hideChanges(app *application) { c.hideBehind(app, app.record()) }

func (c *Core) hideBehind(app *application, shown store.Record) {
	if c.config.AwaitStore && app.shown == nil {
		app.shown, c.unstored = &shown, append(c.unstored, app)
	}
}

// unannounced reports whether the application's submission has yet to be stored.
func (a *application) unannounced() bool { return a.shown != nil && a.shown.Application.ID.IsZero() }

func notStored(id records.ApplicationID) error {
	return records.Refusal(records.ErrUnavailable, "the cluster has yet to store the latest change to %s", id)
}

// Stored tells the core that every record which Flush has handed over is on disk, so that callers
// may see those changes. Call Flush again afterwards.
func (c *Core) Stored() {
	for _, app := range c.unstored {
		app.shown = nil
		if app.liveness != nil {
			c.heardFrom(app) // Its master could not be heard, or even started, until now.
		}
		c.effects.Changed = append(c.effects.Changed, app.id())
		c.notify(app)
	}
	c.unstored = nil
	c.forgetOldest()
}

func (c *Core) save(app *application) {
	record := app.record()
	record.Application.Used, record.Application.Containers = records.Resource{}, 0
	c.effects.Save = append(c.effects.Save, record)
	c.effects.Changed = append(c.effects.Changed, app.id())
}

// moveToHistory is the last step for an application that has ended and holds no container.
func (c *Core) moveToHistory(app *application) {
	c.cancelMasterExpiry(app)
	app.containers = nil
	c.effects.CleanUp = append(c.effects.CleanUp, app.id())
	c.retain(app)
}

func (c *Core) retain(app *application) {
	c.history = append(c.history, app)
	c.forgetOldest()
}

// forgetOldest cuts the history down to Config.Retain, but keeps a result that nobody could see yet.
func (c *Core) forgetOldest() {
	for len(c.history) > c.config.Retain && c.history[0].shown == nil {
		oldest := c.history[0].id()
		c.history[0], c.history = nil, c.history[1:]
		delete(c.apps, oldest)
		c.effects.Forget = append(c.effects.Forget, oldest)
	}
}

// recover loads the applications that an earlier run of the cluster stored. Their processes
// ended with that run, so those that were running have failed.
func (c *Core) recover(stored []store.Record) {
	apps := make([]*application, 0, len(stored))
	for _, record := range stored {
		app := &application{report: record.Application, attempt: &attempt{}, priority: record.Priority, expiry: record.Expiry}
		app.report.Queue = scheduler.PoolName(app.report.Queue) // Earlier releases stored a queue's path as it was given.
		app.report.Priority = record.Priority                   // They also stored the priority only beside the report.
		for i, past := range record.Attempts {
			if !past.Master.ID.IsZero() {
				// The cluster may have moved to another port.
				past.Master.NodeAddress = c.config.nodeAddress(past.Master.Node)
			}
			if i < len(record.Attempts)-1 {
				app.earlier = append(app.earlier, past)
			} else {
				app.attempt.Attempt = past
			}
		}
		if report := &app.report; !app.ended() {
			report.State, report.FinalStatus, report.Diagnostics = records.ApplicationFailed, records.Failed, interrupted
			report.Finished, app.attempt.Finished, app.attempt.Diagnostics = c.now, c.now, interrupted
			c.save(app)
		}
		// Application ids contain the cluster's start time. It must be later than any stored
		// one, even if the clock was set back, or an id could be issued twice.
		c.clusterTime = max(c.clusterTime, app.id().ClusterTime+1)
		c.apps[app.id()] = app
		apps = append(apps, app)
	}
	slices.SortStableFunc(apps, func(a, b *application) int { return a.report.Finished.Compare(b.report.Finished) })
	for _, app := range apps {
		c.retain(app)
	}
}
