//go:build unix

package nm

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

// slowUpgrade starts a container, and an upgrade of it whose file comes when send is closed.
func slowUpgrade(r *testNode) (id records.ContainerID, upgrade func(context.Context) error, send chan struct{}) {
	asked, send := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		close(asked)
		select {
		case <-send:
		case <-request.Context().Done():
		}
	}))
	r.Cleanup(func() { r.close(); server.Close() })
	old := script("sleep 100")
	old.Retry.Max = records.RetryForever
	id = r.start(old)
	next := script("ls")
	next.Files = []records.LaunchFile{{Name: "slow", URL: server.URL + "/slow"}}
	upgrade = func(ctx context.Context) error { return r.node.Change(id, "key").Upgrade(ctx, next) }

	ctx, cancel := context.WithCancel(r.Context())
	go func() { <-asked; cancel() }()
	require.ErrorIs(r, upgrade(ctx), ErrPending)
	return id, upgrade, send
}

func TestAnUpgradeGoesOnAfterItsCallerHasLeft(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	id, upgrade, send := slowUpgrade(r)
	status, err := r.node.Status(id)
	require.NoError(t, err)
	assert.False(t, status.Fetching, "the old command runs on meanwhile")
	close(send)
	assert.Equal(t, records.ExitSuccess, r.exit().ExitStatus)
	assert.Equal(t, "slow\n", r.log(id, "stdout"))
	assert.NoError(t, upgrade(t.Context()), "its result is known even after the container's end")
}

func TestAnEndDuringAnUpgradesFetchIsFinal(t *testing.T) {
	for want, end := range map[records.ExitStatus]func(*Node, records.ContainerID){
		records.ExitStopped: func(n *Node, id records.ContainerID) { n.Stop(id, records.ExitStopped, "") },
		3:                   func(n *Node, id records.ContainerID) { assert.NoError(t, n.Exit(id, 3, "")) },
	} {
		r := newTestNode(t, MachineConfig{})
		id, upgrade, _ := slowUpgrade(r)
		end(r.node, id)
		assert.Equal(t, want, r.exit().ExitStatus)
		assert.ErrorIs(t, upgrade(t.Context()), records.ErrNotFound)
	}
}

func TestAStopEndsThePauseBeforeARetry(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	launch := script("exit 3")
	launch.Retry = records.Retry{Max: 1, DelaySeconds: 3600}
	id := r.start(launch)
	r.node.mu.Lock()
	c := r.node.live[id]
	r.node.await(t.Context(), c, func() bool { return c.pause != nil })
	r.node.mu.Unlock()
	r.node.Stop(id, records.ExitStopped, "")
	assert.Equal(t, records.ExitStopped, r.exit().ExitStatus)
	r.node.Close()
	left, err := filepath.Glob(filepath.Join(r.dir, "local", "*", "container_*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}
