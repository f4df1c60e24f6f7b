//go:build unix

package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

func containerChanges(t *testing.T, h *harness) {
	s := h.register(records.Submission{})
	running := s.run("sleep", "600")
	change := func(change transport.Change) error {
		change.Container, change.RetryFor = running, time.Minute
		return h.nodes.Change(t.Context(), change)
	}
	next := records.Launch{Command: []string{"sleep", "601"}, Retry: records.Retry{Max: 1, ExitCodes: []records.ExitStatus{3}, DelaySeconds: 2, WindowSeconds: 60}}
	require.NoError(t, change(transport.Change{Kind: transport.Restart}))
	require.NoError(t, change(transport.Change{Kind: transport.Upgrade, Launch: next}))
	require.NoError(t, change(transport.Change{Kind: transport.CheckUpgrade}))
	require.NoError(t, change(transport.Change{Kind: transport.Rollback}))
	assert.ErrorIs(t, change(transport.Change{Kind: transport.Commit}), records.ErrNotUpgraded)
	assert.ErrorIs(t, change(transport.Change{Kind: transport.Upgrade}), records.ErrInvalid)
	assert.ErrorIs(t, change(transport.Change{Kind: transport.Signal}), records.ErrInvalid)
	require.NoError(t, change(transport.Change{Kind: transport.Signal, Signal: records.SignalKill}))
	assert.Equal(t, records.ExitStatus(137), s.exit().ExitStatus)
	assert.ErrorIs(t, change(transport.Change{Kind: transport.Restart}), records.ErrNotFound)

	running = h.register(records.Submission{}).run("sleep", "600")
	running.ID.Attempt.Application.Sequence--
	assert.ErrorIs(t, change(transport.Change{Kind: transport.Restart}), records.ErrDenied, "another application's container")
}
