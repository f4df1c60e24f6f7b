package reconcile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// ErrEventsDropped means that some of the events after a cursor are no longer kept.
var ErrEventsDropped = errors.New("events have been dropped")

// eventLog holds the latest events for callers of the API. Each goes to the journal in the same batch
// as the change that it tells of, so no attempt can lose one, repeat one, or give its number to another.
type eventLog struct {
	// kept ends with the event numbered saved. It shares its bytes with the journal's entries.
	kept    []json.RawMessage
	unsaved []api.Event
	// These are the numbers of the newest event, of the newest that was handed to the journal, and of
	// the newest that is known to be in it.
	last, saved, durable int64
	// ended means that the application's end is among the events, and is to stay the last.
	ended bool
}

// eventKey pads the number, so that the keys sort in the order of their events.
func eventKey(number int64) string { return fmt.Sprintf("%s%012d", eventPrefix, number) }

func (l *eventLog) add(event api.Event) {
	if l.ended {
		return
	}
	l.last++
	event.Number, l.ended = l.last, event.Type == api.EventEnded
	l.unsaved = keepLast(l.unsaved, event, api.KeptEvents)
}

func (l *eventLog) addFor(c *container, kind api.EventType) {
	l.add(api.Event{Type: kind, Container: new(c.view())})
}

// save returns the changes that put the new events in the journal, and take out those that they displace.
func (l *eventLog) save(now time.Time, limit int) (changes []journal.Change) {
	l.unsaved = l.unsaved[max(0, len(l.unsaved)-limit):]
	for len(l.kept) > limit-len(l.unsaved) {
		changes = append(changes, journal.Delete(eventKey(l.firstKept())))
		l.kept[0] = nil
		l.kept = l.kept[1:]
	}
	for _, event := range l.unsaved {
		event.Time = now
		change := journal.Set(eventKey(event.Number), event)
		changes, l.kept = append(changes, change), append(l.kept, change.Value)
	}
	l.saved, l.unsaved = l.last, nil
	return changes
}

func (l *eventLog) firstKept() int64 { return l.saved - int64(len(l.kept)) + 1 }

// restoreEvent takes the journal's events in order. They are all that a new attempt knows of the
// containers that have ended.
func (r *Reconciler) restoreEvent(name string, data json.RawMessage) error {
	var event api.Event
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	l := &r.events
	if number, _ := strconv.ParseInt(name, 10, 64); number != event.Number || l.last > 0 && number != l.last+1 {
		return fmt.Errorf("event %d cannot follow event %d", event.Number, l.last)
	}
	l.kept, l.last, l.saved, l.durable = append(l.kept, data), event.Number, event.Number, event.Number
	l.ended = event.Type == api.EventEnded
	if ended := event.Container; event.Type == api.EventExited && ended != nil && ended.ExitStatus != nil {
		r.history = append(r.history, *ended)
	}
	return nil
}

// Cursor returns the number of the newest event, of which the reconciler's views show the effect.
func (r *Reconciler) Cursor() int64 { return r.events.last }

// Events returns, as JSON, the first of the durable events after a cursor, and the cursor that follows
// them. With no cursor it begins with the oldest that is kept.
func (r *Reconciler) Events(after *int64) (events []json.RawMessage, cursor int64, err error) {
	l := &r.events
	first := l.firstKept()
	if cursor = first - 1; after != nil {
		cursor = *after
	}
	switch {
	case cursor < 0 || after != nil && cursor > l.durable:
		return nil, 0, records.Refusal(records.ErrInvalid, "%d is not a cursor of this application, whose newest event is %d", cursor, l.durable)
	case cursor < first-1:
		return nil, 0, records.Refusal(ErrEventsDropped,
			"events %d to %d are gone, since only the last %d are kept; list the containers and requests afresh, and go on from their cursor",
			cursor+1, first-1, r.remembered())
	case cursor > l.durable: // Every durable event has been displaced, so there is no place to begin yet.
		return []json.RawMessage{}, l.durable, nil
	}
	last := min(l.durable, cursor+api.EventsPerReply)
	return append([]json.RawMessage{}, l.kept[cursor+1-first:last+1-first]...), last, nil
}

// noteExit adds a container's last view to the history and the events.
func (r *Reconciler) noteExit(id records.ContainerID, view api.Container) {
	r.departures.Containers = append(r.departures.Containers, id)
	fault := api.NoFault
	switch view.State {
	case api.ContainerFailed:
		fault = api.ApplicationFault
		if !r.gangBlames(view) {
			r.failures.add(view)
		}
	case api.ContainerLost:
		fault = api.ClusterFault
	}
	r.history = keepLast(r.history, view, r.remembered())
	r.events.add(api.Event{Type: api.EventExited, Container: &view, Fault: fault})
}

// gangBlames reports whether a container belongs to a gang that lists only the failure that it blames.
func (r *Reconciler) gangBlames(view api.Container) bool {
	g := r.groups[view.Service]
	return g != nil && g.restartsTogether()
}

// remembered is how many events are kept, and how many ended containers. That follows the services'
// size, so that a small application's memory stops growing early in a long life. Requests come at
// any rate, so an application that has made one keeps the most.
func (r *Reconciler) remembered() int {
	const least, perInstance = 1000, 10
	if r.summary.LastRequest > 0 {
		return api.KeptEvents
	}
	return min(max(least, perInstance*r.summary.MostInstances), api.KeptEvents)
}
