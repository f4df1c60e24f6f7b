//go:build unix

package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

func containerUpdates(t *testing.T, h *harness) {
	s := h.register(records.Submission{})
	running := s.run("sleep", "600")
	update := func(update records.ContainerUpdate) records.AllocateResponse {
		update.ID = running.ID
		return s.heartbeat(records.AllocateRequest{Updates: []records.ContainerUpdate{update}})
	}
	grown := update(records.ContainerUpdate{Type: records.Increase, Resource: small.Times(2)}).Updated[0].Container
	assert.Equal(t, small.Times(2), grown.Resource)
	assert.Equal(t, []records.RefusedUpdate{{ID: running.ID, Reason: records.UpdateWrongVersion, Version: 1}},
		update(records.ContainerUpdate{Type: records.Demote}).RefusedUpdates)
	for _, impossible := range []records.ContainerUpdate{
		{Version: 1, Type: records.Increase, Resource: small.Times(1000)},
		{Version: 1, Type: records.Decrease, Resource: small.Times(3)}, {Version: 1, Type: records.Decrease, Resource: small.Times(-1)},
	} {
		assert.Equal(t, records.UpdateOutOfRange, update(impossible).RefusedUpdates[0].Reason)
	}

	withdrawn := update(records.ContainerUpdate{Version: 1, Type: records.Increase, Resource: small})
	assert.Empty(t, withdrawn.Updated)
	assert.Empty(t, withdrawn.RefusedUpdates)

	staleToken, unknown := grown, grown
	staleToken.Token = running.Token
	unknown.ID.Number += 100
	errs, err := h.nodes.Update(t.Context(), []records.Container{staleToken, unknown, grown, grown})
	require.NoError(t, err)
	assert.ErrorIs(t, errs[0], records.ErrInvalidContainer)
	assert.ErrorIs(t, errs[1], records.ErrNotFound)
	assert.Equal(t, []error{nil, nil}, errs[2:])
	assert.True(t, update(records.ContainerUpdate{Version: 1, Type: records.Demote}).Updated[0].Container.Opportunistic)

	_, err = s.Allocate(t.Context(), records.AllocateRequest{ResponseID: s.responseID, Updates: []records.ContainerUpdate{{ID: running.ID, Type: "GROW"}}})
	assert.ErrorIs(t, err, records.ErrInvalid)
}

func constraintsAndPriority(t *testing.T, h *harness) {
	added, err := h.client.AddNode(t.Context(), wire.NodeSpec{Capacity: small, Attributes: map[string]string{"rm.yarn.io/disk": "ssd"}})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"disk": "ssd"}, added.Attributes)
	_, err = h.client.AddNode(t.Context(), wire.NodeSpec{Capacity: small, Attributes: map[string]string{"": "ssd"}})
	assert.ErrorIs(t, err, records.ErrInvalid)

	s, placed := h.register(records.Submission{}), ask(1)
	placed.Asks[0].AllocationTags = []string{"a"}
	placed.Asks[0].Constraints = []records.Constraint{records.AnyOf(records.AttributeIs("disk", "ssd"), records.Affinity(records.NodeScope, "b"))}
	_, err = s.Allocate(t.Context(), records.AllocateRequest{Asks: append(ask(1).Asks, placed.Asks...)})
	assert.ErrorContains(t, err, "cannot share a heartbeat")
	assert.Equal(t, added.ID, s.heartbeat(placed).Granted[0].Node)

	for want, set := range map[int32]func(int32) (int32, error){
		3: func(priority int32) (int32, error) { return s.SetPriority(t.Context(), priority) },
		4: func(priority int32) (int32, error) {
			return h.client.SetPriority(t.Context(), s.attempt.Application, priority)
		},
	} {
		inForce, err := set(want)
		require.NoError(t, err)
		report, err := h.client.Application(t.Context(), s.attempt.Application)
		require.NoError(t, err)
		assert.Equal(t, []int32{want, want}, []int32{inForce, report.Priority})
	}
}
