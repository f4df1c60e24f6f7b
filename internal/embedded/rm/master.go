package rm

import (
	"cmp"
	"math"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// inbox is what a master's next heartbeat will bring.
type inbox struct {
	granted        []*container
	completed      []records.ContainerStatus
	repeated       []records.ContainerStatus // exits that were sent once already; see Faults.RepeatCompletions
	nodes          []*node
	preemption     records.Preemption
	updated        []records.UpdatedContainer
	refusedUpdates []records.RefusedUpdate
	shutdown       bool
}

func (i *inbox) empty() bool {
	return !i.shutdown && len(i.granted)+len(i.completed)+len(i.repeated)+len(i.nodes)+len(i.updated)+
		len(i.preemption.Strict)+len(i.preemption.Negotiable)+len(i.preemption.Withdrawn) == 0
}

// notify wakes the application's master, if it is waiting in AwaitNews.
func (c *Core) notify(app *application) {
	if news := c.effects.News; len(news) == 0 || news[len(news)-1] != app.id() {
		c.effects.News = append(news, app.id())
	}
}

// current returns the attempt's application, unless that has ended or has a later attempt.
func (c *Core) current(id records.AttemptID) (*application, error) {
	app := c.apps[id.Application]
	switch {
	case app == nil:
		return nil, records.Refusal(records.ErrAttemptEnded, "the cluster has no attempt %s", id)
	case app.shown != nil:
		return nil, notStored(id.Application)
	case app.ended() || app.attempt.ID != id:
		return nil, app.endedError(id)
	}
	return app, nil
}

func (c *Core) registered(id records.AttemptID) (*application, error) {
	app, err := c.current(id)
	if err == nil && !app.attempt.registered {
		return nil, records.Refusal(records.ErrNotRegistered, "the master of %s is not registered, or the resource manager has restarted: register again", id)
	}
	return app, err
}

// Register admits a master, and starts its response ids at 0.
func (c *Core) Register(id records.AttemptID, request records.RegisterRequest) (records.Registration, error) {
	app, err := c.current(id)
	if err != nil {
		return records.Registration{}, err
	}
	a, keep := app.attempt, app.submission.KeepContainers
	if a.registered && (!keep || !app.submission.Unmanaged) {
		return records.Registration{}, records.Refusal(records.ErrAlreadyRegistered, "Application Master is already registered : %s", id.Application)
	}
	a.registered, a.last = true, records.AllocateResponse{}
	clear(a.nodeTokens)
	c.heardFrom(app)
	report := &app.report
	report.State, report.Host, report.Port, report.TrackingURL = records.ApplicationRunning, request.Host, request.Port, request.TrackingURL
	c.effects.Changed = append(c.effects.Changed, app.id())

	a.maximum = c.maximum(report.Queue)
	registration := records.Registration{
		Maximum: a.maximum, Queue: report.Queue, Blacklist: c.scheduler.Blacklisted(app.id()), BlacklistKnown: true,
	}
	if keep {
		// As on YARN, an attempt that registers again finds its own containers in the list too.
		for _, held := range sorted(app.containers) {
			if held.started && held != a.master {
				survivor := held.Container
				if held.Version != held.onNode.version {
					survivor = c.withUpdateToken(held)
				}
				registration.Previous = append(registration.Previous, survivor)
			}
		}
		registration.NodeTokens = c.nodeTokensFor(a, registration.Previous)
	}
	return registration, nil
}

// nextResponseID wraps from 2^31-1 to 0.
func nextResponseID(id int32) int32 { return (id + 1) & math.MaxInt32 }

// Allocate is a master's heartbeat. The reply already includes any containers that could be
// granted for the request's asks. The reply is kept in case the request is repeated, so the
// caller must not change it.
func (c *Core) Allocate(id records.AttemptID, request records.AllocateRequest) (records.AllocateResponse, error) {
	app, err := c.registered(id)
	if err != nil {
		return records.AllocateResponse{}, err
	}
	c.heardFrom(app)
	a := app.attempt
	if nextResponseID(request.ResponseID) == a.last.ResponseID {
		return a.last, nil
	}
	if request.ResponseID != a.last.ResponseID {
		return records.AllocateResponse{}, records.Refusal(records.ErrOutOfSync,
			"Invalid responseId in AllocateRequest from application attempt: %s, expect responseId to be %d, but get %d",
			id, a.last.ResponseID, request.ResponseID)
	}
	asks, err := c.checkHeartbeat(app, request)
	if err != nil {
		return records.AllocateResponse{}, err
	}
	if observe := c.config.Observer.Heartbeat; observe != nil {
		observe(id, request)
	}
	c.totals.Heartbeats++
	c.apply(app, request, asks)
	c.rollIfDue()
	c.schedule()
	if _, err := c.current(id); err != nil {
		return records.AllocateResponse{}, err // The scheduler has just preempted this master.
	}
	var unplaced []records.UnplacedAsk
	if c.faults.PlacementProcessor {
		unplaced = c.scheduler.GiveUpConstrained(app.id())
	}
	a.last = c.respond(app)
	a.last.Unplaced = unplaced
	return a.last, nil
}

func (c *Core) apply(app *application, request records.AllocateRequest, asks []records.Ask) {
	if app.report.Progress = min(max(request.Progress, 0), 1); math.IsNaN(request.Progress) {
		app.report.Progress = 0
	}
	for _, id := range request.Release {
		// As on YARN, releasing an unknown container yields no completion.
		if held := app.containers[id]; held != nil && held != app.attempt.master {
			c.reclaim(held, records.ExitAborted, "Container released by application")
		}
	}
	if len(request.BlacklistAdd)+len(request.BlacklistRemove) > 0 {
		c.scheduler.Blacklist(app.id(), request.BlacklistAdd, request.BlacklistRemove)
		c.mustSchedule = true
	}
	for _, failure := range request.NodeFailures {
		if err := c.scheduler.ReportFailure(c.now, app.id(), failure.Node, failure.Resource); err == nil {
			c.mustSchedule = true // An error is ignored, because the node may have just left.
		}
	}
	if len(asks) > 0 {
		c.scheduler.Ask(app.id(), app.askOpportunistic(asks))
		c.mustSchedule, c.wantsOpportunistic = true, c.wantsOpportunistic || len(app.opportunistic) > 0
	}
	c.applyUpdates(app, request.Updates)
	app.report.TrackingURL = cmp.Or(request.TrackingURL, app.report.TrackingURL)
}

// clearAsks forgets what a master asked for.
func (c *Core) clearAsks(app *application) {
	c.scheduler.ClearAsks(app.id())
	app.opportunistic = nil
}

// respond empties the inbox into a response.
func (c *Core) respond(app *application) records.AllocateResponse {
	a, news := app.attempt, app.inbox
	app.inbox = inbox{}
	response := records.AllocateResponse{
		ResponseID:     nextResponseID(a.last.ResponseID),
		Completed:      c.completionsToSend(app, news),
		Preemption:     news.preemption,
		Shutdown:       news.shutdown,
		Updated:        news.updated,
		RefusedUpdates: news.refusedUpdates,
		Headroom:       c.scheduler.Headroom(app.id()),
		NodeCount:      c.totals.nodes,
	}
	for _, granted := range news.granted {
		response.Granted = append(response.Granted, c.deliver(granted))
	}
	response.NodeTokens = c.nodeTokensFor(a, response.Granted)
	for _, n := range news.nodes {
		response.UpdatedNodes = append(response.UpdatedNodes, c.nodeReport(n))
	}
	if maximum := c.maximum(app.report.Queue); !maximum.Equal(a.maximum) {
		a.maximum, response.Maximum = maximum, maximum
	}
	if a.generation != c.generation() {
		a.generation, response.MasterToken = c.generation(), c.masterToken(a)
	}
	return response
}

// HasNews reports whether an Allocate would bring something, or fail.
func (c *Core) HasNews(id records.AttemptID) bool {
	app, err := c.registered(id)
	return err != nil || !app.inbox.empty() || app.attempt.generation != c.generation() ||
		!app.attempt.maximum.Equal(c.maximum(app.report.Queue))
}

// Finish records an application's result and reclaims its containers. It is safe to repeat.
func (c *Core) Finish(id records.AttemptID, request records.FinishRequest) error {
	if app := c.apps[id.Application]; app != nil && app.attempt.ID == id && app.attempt.unregistered {
		return nil
	}
	app, err := c.registered(id)
	if err != nil {
		return err
	}
	result := cmp.Or(request.Status, records.Undefined)
	if !slices.Contains([]records.FinalStatus{records.Succeeded, records.Failed, records.Killed, records.Undefined}, result) {
		return records.Refusal(records.ErrInvalid, "the final status must be SUCCEEDED, FAILED or KILLED, not %.100q", result)
	}
	if observe := c.config.Observer.Finish; observe != nil {
		observe(app.id(), c.Holdings(app.id()))
	}
	app.attempt.unregistered = true
	c.heardFrom(app)
	c.end(app, records.ApplicationFinished, result, request.Diagnostics)
	return nil
}
