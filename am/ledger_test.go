package am

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

var testAttempt = records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 1}, Number: 2}

var testTime = time.Unix(1_700_000_000, 0)

func sized(memoryMiB int64, priority records.Priority) records.Request {
	return records.Request{Resource: records.Resource{MemoryMiB: memoryMiB}, Priority: priority}
}

func idOf(sequence int64) records.ContainerID {
	return records.NewContainerID(testAttempt, 0, sequence)
}

func grantOf(requestID int64, sequences ...int64) (response records.AllocateResponse) {
	for _, sequence := range sequences {
		response.Granted = append(response.Granted, records.Container{ID: idOf(sequence), RequestID: requestID})
	}
	return response
}

func endOf(id records.ContainerID, status records.ExitStatus) records.AllocateResponse {
	return records.AllocateResponse{Completed: []records.ContainerStatus{{ID: id, State: records.ContainerComplete, ExitStatus: status}}}
}

// peek reads a future without waiting: one that has not settled gives errPending.
func peek[T any](f *Future[T]) (T, error) {
	f.mu.Lock()
	done := f.done
	f.mu.Unlock()
	if done != alreadyDone {
		return *new(T), errPending
	}
	return f.Wait(context.Background())
}

var errPending = errors.New("not settled")

func errOf[T any](f *Future[T]) error {
	_, err := peek(f)
	return err
}

// recordTo calls back at once, writing a line per event.
func recordTo(events *[]string) notifier {
	note := func(event string) func(*Container) {
		return func(c *Container) { *events = append(*events, fmt.Sprint(event, " ", c.ID.Sequence())) }
	}
	return notifier{
		Allocated: note("allocated"), Adopted: note("adopted"), Started: note("started"), Stopped: note("stopped"),
		Completed: func(exit *callbacks.Exit) {
			note("completed, fault " + string(exit.Fault) + ",")(&Container{Container: exit.Container})
		},
		Rejected:            func(request records.Request, _ error) { *events = append(*events, "rejected "+request.Tag) },
		NodesUpdated:        func([]records.Node) {},
		Preemption:          func(c *Container, negotiable bool) { note(fmt.Sprint("notice, negotiable ", negotiable, ","))(c) },
		PreemptionWithdrawn: note("withdrawn"),
	}
}

type testLedger struct {
	*ledger
	t      *testing.T
	events []string
}

func newTestLedger(t *testing.T) *testLedger {
	l := &testLedger{t: t}
	l.ledger = newLedger(testAttempt, recordTo(&l.events))
	l.maximum = records.Resource{MemoryMiB: 8192, VCores: 8}
	return l
}

// exchange sends a heartbeat and answers it.
func (l *testLedger) exchange(response records.AllocateResponse) records.AllocateRequest {
	request := l.heartbeat()
	l.accepted(testTime, response)
	return request
}

func (l *testLedger) rows() (rows []string) {
	for _, ask := range l.exchange(records.AllocateResponse{}).Asks {
		rows = append(rows, fmt.Sprintf("id %d %s x%d strict=%t %s", ask.RequestID, ask.Location, ask.Count, ask.Strict, ask.Label))
	}
	return rows
}

func (l *testLedger) hold(sequence int64) *Container {
	p := l.request(sized(1, 0))
	l.exchange(grantOf(p.group.id, sequence))
	c, err := peek(&p.Future)
	require.NoError(l.t, err)
	l.exchange(records.AllocateResponse{})
	l.events = nil
	return c
}

func (l *testLedger) run(sequence int64) *Container {
	c := l.hold(sequence)
	require.NoError(l.t, l.launch(c, ""))
	l.launchAnswered(testTime, c, nil)
	l.events = nil
	return c
}

func TestGrantsMatchByRequestIDOldestFirst(t *testing.T) {
	l := newTestLedger(t)
	first, other, second := l.request(sized(100, 1)), l.request(sized(101, 1)), l.request(sized(100, 1))
	assert.Equal(t, []string{"id 1 * x2 strict=false ", "id 2 * x1 strict=false "}, l.rows())

	response := grantOf(1, 5)
	response.Granted[0].Resource.MemoryMiB = 101
	l.exchange(response)

	c, err := peek(&first.Future)
	require.NoError(t, err)
	assert.Equal(t, idOf(5), c.ID)
	assert.ErrorIs(t, errOf(&second.Future), errPending)
	assert.ErrorIs(t, errOf(&other.Future), errPending)
	assert.Equal(t, []string{"id 1 * x1 strict=false "}, l.rows(), "the count is sent again after a grant")
	assert.Empty(t, l.rows())
}

func TestSurplusGoesBackInSilence(t *testing.T) {
	l := newTestLedger(t)
	l.request(sized(1, 0))
	l.exchange(grantOf(1, 2, 3, 2))
	assert.Equal(t, []records.ContainerID{idOf(3)}, l.exchange(grantOf(1, 4)).Release)
	assert.Equal(t, []records.ContainerID{idOf(4)}, l.exchange(endOf(idOf(3), records.ExitAborted)).Release)
	assert.Equal(t, []string{"allocated 2"}, l.events)
}

func TestCancelTakesPrioritiesInOrderNewestFirst(t *testing.T) {
	l := newTestLedger(t)
	var all []*Pending
	for i, priority := range []records.Priority{2, 2, 5, 5, 1, 0} {
		all = append(all, l.request(sized(int64(1+i), priority)))
	}
	cancelled := func() (indexes []int) {
		for i, p := range all {
			if errors.Is(errOf(&p.Future), ErrCancelled) {
				indexes = append(indexes, i)
			}
		}
		return indexes
	}
	assert.Equal(t, 3, l.cancel(3, "", []records.Priority{5, 7, 2}))
	assert.Equal(t, []int{1, 2, 3}, cancelled())
	assert.Equal(t, 2, l.cancel(2, "", nil), "with no priorities, the least urgent go first")
	assert.Equal(t, []int{0, 1, 2, 3, 4}, cancelled())
	assert.Equal(t, 1, l.cancel(9, "", []records.Priority{0}))
}

func TestCancelByTagSparesOtherRequestsOfTheGroup(t *testing.T) {
	l := newTestLedger(t)
	tagged := func(tag string, priority records.Priority) *Pending {
		request := sized(1, priority)
		request.Tag = tag
		return l.request(request)
	}
	tagged("a", 1)
	tagged("a", 2)
	spared := tagged("b", 1)
	assert.Equal(t, 1, l.cancel(operations.All, "a", []records.Priority{1}))
	assert.Equal(t, 1, l.cancel(operations.All, "a", nil))

	l.exchange(grantOf(1, 2))
	c, err := peek(&spared.Future)
	require.NoError(t, err)
	assert.Equal(t, "b", c.Tag)
	l.exchange(records.AllocateResponse{})
	assert.Empty(t, l.byPriority)
	assert.Empty(t, l.byTag)
	assert.Empty(t, l.groupsByID)
}

func TestLocalityRows(t *testing.T) {
	l := newTestLedger(t)
	l.learnNodes([]records.Node{{ID: "a:1", Rack: "/r1"}})
	request := sized(1, 0)
	request.Hosts, request.Racks, request.Strict, request.Label = []string{"b", "a", "a"}, []string{"/r2"}, true, "gpu"
	p := l.request(request)
	assert.True(t, l.needsNodes)
	assert.Equal(t, []string{
		"id 1 a x1 strict=false ", "id 1 b x1 strict=false ",
		"id 1 /default-rack x1 strict=true ", "id 1 /r1 x1 strict=true ", "id 1 /r2 x1 strict=false ",
		"id 1 * x1 strict=true gpu",
	}, l.rows())

	l.exchange(records.AllocateResponse{UpdatedNodes: []records.Node{{ID: "b:1", Rack: "/r3"}}})
	assert.Contains(t, l.rows(), "id 1 /r3 x1 strict=true ")
	l.withdraw(p, ErrCancelled)
	assert.Equal(t, []string{"id 1 * x0 strict=true gpu"}, l.rows())
}

func TestAnOversizedRequestFailsAtOnceWithTheLimit(t *testing.T) {
	l := newTestLedger(t)
	err := errOf(&l.request(sized(9000, 0)).Future)
	require.ErrorIs(t, err, records.ErrInvalidResource)
	assert.ErrorContains(t, err, "asked for 9000 MiB, 1 vcore, and the largest container is 8 GiB, 8 vcores")
	assert.Empty(t, l.rows())
}

func TestALargerNodeLetsALargerRequestThrough(t *testing.T) {
	l := newTestLedger(t)
	l.exchange(records.AllocateResponse{UpdatedNodes: []records.Node{{State: records.NodeRunning, Capacity: records.Resource{MemoryMiB: 9000, VCores: 1}}}})
	assert.ErrorIs(t, errOf(&l.request(sized(9000, 0)).Future), errPending)
	assert.ErrorIs(t, errOf(&l.request(sized(9001, 0)).Future), records.ErrInvalidResource)
}

func TestAnEndedContainerThatARestartRevivesGoesBack(t *testing.T) {
	l := newTestLedger(t)
	c := l.run(2)
	l.exchange(endOf(c.ID, records.ExitAborted))
	l.registered(testTime, records.Registration{Previous: []records.Container{c.Container}})
	assert.Equal(t, []records.ContainerID{c.ID}, l.heartbeat().Release)
}

func TestARejectedHeartbeatFailsOnlyTheGroupsToBlame(t *testing.T) {
	l := newTestLedger(t)
	c := l.hold(2)
	var all []*Pending
	for size := range int64(40) {
		all = append(all, l.request(sized(1+size, 0)))
	}
	l.release(c)
	isBad := func(ask records.Ask) bool { return ask.Resource.MemoryMiB%16 == 0 }
	counts, released := map[int64]int{}, 0
	for heartbeats := 0; !l.unsent.empty(); heartbeats++ {
		require.Less(t, heartbeats, 60)
		request := l.heartbeat()
		if slices.ContainsFunc(request.Asks, isBad) {
			require.True(t, l.rejected(records.ErrInvalidResource))
			continue
		}
		for _, ask := range request.Asks {
			counts[ask.Resource.MemoryMiB] += ask.Count
		}
		released += len(request.Release)
		l.accepted(testTime, records.AllocateResponse{})
	}
	for i, p := range all {
		if size := int64(i + 1); size%16 == 0 {
			assert.ErrorIs(t, errOf(&p.Future), records.ErrInvalidResource)
		} else {
			assert.Equal(t, 1, counts[size], size)
		}
	}
	assert.Equal(t, 1, released)
	assert.Equal(t, []string{"rejected ", "rejected "}, l.events)
}

func TestACompletionIsReportedOnceInAnyOrder(t *testing.T) {
	l := newTestLedger(t)
	c := l.run(2)
	l.exchange(endOf(c.ID, 3))
	l.exchange(endOf(c.ID, records.ExitAborted))
	earlier := records.NewContainerID(records.AttemptID{Application: testAttempt.Application, Number: 1}, 0, 7)
	l.exchange(endOf(earlier, records.ExitPreempted))
	l.exchange(endOf(earlier, records.ExitPreempted))
	l.exchange(records.AllocateResponse{Previous: []records.Container{{ID: earlier}}})
	assert.Equal(t, []string{"completed, fault application, 2", "completed, fault cluster, 7"}, l.events)

	p := l.request(sized(1, 0))
	l.exchange(endOf(idOf(3), records.ExitAborted))
	l.exchange(grantOf(p.group.id, 3))
	assert.ErrorIs(t, errOf(&p.Future), errPending, "a grant that has already ended uses up no request")
}

func TestStopAndReleaseBothSettle(t *testing.T) {
	l := newTestLedger(t)
	c := l.run(2)
	assert.True(t, l.stop(c))
	assert.False(t, l.stop(c))
	assert.True(t, l.release(c))
	l.exchange(endOf(c.ID, records.ExitAborted))
	l.stopAnswered(c, nil)
	require.NoError(t, errOf(&c.stopped))
	require.NoError(t, errOf(&c.exit))
	assert.Equal(t, []string{"stopped 2", "completed, fault none, 2"}, l.events)
	assert.False(t, l.awaiting())
}

func TestAStopWaitsForItsLaunchAndFallsBackToARelease(t *testing.T) {
	l := newTestLedger(t)
	c := l.hold(2)
	require.NoError(t, l.launch(c, ""))
	assert.ErrorIs(t, l.launch(c, ""), records.ErrAlreadyStarted)
	assert.False(t, l.stop(c))
	assert.True(t, l.launchAnswered(testTime, c, nil))
	l.stopAnswered(c, records.ErrUnavailable)
	assert.Equal(t, []records.ContainerID{c.ID}, l.heartbeat().Release)
}

func TestAProcessThatEndsBeforeTheNodeAnswersWasStarted(t *testing.T) {
	l := newTestLedger(t)
	c := l.hold(2)
	require.NoError(t, l.launch(c, ""))
	l.exchange(endOf(c.ID, 0))
	l.launchAnswered(testTime, c, records.ErrUnavailable)
	require.NoError(t, errOf(&c.launched))
	assert.Equal(t, []string{"started 2", "completed, fault none, 2"}, l.events)
}

func TestTheContainerListGetsTheTimesThatTheLedgerIsGiven(t *testing.T) {
	l := newTestLedger(t)
	c, idle := l.run(2), l.hold(3)
	later := testTime.Add(time.Minute)
	l.complete(later, records.ContainerStatus{ID: c.ID, ExitStatus: 3})
	l.complete(later, records.ContainerStatus{ID: idle.ID, ExitStatus: records.ExitAborted})
	assert.Equal(t, []containerlist.Entry{
		{Container: c.Container, Started: testTime},
		{Container: c.Container, Started: testTime, Finished: later, ExitStatus: new(records.ExitStatus(3))},
	}, l.unlisted, "a container that was never launched is not listed")
}

func TestAFailedLaunchEndsTheContainer(t *testing.T) {
	for cause, fault := range map[error]string{records.ErrInvalid: "application", records.ErrUnavailable: "cluster"} {
		l := newTestLedger(t)
		c := l.hold(2)
		require.NoError(t, l.launch(c, ""))
		l.launchAnswered(testTime, c, cause)
		assert.ErrorIs(t, errOf(&c.launched), cause)
		assert.Equal(t, []records.ContainerID{c.ID}, l.exchange(endOf(c.ID, records.ExitAborted)).Release)
		assert.Equal(t, []string{"completed, fault " + fault + ", 2"}, l.events)
	}
}

func TestARestartedRMIsToldEverything(t *testing.T) {
	l := newTestLedger(t)
	idle, running, leaving := l.hold(2), l.run(3), l.run(4)
	l.request(sized(1, 0))
	l.release(leaving)
	require.NoError(t, l.changeBlacklist([]string{"a", "b"}, []string{"b"}))
	l.exchange(records.AllocateResponse{ResponseID: 9})
	l.heartbeat()

	assert.Equal(t, []*Container{running, leaving}, l.registered(testTime, records.Registration{}))

	request := l.heartbeat()
	assert.Zero(t, request.ResponseID)
	assert.Len(t, request.Asks, 1)
	assert.Equal(t, []string{"a"}, request.BlacklistAdd)
	assert.Equal(t, []records.ContainerID{idle.ID, leaving.ID}, request.Release)
	l.survivorChecked(testTime, running, records.ContainerStatus{State: records.ContainerRunning}, nil)
	assert.Equal(t, []string{"completed, fault cluster, 2"}, l.events, "a grant never launched is void")
	l.survivorChecked(testTime, running, records.ContainerStatus{}, records.ErrUnavailable)
	assert.Equal(t, "completed, fault cluster, 3", l.events[1])
}

func TestAReleaseSurvivesTwoRestarts(t *testing.T) {
	l := newTestLedger(t)
	c := l.hold(2)
	require.NoError(t, l.launch(c, ""))
	l.launchAnswered(testTime, c, records.ErrUnavailable)
	for range 2 {
		l.registered(testTime, records.Registration{})
		assert.Equal(t, []records.ContainerID{c.ID}, l.heartbeat().Release)
	}
}

func TestCloseSettlesEveryFuture(t *testing.T) {
	l := newTestLedger(t)
	c := l.hold(2)
	require.NoError(t, l.launch(c, ""))
	p := l.request(sized(1, 0))
	l.close(ErrShutdown)
	for _, err := range []error{errOf(&p.Future), errOf(&c.launched), errOf(&c.stopped), errOf(&c.exit), errOf(&l.request(sized(1, 0)).Future)} {
		assert.ErrorIs(t, err, ErrShutdown)
	}
}

func TestAnExpiredWaitWithdrawsNothing(t *testing.T) {
	l := newTestLedger(t)
	p := l.request(sized(1, 0))
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := p.Wait(expired)
	require.ErrorIs(t, err, context.Canceled)
	l.exchange(grantOf(1, 2))
	c, err := p.Wait(expired)
	require.NoError(t, err)
	assert.Equal(t, idOf(2), c.ID)
}
