package am

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

// These play what only YARN does, and the embedded resource manager never would.

func spread() records.Request {
	request := sized(128, 0)
	request.AllocationTags, request.Constraints = []string{"a"}, []records.Constraint{records.AntiAffinity(records.NodeScope, "a")}
	return request
}

// counts lists a heartbeat's asks, by the number of each batch.
func counts(request records.AllocateRequest) (rows []string) {
	for _, ask := range request.Asks {
		rows = append(rows, fmt.Sprintf("%d x%d", ask.RequestID%(1<<batchNumberBits), ask.Count))
	}
	return rows
}

func placed(batch, sequence, memoryMiB int64, node records.NodeID) records.AllocateResponse {
	id := int64(testAttempt.Number)<<batchNumberBits + batch
	return records.AllocateResponse{NodeCount: 2, Granted: []records.Container{
		{ID: idOf(sequence), RequestID: id, Node: node, Resource: records.Resource{MemoryMiB: memoryMiB}},
	}}
}

func (l *testLedger) afterPause() records.AllocateRequest {
	l.heartbeat()
	l.accepted(testTime.Add(time.Minute), records.AllocateResponse{NodeCount: 2})
	return l.exchange(records.AllocateResponse{NodeCount: 2})
}

func TestAConstrainedCountIsSentOnceAndThenOnlyAsZero(t *testing.T) {
	l := newTestLedger(t)
	first := l.request(spread())
	l.request(spread())
	l.request(sized(1, 0))
	assert.Equal(t, []string{"1 x2"}, counts(l.exchange(records.AllocateResponse{})), "the plain ask needs a heartbeat of its own")
	assert.Equal(t, []string{"2 x1"}, counts(l.exchange(records.AllocateResponse{})))

	l.request(spread())
	assert.Equal(t, []string{"2 x1"}, counts(l.exchange(placed(1, 1, 128, "a:1"))))
	require.NoError(t, errOf(&first.Future))
	assert.Empty(t, counts(l.exchange(records.AllocateResponse{})), "a grant does not make the count be sent again")

	l.cancel(2, "", nil)
	assert.Equal(t, []string{"2 x0"}, counts(l.exchange(records.AllocateResponse{})))
	l.exchange(placed(2, 2, 128, "b:1"))
	assert.Zero(t, l.pending, "a withdrawn batch's grant serves a request that still waits")
	assert.Equal(t, []string{"1 x0"}, counts(l.exchange(records.AllocateResponse{})))
	assert.Empty(t, l.placements.batches)
}

func TestAGrantThatWillNotDoGoesBack(t *testing.T) {
	l := newTestLedger(t)
	p := l.request(spread())
	require.NoError(t, l.changeBlacklist([]string{"bad"}, nil))
	l.exchange(placed(1, 1, 64, "a:1"))
	assert.Contains(t, l.reasons(p.group, nil)[1], "offered only 64 MiB")
	assert.Equal(t, []records.ContainerID{idOf(1)}, l.exchange(records.AllocateResponse{}).Release)
	assert.Equal(t, []string{"2 x1"}, counts(l.afterPause()))

	l.exchange(placed(2, 2, 128, "bad:1"))
	assert.Equal(t, []records.ContainerID{idOf(2)}, l.exchange(records.AllocateResponse{}).Release)
	assert.Equal(t, []string{"3 x2"}, counts(l.afterPause()), "one more, to get past the blacklisted node")
	l.exchange(placed(3, 3, 128, "a:1"))
	require.NoError(t, errOf(&p.Future))
	assert.Equal(t, []string{"3 x0"}, counts(l.exchange(records.AllocateResponse{})))
}

func TestABatchIsReplacedIfAContainerEndsUnheardOf(t *testing.T) {
	l := newTestLedger(t)
	l.request(spread())
	standIn := endOf(idOf(1), records.ExitAborted)
	standIn.Completed[0].Diagnostics = releasedByMaster
	l.exchange(standIn)
	assert.Empty(t, counts(l.exchange(endOf(idOf(2), records.ExitAborted))))
	assert.Equal(t, []string{"1 x0", "2 x1"}, counts(l.exchange(records.AllocateResponse{})))
}

func TestAnEarlierAttemptsPlacementIsNotTaken(t *testing.T) {
	l := newTestLedger(t)
	p := l.request(spread())
	stale := placed(1, 1, 128, "a:1")
	stale.Granted[0].RequestID -= 1 << batchNumberBits
	l.exchange(stale)
	assert.ErrorIs(t, errOf(&p.Future), errPending)
	assert.Equal(t, []records.ContainerID{idOf(1)}, l.exchange(records.AllocateResponse{}).Release)
}

func memory(mebibytes int64) records.Resource {
	return records.Resource{MemoryMiB: mebibytes, VCores: 1}
}

// holdRunning returns a running container of 256 MiB.
func (l *testLedger) holdRunning() *Container {
	l.notify.Changed = func(*Container, Change, error) {}
	c := l.hold(1)
	c.Resource = memory(256)
	require.NoError(l.t, l.launch(c, ""))
	l.launchAnswered(testTime, c, nil)
	return c
}

func updatedTo(how records.UpdateType, version int32, size records.Resource) records.UpdatedContainer {
	token := records.Token{Password: []byte{byte(version)}}
	return records.UpdatedContainer{Type: how, Container: records.Container{ID: idOf(1), Version: version, Resource: size, Token: token}}
}

// answerUpdate checks the one update of the next heartbeat, and answers it.
func (l *testLedger) answerUpdate(want string, response records.AllocateResponse) {
	l.t.Helper()
	updates := l.exchange(response).Updates
	require.Len(l.t, updates, 1)
	assert.Equal(l.t, want, fmt.Sprintf("%.8s v%d %s", updates[0].Type, updates[0].Version, updates[0].Resource))
}

func answer(updated ...records.UpdatedContainer) records.AllocateResponse {
	return records.AllocateResponse{Updated: updated}
}

func (l *testLedger) answerAsNode(err error) {
	l.t.Helper()
	require.Len(l.t, l.updates.forNodes, 1)
	told := l.updates.forNodes[0]
	l.updates.forNodes = nil
	l.updateAnswered(told, err)
}

func TestNoUpdateIsSentWhileAnIncreaseWaits(t *testing.T) {
	for size, then := range map[int64]records.UpdateType{128: records.Decrease, 256: records.Decrease, 512: records.Decrease, 2048: records.Increase} {
		l := newTestLedger(t)
		c := l.holdRunning()
		unsent, sent := l.update(c, ChangeResize, memory(768)), l.update(c, ChangeResize, memory(1024))
		l.answerUpdate("INCREASE v0 1 GiB, 1 vcore", answer())
		replaced, last := l.update(c, ChangeResize, memory(384)), l.update(c, ChangeResize, memory(size))
		assert.ErrorIs(t, errOf(unsent), ErrCancelled)
		assert.ErrorIs(t, errOf(replaced), ErrCancelled)
		assert.Empty(t, l.exchange(answer(updatedTo(records.Increase, 1, memory(1024)))).Updates)
		l.answerAsNode(nil)
		require.NoError(t, errOf(sent))

		l.answerUpdate(fmt.Sprintf("%.8s v1 %s", then, memory(size)), answer(updatedTo(then, 2, memory(size))))
		l.answerAsNode(nil)
		require.NoError(t, errOf(last))
		assert.Equal(t, memory(size), c.present().Resource)
	}
}

func TestAResizeCanLowerOneAmountAndRaiseAnother(t *testing.T) {
	l := newTestLedger(t)
	c, target := l.holdRunning(), records.Resource{MemoryMiB: 128, VCores: 2}
	resized := l.update(c, ChangeResize, records.Resource{MemoryMiB: 100, VCores: 2})
	l.answerUpdate("DECREASE v0 100 MiB, 1 vcore", answer(updatedTo(records.Decrease, 1, memory(128))))
	l.answerUpdate("INCREASE v1 128 MiB, 2 vcores", answer(updatedTo(records.Increase, 2, target)))
	l.answerAsNode(nil)
	require.NoError(t, errOf(resized))
	assert.Equal(t, target, c.present().Resource)
}

func TestVCoresThatAreNotCountedAreNotAskedFor(t *testing.T) {
	l := newTestLedger(t)
	l.learnScheduler(records.Registration{Maximum: l.maximum, IgnoresVCores: true})
	require.NoError(t, errOf(l.update(l.holdRunning(), ChangeResize, records.Resource{VCores: 2})))
	assert.Empty(t, l.heartbeat().Updates)
}

func TestAnExpiredIncreaseWithdrawsTheOneThatWaits(t *testing.T) {
	l := newTestLedger(t)
	c := l.holdRunning()
	untold := l.update(c, ChangeResize, memory(512))
	l.answerUpdate("INCREASE v0 512 MiB, 1 vcore", answer(updatedTo(records.Increase, 1, memory(512))))
	l.answerAsNode(records.ErrUnavailable)
	assert.ErrorIs(t, errOf(untold), records.ErrUnavailable)
	l.update(c, ChangeResize, memory(1024))
	l.answerUpdate("INCREASE v1 1 GiB, 1 vcore", answer(updatedTo(records.Decrease, 2, memory(256))))
	l.answerUpdate("INCREASE v2 1 GiB, 1 vcore", answer())
}

func TestANodesRefusalOfATokenEndsAnyChange(t *testing.T) {
	for refusal, want := range map[error]error{records.ErrNotFound: ErrEnded, records.ErrUnavailable: records.ErrUnavailable} {
		l := newTestLedger(t)
		resized := l.update(l.holdRunning(), ChangeResize, memory(128))
		l.answerUpdate("DECREASE v0 128 MiB, 1 vcore", answer(updatedTo(records.Decrease, 1, memory(128))))
		l.answerAsNode(refusal)
		assert.ErrorIs(t, errOf(resized), want)
		assert.Empty(t, l.updates.forNodes)
	}
}

func TestATokenThatIsRefusedIsAskedForOnceMore(t *testing.T) {
	l := newTestLedger(t)
	resized := l.update(l.holdRunning(), ChangeResize, memory(512))
	l.answerUpdate("INCREASE v0 512 MiB, 1 vcore", answer(updatedTo(records.Increase, 1, memory(512))))
	l.answerAsNode(records.ErrInvalidContainer)
	wrongVersion := records.RefusedUpdate{ID: idOf(1), Reason: records.UpdateWrongVersion, Version: 1}
	l.answerUpdate("DECREASE v0 256 MiB, 1 vcore", records.AllocateResponse{RefusedUpdates: []records.RefusedUpdate{wrongVersion}})
	l.answerUpdate("DECREASE v1 256 MiB, 1 vcore", answer(updatedTo(records.Decrease, 2, memory(256))))
	l.answerUpdate("INCREASE v2 512 MiB, 1 vcore", answer(updatedTo(records.Increase, 3, memory(512))))
	l.answerAsNode(records.ErrInvalidContainer)
	assert.ErrorIs(t, errOf(resized), records.ErrInvalidContainer)
}

func TestARefusedUpdateFailsWithItsKind(t *testing.T) {
	for reason, want := range map[records.UpdateRefusal]error{
		records.UpdateOutOfRange: records.ErrInvalidResource, records.UpdateOutstanding: records.ErrInvalid, records.UpdateUnsupported: errors.ErrUnsupported,
	} {
		l := newTestLedger(t)
		resized := l.update(l.holdRunning(), ChangeResize, memory(512))
		l.exchange(records.AllocateResponse{RefusedUpdates: []records.RefusedUpdate{{ID: idOf(1), Reason: reason}}})
		assert.ErrorIs(t, errOf(resized), want)
		assert.ErrorContains(t, errOf(resized), string(reason))
	}
}

func TestUpdatesAndAsksWithConstraintsTakeTurns(t *testing.T) {
	l := newTestLedger(t)
	c := l.holdRunning()
	l.request(spread())
	l.update(c, ChangeResize, memory(512))
	first := l.exchange(records.AllocateResponse{})
	assert.Len(t, first.Updates, 1)
	assert.Empty(t, first.Asks)

	l.update(c, ChangeResize, memory(1024))
	second := l.exchange(answer(updatedTo(records.Increase, 1, memory(512))))
	l.answerAsNode(nil)
	assert.Empty(t, second.Updates)
	assert.Equal(t, []string{"1 x1"}, counts(second))
	assert.Len(t, l.exchange(records.AllocateResponse{}).Updates, 1)
}

func TestANodesAnswerFromBeforeARestartIsNotBelieved(t *testing.T) {
	l := newTestLedger(t)
	c := l.holdRunning()
	resized := l.update(c, ChangeResize, memory(512))
	l.answerUpdate("INCREASE v0 512 MiB, 1 vcore", answer(updatedTo(records.Increase, 1, memory(512))))
	l.registered(testTime, records.Registration{})
	l.answerAsNode(nil)
	assert.ErrorIs(t, errOf(resized), errPending)
	assert.Equal(t, memory(256), c.present().Resource)
	l.answerUpdate("DECREASE v0 256 MiB, 1 vcore", answer())
}
