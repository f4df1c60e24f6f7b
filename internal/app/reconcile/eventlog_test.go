package reconcile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// eventsAfter returns all the events after a cursor, and checks that none is skipped.
func (w *world) eventsAfter(cursor int64) (events []api.Event) {
	w.Committed()
	for {
		encoded, next, err := w.Events(&cursor)
		require.NoError(w.t, err)
		if len(encoded) == 0 {
			return events
		}
		for _, data := range encoded {
			var event api.Event
			require.NoError(w.t, json.Unmarshal(data, &event))
			cursor++
			require.Equal(w.t, cursor, event.Number)
			events = append(events, event)
		}
		require.Equal(w.t, cursor, next)
	}
}

// story tells the events after a cursor in a few words each.
func (w *world) story(cursor int64) (lines []string) {
	for _, event := range w.eventsAfter(cursor) {
		line := fmt.Sprint(event.Type, " ", event.Request, event.Service, " x", event.Count, " ", event.Reason)
		if c := event.Container; c != nil {
			line = fmt.Sprint(event.Type, " ", c.Name, " ", c.State, " ", event.Fault)
		} else if event.Outcome != nil {
			line = fmt.Sprint(event.Type, " ", event.Outcome.Status)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestEventsTellWhatHappensInOrder(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	w.grant("a")
	id := w.request(1, 5)
	w.grant("b")
	w.Preemption(w.id("web_0"), w.now)
	w.Preemption(w.id("web_0"), w.now)
	w.PreemptionWithdrawn(w.id("web_0"))
	w.PreemptionWithdrawn(w.id("web_0"))
	_, err := w.CancelRequest(id, api.CancelRequest{Count: new(3)})
	w.do(err)
	w.Refused(requestKey(id), "too large", w.now)
	w.exit("web_0", records.ExitPreempted)
	w.do(w.Release(named("request_1.0")))
	w.grant("a")
	w.exit("web_0", 3)
	assert.Equal(t, []string{
		"granted web_0 held", "started web_0 running", "granted request_1.0 held",
		"preemption web_0 running", "preemptionWithdrawn web_0 running",
		"cancelled 1 x3", "refused 1 x1 the cluster refused the request: too large",
		"exited web_0 lost cluster", "exited request_1.0 stopped none",
		"granted web_0 held", "started web_0 running", "exited web_0 failed application", "ended failed",
	}, w.story(0))
}

func TestNothingFollowsTheEnd(t *testing.T) {
	w := newWorld(t, "web: instances: 2")
	w.grant("a", "b")
	cursor := w.Cursor()
	w.End(api.Outcome{Status: api.Killed})
	w.exit("web_0", 0)
	w.restart()
	w.exit("web_1", 0)
	assert.Equal(t, []string{"ended killed"}, w.story(cursor))
}

func TestAStartIsOneEventEvenIfReadyOvertakesIt(t *testing.T) {
	w := newWorld(t, "web: ready: {port: 1}")
	w.slowNodes = true
	w.grant("a")
	w.do(w.Ready(w.id("web_0"), w.now))
	w.Running(w.id("web_0"), w.now)
	w.settle()
	assert.Equal(t, []string{"granted web_0 held", "started web_0 running"}, w.story(0))
	assert.Equal(t, 1, w.service("web").Ready)
}

func TestAnEventIsNotShownBeforeItIsDurable(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	w.grant("a")
	events, cursor, err := w.Events(nil)
	require.NoError(t, err)
	assert.Empty(t, events)
	assert.Zero(t, cursor)
	_, _, err = w.Events(new(int64(1)))
	assert.ErrorIs(t, err, records.ErrInvalid)
	assert.Len(t, w.story(0), 2)
}

func TestTheNextAttemptTellsOfExitsThatTheLastDidNotSee(t *testing.T) {
	w := newWorld(t)
	w.request(1, 4, "sleep")
	w.grant("a", "b", "c", "d")
	w.exit("request_1.0", 7)
	w.request(1, 1)
	w.grant("a")
	w.slowNodes = true
	w.do(w.Stop(named("request_1.1", "request_1.2")))
	cursor, before := w.Cursor(), w.story(0)

	delete(w.live, w.id("request_1.2")) // The cluster never mentions it again.
	w.slowNodes = false
	w.restart()
	w.wait(missingWait)
	assert.Equal(t, before, w.story(0)[:cursor])
	assert.Equal(t, []string{
		"exited request_1.1 stopped none", "exited request_2.0 lost cluster", "exited request_1.2 stopped none",
	}, w.story(cursor))
	ended, err := w.Container("request_1.0")
	require.NoError(t, err)
	assert.Equal(t, 7, *ended.ExitStatus)
}

func TestANoticeOfPreemptionOutlivesTheMasterOnlyIfItIsRepeated(t *testing.T) {
	w := newWorld(t, "web: instances: 2")
	w.grant("a", "b")
	w.Preemption(w.id("web_0"), w.now)
	w.Preemption(w.id("web_1"), w.now)
	w.settle()
	cursor := w.Cursor()
	w.restart()
	w.Preemption(w.id("web_0"), w.now)
	w.wait(missingWait)
	assert.Equal(t, []string{"preemptionWithdrawn web_1 running"}, w.story(cursor))
	containers, _ := w.Containers("", false)
	assert.Equal(t, []bool{true, false}, []bool{containers[0].Preempting, containers[1].Preempting})
}

func TestOnlyTheLatestEventsAreKeptAndALostOneIsNamed(t *testing.T) {
	w := newWorld(t)
	id := w.request(1, 1)
	// The last batch is more than can be kept, so some of it is never written.
	for _, batch := range []int{api.KeptEvents - 1, 3, api.KeptEvents + 5} {
		for range batch {
			w.events.add(api.Event{Type: api.EventCancelled, Request: id})
		}
		w.settle()
		w.restart()
		kept := min(w.Cursor(), api.KeptEvents)
		assert.Len(t, w.eventsAfter(w.Cursor()-kept), int(kept))
		assert.EqualValues(t, 3+kept, len(w.saved))
	}
	_, _, err := w.Events(new(int64(api.KeptEvents + 6)))
	require.ErrorIs(t, err, ErrEventsDropped)
	assert.ErrorContains(t, err, "events 10007 to 10007 are gone")
	events, cursor, err := w.Events(nil)
	require.NoError(t, err)
	assert.Equal(t, api.EventsPerReply, len(events))
	assert.EqualValues(t, 10_007+api.EventsPerReply, cursor)

	delete(w.saved, eventKey(15_000))
	_, err = New(w.spec, asWritten, w.saved, 1, epoch)
	assert.ErrorContains(t, err, "event 15001 cannot follow event 14999")
}
