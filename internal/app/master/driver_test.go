package master

import (
	"context"
	"iter"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

// follow yields an application's events from the first, until a call fails.
func follow(ctx context.Context, master *client.Client) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		var list api.EventList
		for err := error(nil); err == nil; list, err = master.Events(ctx, new(list.Cursor), true) {
			for _, event := range list.Events {
				if !yield(event) {
					return
				}
			}
		}
	}
}

// awaitEvent returns the application's first event of a type.
func (h *harness) awaitEvent(kind api.EventType) api.Event {
	ctx, cancel := context.WithTimeout(h.t.Context(), hangTime)
	defer cancel()
	for event := range follow(ctx, h.client) {
		if event.Type == kind {
			return event
		}
	}
	require.FailNow(h.t, "no such event came", kind)
	return api.Event{}
}

// hold requests containers with no command, and waits for them.
func (h *harness) hold(count int) (held []records.ContainerID) {
	request, err := h.client.Request(h.t.Context(), api.Request{Resources: records.Resource{MemoryMiB: 128}, Count: &count})
	require.NoError(h.t, err)
	_, err = h.client.AwaitRequest(h.t.Context(), request.ID, func(text string) {
		id, err := records.ParseContainerID(text)
		require.NoError(h.t, err)
		held = append(held, id)
	})
	require.NoError(h.t, err)
	return held
}

func TestALaunchReachesItsNodeAsWrittenAndOnce(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		const body = `{"command": ["echo", "$HOME 'a b'"], "env": {"A": "$B"}, "name": "job"}`
		path := "/containers/" + h.hold(1)[0].String() + "/launch"
		code, first := h.call("POST", path, body, api.IdempotencyHeader, "k")
		require.Equal(t, http.StatusOK, code, first)
		launch := h.cluster.AwaitRunning(1)[0].Launch
		assert.Equal(t, []string{"job", "$B", "echo", "$HOME 'a b'"}, append([]string{launch.Name, launch.Env["A"]}, launch.Command...))

		_, repeated := h.call("POST", path, body, api.IdempotencyHeader, "k")
		assert.Equal(t, first, repeated)
		for _, path := range []string{path, "/containers/" + h.config.Container.String() + "/launch"} {
			code, refusal := h.call("POST", path, body)
			assert.Equal(t, http.StatusConflict, code)
			assert.Contains(t, refusal, "AlreadyStartedException")
		}
	})
}

func TestAWaitForEventsEndsWithTheNext(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		id := h.hold(1)[0]
		_, listing := h.call("GET", "/containers", "")
		assert.Contains(t, listing, `"cursor":1}`)
		began := time.Now()
		_, reply := h.call("GET", "/events?after=1&wait=20s", "")
		assert.JSONEq(t, `{"events": [], "cursor": 1}`, reply)
		assert.Equal(t, 20*time.Second, time.Since(began))

		for i, step := range []struct {
			act  func(records.ContainerID)
			want api.EventType
		}{
			{h.cluster.WarnOfPreemption, api.EventPreemption},
			{h.cluster.WithdrawPreemption, api.EventPreemptionWithdrawn},
			{h.cluster.Preempt, api.EventExited},
		} {
			time.AfterFunc(5*time.Second, func() { step.act(id) })
			list, err := h.client.Events(t.Context(), new(int64(i+1)), true)
			require.NoError(t, err)
			require.NotEmpty(t, list.Events)
			assert.Equal(t, step.want, list.Events[0].Type)
		}
		exit := h.awaitEvent(api.EventExited)
		assert.Equal(t, api.ClusterFault, exit.Fault)
		assert.EqualValues(t, records.ExitPreempted, *exit.Container.ExitStatus)

		for _, query := range []string{"after=99", "after=-1", "after=", "after=x", "wait=2m"} {
			code, _ := h.call("GET", "/events?"+query, "")
			assert.Equal(t, http.StatusBadRequest, code, query)
		}
	})
}

func TestACursorThatIsTooOldIsGone(t *testing.T) {
	const containers = api.KeptEvents/2 + 1 // Each is granted, and then starts.
	huge := amtest.Options{Nodes: []amtest.Node{{Capacity: records.Resource{MemoryMiB: 128 * containers, VCores: containers}}}}
	inBubble(t, "", huge, func(t *testing.T, h *harness) {
		_, err := h.client.Request(t.Context(), api.Request{Resources: records.Resource{MemoryMiB: 128}, Count: new(containers), Command: []string{"serve"}})
		require.NoError(t, err)
		awaitStatus(t, h.client, func(s api.Status) bool { return s.Requests.Running == containers })
		code, reply := h.call("GET", "/events?after=0", "")
		assert.Equal(t, http.StatusGone, code)
		assert.Contains(t, reply, `"EventsDroppedException","message":"events 1 to 2 are gone`)
	})
}

func TestAFollowerThatIsBetweenCallsHearsOfTheEnd(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		h.hold(1)
		list, err := h.client.Events(t.Context(), nil, true)
		require.NoError(t, err)
		require.NoError(t, h.client.Shutdown(t.Context(), api.Outcome{Status: api.Killed}))
		synctest.Wait()
		list, err = h.client.Events(t.Context(), &list.Cursor, true)
		require.NoError(t, err)
		assert.Equal(t, &api.Outcome{Status: api.Killed, Cause: api.CauseKilled, Requested: true}, list.Events[0].Outcome)
		assert.Equal(t, records.Killed, h.result().FinalStatus)
	})
}
