package conformance

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

func at(priority records.Priority) records.Request {
	request := small
	request.Priority = priority
	return request
}

func on(host string) records.Request {
	request := small
	request.Hosts, request.Strict = []string{host}, true
	return request
}

func requestMany(m *am.Master, request records.Request, count int) (pending []*am.Pending) {
	for range count {
		pending = append(pending, m.Request(request))
	}
	return pending
}

func (s *testEnv) grants(pending []*am.Pending) (containers []*am.Container) {
	s.Helper()
	for _, p := range pending {
		containers = append(containers, await(s, &p.Future))
	}
	return containers
}

func grantsFollowPriority(s *testEnv) {
	m := s.master()
	resume := s.hold(m)
	last, second, first := m.Request(at(9)), m.Request(at(1)), m.Request(small)
	resume()
	granted := s.grants([]*am.Pending{first, second, last})
	assert.Equal(s, []int{0, 1, 9}, []int{granted[0].Priority, granted[1].Priority, granted[2].Priority})
	assert.IsIncreasing(s, []int64{granted[0].ID.Sequence(), granted[1].ID.Sequence(), granted[2].ID.Sequence()})
}

func cancel(s *testEnv) {
	m := s.master()
	resume := s.hold(m)
	urgent, lazy := requestMany(m, at(2), 3), requestMany(m, at(3), 2)
	require.NotEmpty(s, urgent[0].Why(s.ctx), "a pending request says why it waits")
	require.True(s, urgent[0].Cancel())
	require.Equal(s, 3, m.Cancel(3, 3, 2))
	resume()
	for _, p := range append(lazy, urgent[0], urgent[2]) {
		_, err := p.Wait(s.ctx)
		assert.ErrorIs(s, err, am.ErrCancelled)
	}
	// Anything still asked for would be granted before a request that is less urgent than all of it.
	s.settlesAt(m, await(s, &urgent[1].Future), s.grant(m, at(4)))
}

func cancelRacingAGrant(s *testEnv) {
	m := s.master()
	began := time.Now()
	s.grant(m, small).Release()
	latency := time.Since(began)
	const rounds = 12
	for round := range rounds {
		p := m.Request(small)
		select { // cancels fall before, around and after the usual moment of the grant
		case <-time.After(2 * latency * time.Duration(round) / rounds):
		case <-p.Done():
		}
		withdrawn := p.Cancel()
		container, err := p.Wait(s.ctx)
		if withdrawn {
			require.ErrorIs(s, err, am.ErrCancelled)
		} else {
			require.NoError(s, err)
			container.Release()
		}
	}
	s.settlesAt(m, s.grant(m, at(2)))
}

func roundedSizes(s *testEnv) {
	m := s.master()
	sized := func(memory int64) *am.Pending {
		return m.Request(records.Request{Resource: records.Resource{MemoryMiB: memory}})
	}
	// The last two are granted at one size, so only their request ids tell them apart.
	granted := s.grants([]*am.Pending{sized(1), sized(minimumMiB + 1), sized(2 * minimumMiB)})
	for i, want := range []int64{minimumMiB, 2 * minimumMiB, 2 * minimumMiB} {
		assert.Equal(s, records.Resource{MemoryMiB: want, VCores: 1}.String(), granted[i].Resource.String())
	}
	assert.NotEqual(s, granted[1].RequestID, granted[2].RequestID)
	s.settlesAt(m, granted...)
}

func impossibleRequests(s *testEnv) {
	m := s.master()
	oversized := m.Request(records.Request{Resource: records.Resource{MemoryMiB: m.Maximum().MemoryMiB + 1}})
	unknown := m.Request(records.Request{Resource: records.Resource{MemoryMiB: 1, Named: map[string]int64{"no-such-thing": 1}}})
	good := m.Request(small)

	_, err := oversized.Wait(s.ctx)
	assert.ErrorIs(s, err, records.ErrInvalidResource)
	assert.ErrorContains(s, err, "8 GiB", "it names the limit")
	_, err = unknown.Wait(s.ctx)
	assert.ErrorIs(s, err, records.ErrInvalidResource)
	s.settlesAt(m, await(s, &good.Future))
}

func strictLocality(s *testEnv) {
	m := s.master()
	nowhere := on("no-such-host")
	nowhere.Priority = 2
	never := m.Request(nowhere)
	var granted []*am.Container
	for _, host := range s.hosts() {
		for _, container := range s.grants(requestMany(m, on(host), 2)) {
			assert.Equal(s, host, container.Node.Host())
			granted = append(granted, container)
		}
	}
	require.GreaterOrEqual(s, len(granted), 4)

	nowhere.Strict, nowhere.Priority = false, 1
	s.settlesAt(m, append(granted, s.grant(m, nowhere))...)
	assert.True(s, never.Cancel(), "a strict request goes nowhere else")
}

// Asking one at a time, while grants flow, sends counts that are already stale.
func surplusGoesBack(s *testEnv) {
	m := s.master()
	var pending []*am.Pending
	for i := range 12 {
		if pending = append(pending, m.Request(small)); i%3 == 2 {
			await(s, &pending[i-2].Future)
		}
	}
	s.settlesAt(m, append(s.grants(pending), s.grant(m, at(2)))...)
}

func operationsAsValues(s *testEnv) {
	granted := make(chan *am.Container, 1)
	m := s.masterOf(am.Application{}, am.Callbacks{Allocated: func(container *am.Container) { granted <- container }})
	resume, kept := s.hold(m), at(1)
	kept.Tag = "kept"
	results := must(operations.Apply(m,
		operations.Request{Request: kept, Count: 1}, operations.Request{Request: at(0), Count: 2},
		operations.Cancel{Priorities: []records.Priority{0}, Count: operations.All},
	))(s)
	assert.Equal(s, 2, results[2].Count)
	assert.Equal(s, 1, m.PendingCount("kept"))
	resume()

	container := <-granted
	assert.Zero(s, m.PendingCount())
	must(m.Handle(operations.Launch{Container: container.ID, Launch: s.shell(`touch "$OUT/started"; exec sleep 600`)}))(s)
	s.awaitFile("started")
	must(m.Handle(operations.Stop{Container: container.ID}))(s)
	exit := await(s, container.Exit())
	assert.NoError(s, exit.Err())
	assert.Equal(s, "kept", exit.Container.Tag)
	s.settlesAt(m)
}
