package am

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// containerRecord is what the next attempt is told of a container, since the resource manager
// knows neither what it was for nor what the master had asked of it. It is a stored format.
type containerRecord struct {
	Container records.Container `json:"container"`
	Name      string            `json:"name,omitempty"`
	// Launched is durable before the launch is sent.
	Launched bool `json:"launched,omitempty"`
	Stopped  bool `json:"stopped,omitempty"`
	Released bool `json:"released,omitempty"`
	// MissingSince is as in containerRecords.missing, so that no run of crashes puts the end off for ever.
	MissingSince time.Time `json:"missingSince,omitzero"`
	// StopBy is the end of the grace of a container that is Stopped, and TermSent whether it has had its TERM.
	StopBy   time.Time `json:"stopBy,omitzero"`
	TermSent bool      `json:"termSent,omitempty"`
	// Exit is set from when the container ends until the Completed callback has returned.
	Exit *recordedExit `json:"exit,omitempty"`
}

type recordedExit struct {
	Status      records.ExitStatus `json:"status"`
	Diagnostics string             `json:"diagnostics,omitempty"`
	Time        time.Time          `json:"time"`
}

// containerRecords is the ledger's part in keeping those records.
type containerRecords struct {
	// kept is false if no later attempt could inherit a container, or the master has no store.
	kept bool
	// unsaved holds the records that the Master has yet to write.
	unsaved []containerRecord
	// missing holds the inherited containers that were launched, and that the resource manager has
	// reported neither running nor ended. Each has the time of the first heartbeat that left it out.
	missing map[records.ContainerID]time.Time
}

func (r *containerRecords) isMissing(id records.ContainerID) bool {
	_, missing := r.missing[id]
	return missing
}

func (c *Container) record() containerRecord {
	record := containerRecord{Container: c.Container, Name: c.name, Launched: c.launchAsked, Stopped: c.stopAsked, Released: c.releaseAsked}
	if c.inGrace() {
		record.StopBy, record.TermSent = c.grace.deadline, c.grace.termSent
	}
	return record
}

// record has the container's present state saved.
func (l *ledger) record(c *Container) {
	if l.records.kept {
		record := c.record()
		record.MissingSince = l.records.missing[c.ID]
		l.records.unsaved = append(l.records.unsaved, record)
	}
}

func (l *ledger) recordExit(now time.Time, c *Container, exit callbacks.Exit) {
	if delete(l.records.missing, c.ID); l.records.kept {
		record := c.record()
		record.Exit = &recordedExit{Status: exit.Status, Diagnostics: exit.Diagnostics, Time: now}
		l.records.unsaved = append(l.records.unsaved, record)
	}
}

// inherit starts to hold every container that earlier attempts held, whether or not it is among the
// survivors that the resource manager lists. So the program sees each end, even one that came while
// no master ran. It returns them oldest first.
func (l *ledger) inherit(now time.Time, saved []containerRecord, survivors []records.Container) (inherited []*Container) {
	running := make(map[records.ContainerID]records.Container, len(survivors))
	for _, survivor := range survivors {
		running[survivor.ID] = survivor
	}
	slices.SortFunc(saved, func(a, b containerRecord) int { return a.Container.ID.Compare(b.Container.ID) })
	l.records.missing = map[records.ContainerID]time.Time{}
	for _, record := range saved {
		// The resource manager's copy is the later one, if the container has been resized.
		latest, runs := running[record.Container.ID]
		if latest.Tag = record.Container.Tag; !runs {
			latest = record.Container
		}
		c := l.restore(latest, record)
		inherited = append(inherited, c)
		switch {
		case record.Exit != nil:
			l.end(record.Exit.Time, c, record.Exit.Status, record.Exit.Diagnostics)
		case !record.Launched:
			l.end(now, c, records.ExitAborted, "the master died before it launched the container")
		case !runs || !record.MissingSince.IsZero():
			l.records.missing[c.ID] = record.MissingSince // If it runs, adopt takes it off again.
		}
		if c.phase != phaseEnded && c.releaseAsked {
			l.unsent.releases = append(l.unsent.releases, c.ID)
		}
	}
	l.adopt(survivors)
	return inherited
}

// found notes that the resource manager has listed a container as running.
func (l *ledger) found(id records.ContainerID) {
	if l.records.isMissing(id) {
		delete(l.records.missing, id)
		l.record(l.held[id])
	}
}

// reviewMissing follows each heartbeat. A resource manager that has restarted knows only the containers
// that nodes report to it, and never speaks of the others, so in the end those count as lost.
func (l *ledger) reviewMissing(now time.Time) {
	if len(l.records.missing) == 0 {
		return
	}
	for _, id := range slices.SortedFunc(maps.Keys(l.records.missing), records.ContainerID.Compare) {
		if since := l.records.missing[id]; since.IsZero() {
			l.records.missing[id] = now
			l.record(l.held[id])
		} else if now.Sub(since) >= survivorCheckDelay {
			l.abandon(now, l.held[id], records.ExitAborted, "lost while the master restarted: the resource manager does not know it")
		}
	}
}

func (l *ledger) restore(container records.Container, record containerRecord) *Container {
	c := l.keep(container)
	if record.Stopped || record.Released {
		l.markLeaving(c)
	}
	c.name, c.stopAsked, c.releaseAsked = record.Name, record.Stopped, record.Released
	if !record.StopBy.IsZero() {
		c.grace = &grace{deadline: record.StopBy, termSent: record.TermSent}
	}
	if record.Launched {
		c.markAdoptedRunning()
	}
	return c
}

func (c *Container) markAdoptedRunning() {
	c.phase, c.launchAsked = phaseRunning, true
	c.launched.settle(struct{}{}, nil)
}
