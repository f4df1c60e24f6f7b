// Package rm is the embedded cluster's resource manager: the server that accepts applications,
// starts their masters and grants them containers. Package scheduler chooses who gets room
// where.
//
// It follows YARN's protocol. Each run of an application's master is an attempt. The master
// registers, then calls Allocate again and again as a heartbeat: it sends the number of
// containers that it still wants, and receives new containers and the exits of old ones.
// Responses are numbered, so that a lost one can be sent again. Tokens prove who is calling,
// and a master, node or unused container that stays silent for too long expires.
//
// Core is the state machine: calls and the time go in, and Effects come out. It has no clock,
// lock or goroutine, so a simulation can replay it from a seed. Manager drives a Core on the
// real clock, for any number of goroutines, and carries out its effects on the node managers
// and the store.
package rm

import (
	"container/list"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// Core is one resource manager's state. Its driver calls Advance with the time, then any other
// methods, and then Flush. If nothing else happens, it must call Advance and Flush again at
// NextWake.
type Core struct {
	config    Config
	scheduler *scheduler.Scheduler
	signer    signer
	faults    Faults

	now, started time.Time
	clusterTime  int64
	lastSequence int32
	// epoch counts the restarts that tests have simulated. It is part of each container's id.
	epoch int64
	// rolled holds the times at which masters' tokens were replaced.
	rolled []time.Time

	apps    map[records.ApplicationID]*application
	live    []*application // not ended, in order of submission
	history []*application // ended and holding no container, oldest first
	// expiring lists the live applications that have an expiry, soonest first.
	expiring []*application
	// unstored lists the applications whose latest change is hidden; see Config.AwaitStore.
	unstored []*application

	nodes      []*node // in order of arrival, departed ones included
	nodeNamed  map[string]*node
	namesTaken int             // node1 to nodeN are in use, where N is this number
	labels     map[string]bool // every label that a node ever had
	largest    records.Resource

	// These lists hold what can expire. All the members of a list have the same time limit, so
	// the first is always the next to expire.
	masters         list.List // of *application, least recently heard first
	unstarted       list.List // of *container, first delivered first
	silent          list.List // of *node
	unusedIncreases list.List // of *container, first increased first

	turnedOff map[Feature]bool
	// wantsOpportunistic is false if no application has an ask for opportunistic containers.
	wantsOpportunistic bool

	mustSchedule bool // something changed that the scheduler has not acted on
	scheduleWake time.Time
	totals       Totals
	effects      Effects
}

// Effects is what the core needs its driver to do, in the order of the fields.
type Effects struct {
	// Save and Forget change the store. A forgotten application's logs are removed too.
	Save   []store.Record
	Forget []records.ApplicationID
	// Accepted lists the applications that have begun an attempt, for the log.
	Accepted []records.ApplicationReport
	// Launch lists masters to start. Report their exits to ContainerExited.
	Launch []MasterLaunch
	// Changed lists applications whose report changed, and News those whose
	// master should call Allocate. Either may name one twice.
	Changed, News []records.ApplicationID
	// Resize lists started containers whose limits their nodes must change.
	Resize []ContainerResize
	// Stop lists started containers that their nodes must end.
	Stop []ContainerStop
	// CleanUp lists ended applications whose files the nodes can remove.
	CleanUp []records.ApplicationID
}

// MasterLaunch is an attempt's master, to be started in its container.
type MasterLaunch struct {
	Container records.Container
	Launch    records.Launch
	User      string
	Submitted time.Time
	Token     records.Token
}

// ContainerStop is a container to end, and the status that it should end with.
type ContainerStop struct {
	Node   records.NodeID
	Status records.ContainerStatus
}

// NewCore returns a resource manager with no nodes, started at now.
func NewCore(config Config, now time.Time) *Core {
	c := &Core{
		config:      config.withDefaults(),
		scheduler:   scheduler.New(config.Policy),
		signer:      newSigner(config.Key),
		now:         now,
		started:     now,
		clusterTime: now.UnixMilli(),
		apps:        map[records.ApplicationID]*application{},
		nodeNamed:   map[string]*node{},
		labels:      map[string]bool{"": true},
	}
	c.recover(config.Recovered)
	c.config.Recovered = nil
	return c
}

// Configure replaces the scheduling policy. Running containers are kept.
func (c *Core) Configure(policy scheduler.Config) {
	c.config.Policy = policy
	c.scheduler.Configure(policy)
	c.refreshLargest()
	for _, app := range c.live {
		c.notify(app) // Its maximum may have changed.
	}
	c.mustSchedule = true
}

// Advance sets the time, and expires what is overdue.
func (c *Core) Advance(now time.Time) {
	c.now = now
	for c.due(c.applicationDeadline()) {
		c.expireApplication(c.expiring[0])
	}
	for c.due(c.nodeDeadline()) {
		c.LoseNode(c.silent.Front().Value.(*node).spec.Name)
	}
	for c.due(c.masterDeadline()) {
		c.expireMaster(c.masters.Front().Value.(*application))
	}
	for c.due(c.containerDeadline()) {
		c.reclaim(c.unstarted.Front().Value.(*container), records.ExitAborted,
			fmt.Sprintf("Container expired since it was unused for %s", c.config.ContainerExpiry))
	}
	for c.due(c.increaseDeadline()) {
		c.expireIncrease(c.unusedIncreases.Front().Value.(*container))
	}
	c.mustSchedule = c.mustSchedule || c.due(c.scheduleWake)
}

func (c *Core) due(deadline time.Time) bool { return !deadline.IsZero() && !c.now.Before(deadline) }

func (c *Core) nodeDeadline() time.Time {
	if first := c.silent.Front(); first != nil {
		return first.Value.(*node).lastSeen.Add(c.config.NodeExpiry)
	}
	return time.Time{}
}

func (c *Core) masterDeadline() time.Time {
	if first := c.masters.Front(); first != nil {
		return first.Value.(*application).lastHeard.Add(c.config.MasterExpiry)
	}
	return time.Time{}
}

func (c *Core) containerDeadline() time.Time {
	if first := c.unstarted.Front(); first != nil {
		return first.Value.(*container).delivered.Add(c.config.ContainerExpiry)
	}
	return time.Time{}
}

// NextWake is when Advance next has work, or zero if never. Call it after Flush.
func (c *Core) NextWake() time.Time {
	next := c.scheduleWake
	for _, deadline := range [...]time.Time{c.applicationDeadline(), c.nodeDeadline(), c.masterDeadline(), c.containerDeadline(), c.increaseDeadline()} {
		if next.IsZero() || !deadline.IsZero() && deadline.Before(next) {
			next = deadline
		}
	}
	return next
}

// Flush grants what can be granted, and hands over the effects of all calls since the last Flush.
func (c *Core) Flush() Effects {
	c.schedule()
	effects := c.effects
	c.effects = Effects{}
	return effects
}

// schedule runs the scheduler and acts on its decisions. It repeats because a preemption frees
// room that the next pass can grant.
func (c *Core) schedule() {
	for c.mustSchedule {
		c.mustSchedule = false
		decisions := c.scheduler.Schedule(c.now, c.faults.grantLimit())
		c.scheduleWake = decisions.Wake
		for _, grant := range decisions.Grown {
			c.grown(grant)
		}
		for _, grant := range decisions.Granted {
			c.addContainer(grant)
		}
		for _, grant := range decisions.Granted {
			c.injectAfter(grant)
		}
		for _, grant := range decisions.Grown {
			c.makeRoom(c.nodeNamed[string(grant.Node)])
		}
		c.preempt(decisions)
		c.grantOpportunistic()
	}
}
