package rm

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

func TestCountsAreAbsoluteAndLowerPrioritiesGoFirst(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	urgent := anywhere(2, 3, size(2048, 1))
	urgent.Priority = 0
	granted := m.ask(anywhere(1, 5, size(1024, 1)), urgent).Granted
	var priorities []int
	for _, container := range granted {
		priorities = append(priorities, container.Priority)
	}
	assert.Equal(t, []int{0, 0, 0, 1, 1}, priorities)
	assert.Equal(t, 3, m.Metrics().PendingContainers)

	m.ask(anywhere(1, 1, size(1024, 1)))
	assert.Equal(t, 1, m.Metrics().PendingContainers)
	response := m.send(records.AllocateRequest{Release: ids(granted[:1])})
	assert.Len(t, response.Granted, 1)
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{granted[0].ID: records.ExitAborted}, exits(response.Completed))
	assert.Equal(t, size(1024, 3), response.Headroom)
}

func TestAnIDOneBehindReplaysAndIgnoresTheBody(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	first := m.ask(anywhere(1, 1, size(1024, 1)))
	again, err := m.Allocate(m.attempt, records.AllocateRequest{Release: ids(first.Granted), Asks: []records.Ask{anywhere(1, 4, size(1024, 1))}})
	require.NoError(t, err)
	assert.Equal(t, first, again)
	assert.Equal(t, 1, m.report(m.app).Containers)

	_, err = m.Allocate(m.attempt, records.AllocateRequest{ResponseID: 5})
	assert.ErrorIs(t, err, records.ErrOutOfSync)
	assert.ErrorContains(t, err, "expect responseId to be 1")
}

func TestResponseIDsWrap(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	m.apps[m.app].attempt.last.ResponseID, m.responseID = math.MaxInt32, math.MaxInt32
	first := m.ask(anywhere(1, 1, size(1024, 1)))
	assert.Zero(t, first.ResponseID)
	m.responseID = math.MaxInt32
	assert.Equal(t, first, m.beat())
}

func TestRegistration(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	id := w.submit(records.Submission{Unmanaged: true})
	attempt := w.report(id).Attempt
	_, err := w.Allocate(attempt, records.AllocateRequest{})
	assert.ErrorIs(t, err, records.ErrNotRegistered)
	assert.ErrorIs(t, w.Finish(attempt, records.FinishRequest{}), records.ErrNotRegistered)

	registration, err := w.Register(attempt, records.RegisterRequest{Host: "h", Port: 1, TrackingURL: "u"})
	require.NoError(t, err)
	assert.Equal(t, records.Registration{Maximum: size(8192, 8), Queue: "default", BlacklistKnown: true}, registration)
	report := w.report(id)
	assert.Equal(t, []any{records.ApplicationRunning, "h", 1, "u"}, []any{report.State, report.Host, report.Port, report.TrackingURL})
	_, err = w.Register(attempt, records.RegisterRequest{})
	assert.ErrorIs(t, err, records.ErrAlreadyRegistered)
}

func TestSizesAreRoundedUpButNotPastTheMaximum(t *testing.T) {
	for _, c := range []struct{ asked, granted records.Resource }{
		{size(1, 0), size(3000, 2)}, {size(3000, 2), size(3000, 2)}, {size(3001, 3), size(6000, 4)}, {size(8000, 8), size(8192, 8)},
	} {
		m := newTestCluster(t, Config{Minimum: size(3000, 2)}, 1).unmanaged()
		assert.Equal(t, c.granted, m.ask(anywhere(1, 1, c.asked)).Granted[0].Resource)
	}
}

func TestOneBadPartRefusesTheWholeHeartbeat(t *testing.T) {
	with := func(change func(*records.Ask)) []records.Ask {
		ask := anywhere(2, 1, size(1024, 1))
		change(&ask)
		return []records.Ask{ask}
	}
	gpu := func(n int64) map[string]int64 { return map[string]int64{"yarn.io/gpu": n} }
	for name, c := range map[string]struct {
		request records.AllocateRequest
		kind    error
		text    string
	}{
		"oversized":         {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Resource.MemoryMiB = 8193 })}, records.ErrInvalidResource, "8 GiB, 8 vcores"},
		"oversized, zero":   {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Resource.VCores, a.Count = 9, 0 })}, records.ErrInvalidResource, "maximum"},
		"negative":          {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Resource.MemoryMiB = -1 })}, records.ErrInvalidResource, "negative"},
		"negative named":    {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Resource.Named = gpu(-1) })}, records.ErrInvalidResource, "negative"},
		"unknown resource":  {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Resource.Named = gpu(1) })}, records.ErrInvalidResource, "yarn.io/gpu"},
		"unknown label":     {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Label = "ssd" })}, records.ErrInvalidResource, `"ssd"`},
		"label on a host":   {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Label, a.Location = "x", "node1" })}, records.ErrInvalidResource, "node1"},
		"no location":       {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Location = "" })}, records.ErrInvalid, "location"},
		"huge count":        {records.AllocateRequest{Asks: with(func(a *records.Ask) { a.Count = math.MaxInt })}, records.ErrInvalid, "count"},
		"blacklist all":     {records.AllocateRequest{BlacklistAdd: []string{"*"}}, records.ErrInvalid, "blacklist"},
		"another's release": {records.AllocateRequest{Release: []records.ContainerID{{Number: 1}}}, records.ErrInvalid, "does not belong"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTestCluster(t, Config{}, 1).unmanaged()
			c.request.Release = append(c.request.Release, m.obtain(1, 0)[0].ID)
			_, err := m.try(c.request)
			assert.ErrorIs(t, err, c.kind)
			assert.ErrorContains(t, err, c.text)
			assert.Empty(t, m.beat().Completed, "the release must not be applied, nor the response id used")
		})
	}
}

func TestAPoolsMaximumBoundsOneContainer(t *testing.T) {
	policy := func(memory int64) scheduler.Config {
		return scheduler.Config{Pools: map[string]scheduler.PoolConfig{"small": {Max: size(memory, 0)}}}
	}
	m := newTestCluster(t, Config{Policy: policy(2048)}, 1).unmanagedIn("small")
	assert.Equal(t, size(2048, 8), m.registration.Maximum)
	_, err := m.try(records.AllocateRequest{Asks: []records.Ask{anywhere(1, 1, size(4096, 1))}})
	assert.ErrorIs(t, err, records.ErrInvalidResource)

	m.Configure(policy(4096))
	assert.True(t, m.HasNews(m.attempt))
	response := m.ask(anywhere(1, 1, size(4096, 1)))
	assert.Equal(t, size(4096, 8), response.Maximum)
	assert.Len(t, response.Granted, 1)
	assert.Zero(t, m.beat().Maximum)
}

func TestProgressIsClamped(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	for _, c := range [][2]float64{{0.5, 0.5}, {math.NaN(), 0}, {7, 1}, {-1, 0}} {
		m.send(records.AllocateRequest{Progress: c[0]})
		assert.Equal(t, c[1], m.report(m.app).Progress)
	}
}

func TestAContainerCompletesOnce(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	held := m.obtain(2, 2)
	assert.False(t, m.HasNews(m.attempt))
	m.exit(held[0].ID, 3)
	assert.True(t, m.HasNews(m.attempt))

	response := m.send(records.AllocateRequest{Release: append(ids(held), held[1].ID)})
	require.Len(t, response.Completed, 2)
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[0].ID: 3, held[1].ID: records.ExitAborted}, exits(response.Completed))
	require.Len(t, m.stops, 1)
	assert.Equal(t, held[1].ID, m.stops[0].Status.ID)

	m.exit(held[1].ID, records.ExitAborted)
	assert.Empty(t, m.send(records.AllocateRequest{Release: ids(held)}).Completed)
}

func TestAnUnstartedGrantExpiresFromItsDelivery(t *testing.T) {
	m := newTestCluster(t, Config{MasterExpiry: time.Hour}, 1).unmanaged()
	m.Inject(func(f *Faults) { f.Held = true })
	m.ask(anywhere(1, 2, size(1024, 1)))
	m.Inject(func(f *Faults) { f.Held = false })
	m.flush()
	m.pass(DefaultExpiry)
	held := m.beat().Granted
	require.NoError(t, m.start(held[0]))
	assert.Equal(t, m.now.Add(DefaultExpiry), m.NextWake())

	m.pass(DefaultExpiry - 1)
	assert.Empty(t, m.beat().Completed)
	m.pass(1)
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[1].ID: records.ExitAborted}, exits(m.beat().Completed))
	assert.ErrorIs(t, m.start(held[1]), records.ErrInvalidContainer)
	assert.ErrorIs(t, m.start(held[0]), records.ErrAlreadyStarted)
}

func TestTheTokenOfAnExpiredIncreaseIsRefused(t *testing.T) {
	m := newTestCluster(t, Config{MasterExpiry: time.Hour}, 1).unmanaged()
	held := m.obtain(1, 1)[0]
	increase := records.ContainerUpdate{ID: held.ID, Type: records.Increase, Resource: held.Resource.Times(2)}
	grown := m.send(records.AllocateRequest{Updates: []records.ContainerUpdate{increase}}).Updated[0].Container
	m.pass(DefaultExpiry)
	assert.ErrorIs(t, m.UpdateContainer(m.attempt, held.Node, grown), records.ErrInvalidContainer)
	shrunk := m.beat().Updated[0].Container
	assert.Equal(t, held.Resource, shrunk.Resource)
	assert.NoError(t, m.UpdateContainer(m.attempt, held.Node, shrunk))
}

func TestPreemptionGivesNoticeFirst(t *testing.T) {
	wait := 5 * time.Second
	w := newTestCluster(t, Config{Policy: scheduler.Config{
		Pools:      map[string]scheduler.PoolConfig{"batch": {}, "web": {Min: size(1024, 0)}},
		Preemption: scheduler.Preemption{BelowMin: &wait, Notice: time.Minute},
	}}, 1)
	batch, web := w.unmanagedIn("batch"), w.unmanagedIn("web")
	newest := batch.obtain(8, 8)[7].ID
	assert.Empty(t, web.ask(anywhere(1, 1, size(1024, 1))).Granted)
	for !w.HasNews(batch.attempt) {
		w.pass(w.NextWake().Sub(w.now))
	}
	response := batch.beat()
	assert.Equal(t, []records.ContainerID{newest}, response.Preemption.Negotiable)
	assert.Empty(t, response.Completed)

	w.pass(time.Minute)
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{newest: records.ExitPreempted}, exits(batch.beat().Completed))
	assert.Len(t, web.beat().Granted, 1)
}

func TestRestartKeepsOnlyWhatRuns(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	w.submit(records.Submission{KeepContainers: true})
	m := w.launched()
	held := m.obtain(3, 2)
	m.exit(held[0].ID, 0)
	m.send(records.AllocateRequest{Asks: []records.Ask{anywhere(2, 1, size(8192, 1))}, BlacklistAdd: []string{"node1"}})

	m.Restart()
	assert.True(t, m.HasNews(m.attempt))
	_, err := m.try(records.AllocateRequest{})
	assert.ErrorIs(t, err, records.ErrNotRegistered)
	assert.ErrorIs(t, m.start(held[2]), records.ErrInvalidContainer)
	m.register()
	assert.Equal(t, ids(held[1:2]), ids(m.registration.Previous))
	assert.Empty(t, m.Holdings(m.app).Asks)

	response := m.send(records.AllocateRequest{Release: ids(held[2:]), Asks: []records.Ask{anywhere(1, 1, size(1024, 1))}})
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[0].ID: 0}, exits(response.Completed), "repeated, and none for the forgotten grant")
	require.Len(t, response.Granted, 1, "the blacklist is forgotten")
	assert.Equal(t, int64(1), response.Granted[0].ID.Epoch())
}
