package rm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

func TestAMoveTakesContainersAndRequestsToTheOtherPool(t *testing.T) {
	w := newTestCluster(t, Config{Policy: scheduler.Config{Pools: map[string]scheduler.PoolConfig{
		"small": {Max: size(2048, 0)}, "tiny": {Max: size(256, 0)},
	}}}, 1)
	id := w.submit(records.Submission{Queue: "root.small"})
	m := w.launched()
	require.Len(t, m.ask(anywhere(1, 3, size(1024, 1))).Granted, 1)

	assert.ErrorContains(t, w.Move(id, "nowhere"), "the pools are default, small, tiny")
	assert.ErrorContains(t, w.Move(id, "tiny"), "its master needs")
	assert.Equal(t, "small", w.report(id).Queue)

	require.NoError(t, w.Move(id, "root.default"))
	assert.Contains(t, w.flush().News, id)
	response := m.beat()
	assert.Len(t, response.Granted, 2)
	assert.Equal(t, size(8192, 8), response.Maximum)
	assert.Equal(t, size(3584, 4), w.Pools()[0].Used)
	assert.Len(t, w.Applications(records.ApplicationFilter{Queue: "root.default"}), 1)
}

func TestTheHighestPriorityInAPoolIsServedFirst(t *testing.T) {
	for _, order := range []scheduler.Order{scheduler.Fair, scheduler.FIFO} {
		w := newTestCluster(t, Config{Policy: scheduler.Config{Pools: map[string]scheduler.PoolConfig{"default": {Order: order}}}}, 1)
		first, second := w.unmanaged(), w.unmanaged()
		held := second.obtain(8, 0)
		first.ask(anywhere(1, 2, size(1024, 1)))
		second.ask(anywhere(1, 2, size(1024, 1)))

		require.NoError(t, w.SetPriority(second.app, 1))
		explanation, err := w.Explain(first.app)
		require.NoError(t, err)
		assert.Contains(t, explanation.Reasons, "It first serves 1 application of higher priority.")
		assert.Len(t, second.send(records.AllocateRequest{Release: ids(held[:1])}).Granted, 1)

		require.NoError(t, w.SetPriority(second.app, -1))
		assert.Empty(t, second.send(records.AllocateRequest{Release: ids(held[1:2])}).Granted)
		assert.Len(t, first.beat().Granted, 1)
	}
}

func TestASubmissionsPriorityDecidesWhichMasterStartsNext(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	holder := w.unmanaged()
	held := holder.obtain(8, 0)
	w.submit(records.Submission{})
	urgent := w.submit(records.Submission{Priority: 1})
	holder.send(records.AllocateRequest{Release: ids(held[:1])})
	assert.Equal(t, urgent, w.launched().app)
}

func TestAnApplicationIsKilledAtItsLatestExpiry(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	extended, brief, finished := w.unmanaged(), w.unmanaged(), w.unmanaged()
	submitted := w.submit(records.Submission{LifetimeSeconds: 90})
	assert.ErrorIs(t, w.SetExpiry(brief.app, epoch), records.ErrInvalid)
	require.NoError(t, w.SetExpiry(extended.app, epoch.Add(time.Second)))
	require.NoError(t, w.SetExpiry(finished.app, epoch.Add(time.Second)))
	require.NoError(t, w.SetExpiry(brief.app, epoch.Add(time.Minute)))
	require.NoError(t, w.SetExpiry(extended.app, epoch.Add(2*time.Minute)))
	require.NoError(t, w.Finish(finished.attempt, records.FinishRequest{Status: records.Succeeded}))
	w.flush()
	assert.Equal(t, epoch.Add(time.Minute), w.NextWake())

	w.pass(time.Minute)
	assert.Equal(t, records.ApplicationKilled, w.report(brief.app).State)
	assert.Equal(t, "killed because its lifetime ended at 2030-01-01T00:01:00Z", w.report(brief.app).Diagnostics)
	assert.Equal(t, records.ApplicationRunning, w.report(extended.app).State)
	assert.Equal(t, records.ApplicationAccepted, w.report(submitted).State)
	w.pass(time.Minute)
	assert.Equal(t, records.ApplicationKilled, w.report(submitted).State)
	assert.Equal(t, records.ApplicationKilled, w.report(extended.app).State)
	assert.Equal(t, records.Succeeded, w.report(finished.app).FinalStatus)
}

func TestChangesAreStoredBeforeTheyShowAndOutliveTheCluster(t *testing.T) {
	withDisk(t, func(t *testing.T, d *disk) {
		m := d.start(1)
		id, expiry := newRegisteredMaster(t, m).attempt.Application, time.Now().Add(time.Hour).UTC()
		expect := func(queue string, priority int32, expiry time.Time) {
			t.Helper()
			app, err := m.Details(id)
			require.NoError(t, err)
			assert.Equal(t, []any{queue, priority, expiry}, []any{app.Application.Queue, app.Priority, app.Expiry})
		}
		d.full.Store(true)
		assert.ErrorIs(t, m.Move(id, "batch"), records.ErrUnavailable)
		assert.ErrorIs(t, m.SetPriority(id, 4), records.ErrUnavailable)
		assert.ErrorIs(t, m.SetExpiry(id, expiry), records.ErrUnavailable)
		expect("default", 0, time.Time{})
		d.makeRoom()
		expect("batch", 4, expiry)

		m = d.start(1) // The first cluster is not closed, as in a crash.
		expect("batch", 4, expiry)
	})
}

func TestAQueueThatWasStoredAsAPathIsFoundByName(t *testing.T) {
	id := records.ApplicationID{ClusterTime: 1, Sequence: 1}
	w := newTestCluster(t, Config{Recovered: []store.Record{
		{Application: records.ApplicationReport{ID: id, Queue: "root.batch", State: records.ApplicationFinished}},
	}}, 1)
	assert.True(t, w.KnowsQueue("batch"))
	assert.Len(t, w.Applications(records.ApplicationFilter{Queue: "root.batch"}), 1)
}
