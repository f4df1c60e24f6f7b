package conformance

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/records"
)

// moving needs a cluster that has, or will make, the queue "batch".
func moving(s *testEnv) {
	m := s.masterOf(am.Application{}, am.Callbacks{})
	id := m.Attempt().Application
	s.grant(m, small)
	for range 2 { // A reply may be lost.
		require.NoError(s, s.rm.Move(s.ctx, id, "batch"))
	}
	report := must(s.rm.Application(s.ctx, id))(s)
	assert.Equal(s, "batch", report.Queue)
	assert.Equal(s, 1, report.Containers)

	root := must(s.rm.Queue(s.ctx, records.RootQueue))(s)
	assert.Equal(s, records.RootQueue, root.Name)
	assert.True(s, slices.ContainsFunc(root.Children, func(q records.Queue) bool { return strings.HasSuffix(q.Name, "batch") }), root)
	for _, name := range []string{"batch", "root.batch"} {
		batch := must(s.rm.Queue(s.ctx, name))(s)
		assert.Equal(s, "batch", strings.TrimPrefix(batch.Name, "root."))
		assert.Positive(s, batch.MaxCapacity)
		assert.False(s, batch.Stopped)
		assert.Empty(s, batch.Children)
	}
	_, err := s.rm.Queue(s.ctx, "root.no.such.queue")
	assert.ErrorIs(s, err, records.ErrNotFound)

	require.NoError(s, s.rm.Kill(s.ctx, id, ""))
	assert.ErrorIs(s, s.rm.Move(s.ctx, id, "default"), records.ErrInvalid)
	id.Sequence += 100000
	assert.ErrorIs(s, s.rm.Move(s.ctx, id, "default"), records.ErrNotFound)
}

func usageOverTime(s *testEnv) {
	m := s.masterOf(am.Application{}, am.Callbacks{})
	id := m.Attempt().Application
	s.grant(m, small)
	var held int64
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		report, err := s.rm.Application(s.ctx, id)
		require.NoError(t, err)
		held = report.MemorySeconds
		assert.Positive(t, held)
	}, scenarioTimeout, poll)
	require.NoError(s, s.rm.Kill(s.ctx, id, ""))
	assert.GreaterOrEqual(s, must(s.rm.Application(s.ctx, id))(s).MemorySeconds, held, "the figure outlasts the application")
}
