package rm

import (
	"slices"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/records"
)

const interrupted = "the cluster stopped while the application was running, and has been restarted"

func (a *application) attempts() []records.Attempt {
	return append(slices.Clone(a.earlier), a.attempt.Attempt)
}

func (c *Core) save(app *application) {
	record := store.Record{Application: app.report, Attempts: app.attempts()}
	record.Application.Used, record.Application.Containers = records.Resource{}, 0
	c.effects.Save = append(c.effects.Save, record)
	c.effects.Changed = append(c.effects.Changed, app.id())
}

// settle files away an ended application that holds nothing more.
func (c *Core) settle(app *application) {
	c.stopListening(app)
	app.containers = nil
	c.effects.Settled = append(c.effects.Settled, app.id())
	c.retain(app)
}

func (c *Core) retain(app *application) {
	c.settled = append(c.settled, app)
	for len(c.settled) > c.config.Retain {
		oldest := c.settled[0].id()
		c.settled[0], c.settled = nil, c.settled[1:]
		delete(c.apps, oldest)
		c.effects.Forget = append(c.effects.Forget, oldest)
	}
}

// recover takes over an earlier run's applications. Their processes ended with
// that run, so those that were running have failed.
func (c *Core) recover(stored []store.Record) {
	apps := make([]*application, 0, len(stored))
	for _, record := range stored {
		app := &application{report: record.Application, attempt: &attempt{}}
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
		// A clock that was set back must not repeat an id.
		c.clusterTime = max(c.clusterTime, app.id().ClusterTime+1)
		c.apps[app.id()] = app
		apps = append(apps, app)
	}
	slices.SortStableFunc(apps, func(a, b *application) int { return a.report.Finished.Compare(b.report.Finished) })
	for _, app := range apps {
		c.retain(app)
	}
}
