package rm

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// registeredMaster is a master with one grant that it has not started.
type registeredMaster struct {
	attempt records.AttemptID
	node    NodeSession
	grant   records.Container
}

func withManager(t *testing.T, test func(*testing.T, *Manager)) {
	synctest.Test(t, func(t *testing.T) {
		m, err := New(Config{}, Host{})
		require.NoError(t, err)
		defer m.Close()
		_, err = m.AddNode(NodeSpec{Capacity: size(8192, 8)})
		require.NoError(t, err)
		test(t, m)
	})
}

func newRegisteredMaster(t *testing.T, m *Manager) registeredMaster {
	id, _ := m.NewApplication()
	require.NoError(t, m.Submit(records.Submission{ID: id, Unmanaged: true}, ""))
	attempt, _, err := m.MasterToken(id)
	require.NoError(t, err)
	_, err = m.Register(attempt, records.RegisterRequest{})
	require.NoError(t, err)
	response, err := m.Allocate(attempt, records.AllocateRequest{Asks: []records.Ask{anywhere(1, 1, size(1024, 1))}})
	require.NoError(t, err)
	node, err := m.OpenNode("node1", response.NodeTokens[0].Token)
	require.NoError(t, err)
	return registeredMaster{attempt, node, response.Granted[0]}
}

func (n registeredMaster) start(command ...string) error {
	return n.node.Start([]wire.Start{{Container: n.grant, Launch: records.Launch{Command: command}}})[0]
}

func TestANodeAnswersAsYARNsDoes(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		owner, stranger := newRegisteredMaster(t, m), newRegisteredMaster(t, m)
		id := []records.ContainerID{owner.grant.ID}
		assert.ErrorIs(t, owner.node.Stop(id)[0], records.ErrNotFound)
		assert.ErrorIs(t, owner.start(), records.ErrInvalid)
		require.NoError(t, owner.start("work"), "neither refusal spoils the grant")
		assert.ErrorIs(t, owner.start("work"), records.ErrAlreadyStarted)

		assert.ErrorIs(t, stranger.node.Stop(id)[0], records.ErrDenied)
		_, errs := stranger.node.Status(id)
		assert.ErrorIs(t, errs[0], records.ErrDenied)

		for range 2 {
			assert.NoError(t, owner.node.Stop(id)[0])
		}
		statuses, errs := owner.node.Status(id)
		require.NoError(t, errs[0])
		assert.Equal(t, records.ExitStopped, statuses[0].ExitStatus)
		assert.ErrorIs(t, owner.start("work"), records.ErrAlreadyStarted, "even after its end")
	})
}

func TestAReleaseEndsTheContainerOnItsNode(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		owner := newRegisteredMaster(t, m)
		require.NoError(t, owner.start("work"))
		_, err := m.Allocate(owner.attempt, records.AllocateRequest{ResponseID: 1, Release: []records.ContainerID{owner.grant.ID}})
		require.NoError(t, err)
		assert.Empty(t, m.NodeManager(owner.grant.Node).Running())
	})
}

func TestNewsWakesOnlyItsOwnMaster(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		owner, stranger := newRegisteredMaster(t, m), newRegisteredMaster(t, m)
		require.NoError(t, owner.start("work"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		time.AfterFunc(time.Second, func() { owner.node.Stop([]records.ContainerID{owner.grant.ID}) })
		assert.True(t, m.AwaitNews(ctx, owner.attempt))
		assert.Equal(t, time.Second, time.Since(began))
		assert.False(t, m.AwaitNews(ctx, stranger.attempt))
	})
}

func TestExpiryNeedsNoCallToHappen(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		owner, began := newRegisteredMaster(t, m), time.Now()
		require.NoError(t, owner.start("work"))
		time.Sleep(time.Minute)
		_, err := m.Allocate(owner.attempt, records.AllocateRequest{ResponseID: 1})
		require.NoError(t, err)

		report, err := m.AwaitChange(t.Context(), owner.attempt.Application, func(report records.ApplicationReport) bool { return report.State.Ended() })
		require.NoError(t, err)
		assert.Equal(t, records.ApplicationFailed, report.State)
		assert.Equal(t, time.Minute+DefaultExpiry, time.Since(began))
	})
}

func TestAClosedManagerTakesNothingNew(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		owner := newRegisteredMaster(t, m)
		require.NoError(t, owner.start("work"))
		require.NoError(t, m.Health(t.Context()))
		m.Close()
		assert.Empty(t, m.NodeManager(owner.grant.Node).Running())
		id, _ := m.NewApplication()
		assert.ErrorIs(t, m.Submit(records.Submission{ID: id, Unmanaged: true}, ""), records.ErrUnavailable)
	})
}
