package rm

import (
	"cmp"
	"container/list"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/records"
)

type application struct {
	report     records.ApplicationReport
	submission records.Submission
	earlier    []records.Attempt // with an attempt window, only the last keptAttempts
	attempt    *attempt          // the current one, or the last
	failures   []time.Time       // when the attempts that count against the limit ended
	containers map[records.ContainerID]*container
	inbox      inbox
	// opportunistic holds the asks that bypass the scheduler, in order of service.
	opportunistic []opportunisticAsk
	charge        charge
	priority      int32
	expiry        time.Time // when it is killed, or zero for never
	// shown is what callers see while a later change waits to be stored, and nil otherwise. It is
	// empty if that change is the submission.
	shown *store.Record

	lastHeard time.Time
	liveness  *list.Element // its entry in Core.masters, while a master is expected to call
}

// An attempt is one run of an application's master.
type attempt struct {
	records.Attempt
	master *container // nil unless it is running
	// lastSequence is the number of the attempt's newest container.
	lastSequence int64
	registered   bool
	unregistered bool
	// last is the latest response, which is sent again if the master repeats its request.
	last       records.AllocateResponse
	generation int64 // the generation of the token that the master was last given
	// nodeTokens holds the nodes for which the master has been sent a token.
	nodeTokens map[records.NodeID]bool
	maximum    records.Resource // the largest container on offer, as the master was last told
}

func (a *application) id() records.ApplicationID { return a.report.ID }
func (a *application) ended() bool               { return a.report.State.Ended() }

// NewApplication reserves an id, and returns the largest container on offer.
func (c *Core) NewApplication() (records.ApplicationID, records.Resource) {
	c.lastSequence++
	return records.ApplicationID{ClusterTime: c.clusterTime, Sequence: c.lastSequence}, c.largest
}

// Submit accepts an application for a user, or for Config.User if that is
// empty. Repeating it changes nothing.
func (c *Core) Submit(submission records.Submission, user string) error {
	if c.apps[submission.ID] != nil {
		return nil
	}
	submission, err := c.checkSubmission(submission)
	if err != nil {
		return err
	}
	if err := c.scheduler.AddApp(submission.ID, submission.Queue); err != nil {
		return records.Refusal(records.ErrInvalid, "%s was rejected: %v", submission.ID, err)
	}
	c.scheduler.SetPriority(submission.ID, submission.Priority)
	c.scheduler.SetTags(submission.ID, submission.Tags)
	app := &application{
		submission: submission,
		priority:   submission.Priority,
		containers: map[records.ContainerID]*container{},
		report: records.ApplicationReport{
			ID: submission.ID, Name: cmp.Or(submission.Name, "N/A"), Type: cmp.Or(submission.Type, "YARN"),
			User: cmp.Or(user, c.config.User), Queue: submission.Queue, Tags: submission.Tags, Priority: submission.Priority,
			Unmanaged: submission.Unmanaged, FinalStatus: records.Undefined, Started: c.now, LogAggregation: "DISABLED",
		},
	}
	c.apps[app.id()] = app
	c.live = append(c.live, app)
	c.totals.Submitted++
	if submission.LifetimeSeconds > 0 {
		c.scheduleExpiry(app, c.now.Add(time.Duration(submission.LifetimeSeconds)*time.Second))
	}
	c.hideBehind(app, store.Record{})
	c.beginAttempt(app)
	return nil
}

func (c *Core) beginAttempt(app *application) {
	id := records.AttemptID{Application: app.id(), Number: 1}
	if app.attempt != nil {
		app.earlier, id.Number = append(app.earlier, app.attempt.Attempt), app.attempt.ID.Number+1
	}
	if app.submission.AttemptWindowMillis > 0 && len(app.earlier) > keptAttempts {
		app.earlier = slices.Delete(app.earlier, 0, 1)
	}
	app.attempt = &attempt{
		Attempt:    records.Attempt{ID: id, Started: c.now},
		generation: c.generation(),
		nodeTokens: map[records.NodeID]bool{},
	}
	report := &app.report
	report.State, report.Attempt, report.Progress = records.ApplicationAccepted, id, 0
	report.Host, report.Port, report.TrackingURL = "", 0, ""
	if app.submission.Unmanaged {
		c.heardFrom(app)
	} else {
		c.scheduler.AskMaster(app.id(), app.submission.Resource, app.submission.Label)
		c.mustSchedule = true
	}
	c.effects.Accepted = append(c.effects.Accepted, app.report)
	c.save(app)
}

func (c *Core) launchMaster(app *application, master *container) {
	c.hideChanges(app)
	c.markStarted(master)
	a := app.attempt
	a.master, a.Master, a.generation = master, master.Container, c.generation()
	launch := MasterLaunch{
		Container: master.Container, Launch: app.submission.Launch,
		User: app.report.User, Submitted: app.report.Started, Token: c.masterToken(a),
	}
	c.effects.Launch = append(c.effects.Launch, launch)
	if observe := c.config.Observer.Master; observe != nil {
		observe(launch)
	}
	c.heardFrom(app)
	c.save(app)
}

// MasterToken returns the credential with which an unmanaged master registers. That is a master
// which its user starts, so the cluster cannot hand it a token at launch.
func (c *Core) MasterToken(id records.ApplicationID) (records.AttemptID, records.Token, error) {
	app, err := c.application(id)
	switch {
	case err != nil:
	case app.shown != nil:
		err = notStored(id)
	case !app.report.Unmanaged:
		err = records.Refusal(records.ErrInvalid, "%s is managed: only the master that the cluster launches gets its token", id)
	case app.ended():
		err = app.endedError(app.attempt.ID)
	default:
		return app.attempt.ID, c.masterToken(app.attempt), nil
	}
	return records.AttemptID{}, records.Token{}, err
}

func (c *Core) application(id records.ApplicationID) (*application, error) {
	if app := c.apps[id]; app != nil {
		return app, nil
	}
	return nil, records.Refusal(records.ErrNotFound, "the cluster has no application %s", id)
}

func (a *application) endedError(id records.AttemptID) error {
	if !a.ended() {
		return records.Refusal(records.ErrAttemptEnded, "%s is not the current attempt: %s is", id, a.attempt.ID)
	}
	return records.Refusal(records.ErrAttemptEnded, "%s has ended: %s", id, cmp.Or(a.report.Diagnostics, string(a.report.State)))
}

// heardFrom restarts the time after which the application's master expires.
func (c *Core) heardFrom(app *application) {
	app.lastHeard = c.now
	if app.liveness == nil {
		app.liveness = c.masters.PushBack(app)
	} else {
		c.masters.MoveToBack(app.liveness)
	}
}

func (c *Core) cancelMasterExpiry(app *application) {
	if app.liveness != nil {
		c.masters.Remove(app.liveness)
		app.liveness = nil
	}
}

func (c *Core) expireMaster(app *application) {
	if app.shown != nil {
		c.heardFrom(app) // The master is waiting for the store, so the silence is not its fault.
		return
	}
	if app.ended() {
		c.reclaim(app.attempt.master, records.ExitKilledByRM,
			fmt.Sprintf("the master was still running %s after it unregistered", c.config.MasterExpiry))
		return
	}
	c.failAttempt(app, true, fmt.Sprintf("the master of %s timed out: it was silent for %s", app.attempt.ID, c.config.MasterExpiry))
}

// masterExited handles the end of the master's container. An exit before
// unregistering is a failure, even with code 0.
func (c *Core) masterExited(app *application, status records.ContainerStatus) {
	app.attempt.master = nil
	if app.ended() {
		c.notify(app)
		c.moveToHistory(app)
		return
	}
	reason := fmt.Sprintf("the master of %s, in %s, ended before it unregistered: %s", app.attempt.ID, status.ID, status.ExitStatus)
	if status.Diagnostics != "" {
		reason += ": " + status.Diagnostics
	}
	c.failAttempt(app, usesAttempt(status.ExitStatus), reason)
}

// isFinishing reports whether the master has unregistered and still runs. A forgotten application is nil.
func (app *application) isFinishing() bool {
	return app != nil && app.attempt.unregistered && app.attempt.master != nil
}

// finishedMasters returns the applications whose masters have unregistered and still run.
func (c *Core) finishedMasters() (ids []records.ApplicationID) {
	for id, app := range c.apps {
		if app.isFinishing() {
			ids = append(ids, id)
		}
	}
	return ids
}

// usesAttempt reports whether a master's exit counts against the limit on attempts. As on YARN,
// an exit that the cluster caused does not.
func usesAttempt(exit records.ExitStatus) bool {
	switch exit {
	case records.ExitAborted, records.ExitDisksFailed, records.ExitPreempted, records.ExitKilledByRM:
		return false
	}
	return true
}

// failAttempt ends the current attempt and begins the next, or fails the application if it has
// no attempts left. The failure uses one up only if counts is set, and only for as long as
// the attempt window lasts.
func (c *Core) failAttempt(app *application, counts bool, reason string) {
	c.hideChanges(app)
	if counts {
		app.failures = append(app.failures, c.now)
	}
	within := ""
	if window := time.Duration(app.submission.AttemptWindowMillis) * time.Millisecond; window > 0 {
		app.failures = slices.DeleteFunc(app.failures, func(ended time.Time) bool { return c.now.Sub(ended) > window })
		within = fmt.Sprintf(" within %s", window)
	}
	app.attempt.Diagnostics = reason
	if limit := app.submission.MaxAttempts; len(app.failures) >= limit {
		c.abort(app, records.ApplicationFailed, records.Failed, fmt.Sprintf("attempt %d of %d%s failed: %s", len(app.failures), limit, within, reason))
		return
	}
	app.attempt.Finished = c.now
	c.cancelMasterExpiry(app)
	c.killMaster(app, reason)
	c.clearAsks(app)
	keep := app.submission.KeepContainers
	if !keep {
		c.scheduler.ClearBlacklist(app.id()) // On YARN too, it carries over only with the containers.
	}
	for _, held := range sorted(app.containers) {
		if !keep || !held.started {
			c.reclaim(held, records.ExitAborted, "Container of a failed attempt")
		}
	}
	carried := app.inbox.completed
	app.inbox = inbox{}
	if keep {
		// The failed master may never have seen its last response, so the next one gets those
		// exits again.
		app.inbox.completed = slices.Concat(app.attempt.last.Completed, carried)
	}
	c.notify(app)
	c.beginAttempt(app)
}

// killMaster ends the master's container, if it has one. Unlike reclaim, it does not fail the
// attempt: the caller decides what follows.
func (c *Core) killMaster(app *application, reason string) {
	if master := app.attempt.master; master != nil {
		app.attempt.master = nil
		c.orderStop(master, completion(master.ID, records.ExitKilledByRM, reason))
		c.freeContainer(master)
	}
}

// Clients tell from these starts of the diagnostics that the cluster ended an application. YARN's words
// for the first are that it was "killed by ResourceManager". A user's reason must not pass for any of them.
const (
	lifetimeEnded = "killed because its lifetime ended"
	clusterEnded  = "the cluster "
)

// Kill ends an application at once. Killing one that has ended does nothing.
func (c *Core) Kill(id records.ApplicationID, diagnostics string) error {
	app, err := c.application(id)
	if err != nil || app.ended() {
		return err
	}
	byUser := "killed by user " + app.report.User
	if strings.HasPrefix(diagnostics, lifetimeEnded) || strings.HasPrefix(diagnostics, clusterEnded) || strings.Contains(diagnostics, "killed by ResourceManager") {
		diagnostics = byUser + ": " + diagnostics
	}
	c.abort(app, records.ApplicationKilled, records.Killed, cmp.Or(diagnostics, byUser))
	return nil
}

// Shutdown ends every application, because the cluster is stopping.
func (c *Core) Shutdown() {
	for _, app := range slices.Clone(c.live) {
		c.abort(app, records.ApplicationKilled, records.Killed, clusterEnded+"was shut down while the application was running")
	}
}

func (c *Core) abort(app *application, state records.ApplicationState, result records.FinalStatus, diagnostics string) {
	c.hideChanges(app)
	c.killMaster(app, diagnostics)
	c.end(app, state, result, diagnostics)
}

// end records the result and reclaims the containers. A master that has
// unregistered keeps its own until it exits, since it has files to remove.
func (c *Core) end(app *application, state records.ApplicationState, result records.FinalStatus, diagnostics string) {
	if len(diagnostics) > maxDiagnosticsBytes {
		diagnostics = "..." + strings.ToValidUTF8(diagnostics[len(diagnostics)-maxDiagnosticsBytes:], "")
	}
	c.hideChanges(app)
	report, a := &app.report, app.attempt
	report.State, report.FinalStatus, report.Diagnostics = state, result, diagnostics
	report.Finished, report.Progress = c.now, 1
	report.MemorySeconds, report.VCoreSeconds = app.chargeAt(c.now).seconds()
	a.Finished, a.Diagnostics = c.now, cmp.Or(a.Diagnostics, diagnostics)
	c.totals.count(state, 1)
	c.live = slices.DeleteFunc(c.live, func(other *application) bool { return other == app })
	c.cancelExpiry(app)
	for _, held := range sorted(app.containers) {
		if held != a.master {
			c.reclaim(held, records.ExitApplicationFinished, "Container of a completed application")
		}
	}
	c.scheduler.RemoveApp(app.id())
	c.mustSchedule = true
	app.submission, app.inbox = records.Submission{}, inbox{}
	a.last, a.nodeTokens = records.AllocateResponse{}, nil
	c.notify(app)
	c.save(app)
	if a.master == nil {
		c.moveToHistory(app)
	}
}
