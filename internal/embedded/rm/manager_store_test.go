package rm

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/records"
)

var errFull = errors.New("no space left on device")

// disk is a real store whose writes fail while it is full.
type disk struct {
	*store.Store
	t    *testing.T
	full atomic.Bool
}

func (d *disk) Update(save []store.Record, remove []records.ApplicationID) error {
	if d.full.Load() {
		return errFull
	}
	return d.Store.Update(save, remove)
}

func (d *disk) SaveNode(node store.Node) error {
	if d.full.Load() {
		return errFull
	}
	return d.Store.SaveNode(node)
}

// start starts a manager on the disk, with nodes of 8 GiB.
func (d *disk) start(nodes int) *Manager {
	specs := make([]NodeSpec, nodes)
	for i := range specs {
		specs[i].Capacity = size(8192, 8)
	}
	m, err := New(Config{}, Host{Store: d}, specs...)
	require.NoError(d.t, err)
	d.t.Cleanup(m.Close)
	return m
}

// makeRoom returns once the manager has tried the store again.
func (d *disk) makeRoom() {
	d.full.Store(false)
	time.Sleep(storeRetry)
	synctest.Wait()
}

func withDisk(t *testing.T, test func(*testing.T, *disk)) {
	synctest.Test(t, func(t *testing.T) {
		opened, err := store.Open(filepath.Join(t.TempDir(), "db"))
		require.NoError(t, err)
		t.Cleanup(func() { opened.Close() })
		test(t, &disk{Store: opened, t: t})
	})
}

func stateOf(t *testing.T, m *Manager, id records.ApplicationID) records.ApplicationState {
	t.Helper()
	report, err := m.Application(id)
	require.NoError(t, err)
	return report.State
}

func TestAResultIsNotShownUntilItIsStored(t *testing.T) {
	for want, end := range map[records.FinalStatus]func(*Manager, records.AttemptID) error{
		records.Succeeded: func(m *Manager, id records.AttemptID) error {
			return m.Finish(id, records.FinishRequest{Status: records.Succeeded, Diagnostics: "the outcome"})
		},
		records.Killed: func(m *Manager, id records.AttemptID) error { return m.Kill(id.Application, "the outcome") },
	} {
		withDisk(t, func(t *testing.T, d *disk) {
			m := d.start(1)
			owner, other := newRegisteredMaster(t, m), newRegisteredMaster(t, m)
			require.NoError(t, owner.start("work"))
			id := owner.attempt.Application
			awaited := make(chan records.ApplicationReport, 1)
			go func() {
				report, _ := m.AwaitChange(context.Background(), id, func(r records.ApplicationReport) bool { return r.State.Ended() })
				awaited <- report
			}()

			d.full.Store(true)
			for range 2 {
				err := end(m, owner.attempt)
				assert.ErrorIs(t, err, records.ErrUnavailable)
				assert.ErrorContains(t, err, errFull.Error())
				time.Sleep(time.Minute)
			}
			assert.Empty(t, awaited)
			assert.Equal(t, records.ApplicationRunning, stateOf(t, m, id))
			assert.Len(t, m.Applications(records.ApplicationFilter{States: []records.ApplicationState{records.ApplicationRunning}}), 2)
			attempts, err := m.Attempts(id)
			require.NoError(t, err)
			assert.Zero(t, attempts[0].Finished)
			explanation, err := m.Explain(id)
			require.NoError(t, err)
			assert.Equal(t, []string{waitingForStore}, explanation.Reasons)
			metrics := m.Metrics()
			assert.Equal(t, []int{2, 0, 0}, []int{metrics.Running, metrics.Completed, metrics.Killed})
			assert.ErrorIs(t, m.Health(t.Context()), records.ErrUnavailable)
			_, err = m.Allocate(owner.attempt, records.AllocateRequest{ResponseID: 1})
			assert.ErrorIs(t, err, records.ErrUnavailable)

			assert.Empty(t, m.NodeManager(owner.grant.Node).Running(), "what may be filling the disk is stopped")
			_, err = m.Allocate(other.attempt, records.AllocateRequest{ResponseID: 1})
			assert.NoError(t, err, "other applications go on")

			d.makeRoom()
			shown := <-awaited
			assert.Equal(t, want, shown.FinalStatus)
			assert.NoError(t, end(m, owner.attempt))
			assert.NoError(t, m.Health(t.Context()))
			stored, err := d.Load()
			require.NoError(t, err)
			assert.Equal(t, want, stored.Applications[0].Application.FinalStatus)
			assert.Equal(t, shown.Diagnostics, stored.Applications[0].Application.Diagnostics)
		})
	}
}

func TestASubmissionRunsOnlyOnceItIsStored(t *testing.T) {
	for _, withdrawn := range []bool{false, true} {
		withDisk(t, func(t *testing.T, d *disk) {
			m := d.start(1)
			node := m.NodeManager("node1:8041")
			submission := records.Submission{Resource: size(512, 1), Launch: records.Launch{Command: []string{"master"}}, MaxAttempts: 1}
			submission.ID, _ = m.NewApplication()
			d.full.Store(true)
			for range 2 {
				assert.ErrorIs(t, m.Submit(submission, ""), records.ErrUnavailable)
				time.Sleep(2 * DefaultExpiry)
			}
			_, err := m.Application(submission.ID)
			assert.ErrorIs(t, err, records.ErrUnavailable)
			assert.Empty(t, m.Applications(records.ApplicationFilter{}))
			assert.Zero(t, m.Metrics().Submitted)
			assert.Empty(t, node.Running())

			if withdrawn {
				assert.ErrorIs(t, m.Kill(submission.ID, ""), records.ErrUnavailable)
				d.makeRoom()
				assert.Equal(t, records.ApplicationKilled, stateOf(t, m, submission.ID))
				assert.Empty(t, node.Running())
				return
			}
			d.makeRoom()
			assert.NoError(t, m.Submit(submission, ""))
			assert.Equal(t, records.ApplicationAccepted, stateOf(t, m, submission.ID))
			assert.Len(t, node.Running(), 1)
		})
	}
}

func TestAFailureThatNoCallCausedWaitsForTheStoreToo(t *testing.T) {
	withDisk(t, func(t *testing.T, d *disk) {
		m := d.start(1)
		id := newRegisteredMaster(t, m).attempt.Application
		d.full.Store(true)
		time.Sleep(2 * DefaultExpiry)
		assert.Equal(t, records.ApplicationRunning, stateOf(t, m, id))
		m.Close()
		assert.ErrorContains(t, m.Unstored(), errFull.Error())

		_, err := New(Config{}, Host{Store: d})
		assert.ErrorContains(t, err, errFull.Error(), "a restart has a result to store as well")
		d.full.Store(false)
		assert.Equal(t, records.ApplicationFailed, stateOf(t, d.start(1), id))
	})
}

func nodeStates(m *Manager) map[string]records.NodeState {
	states := map[string]records.NodeState{}
	for _, node := range m.Nodes() {
		states[node.ID.Host()] = node.State
	}
	return states
}

func TestChangesToNodesOutlastARestart(t *testing.T) {
	withDisk(t, func(t *testing.T, d *disk) {
		m := d.start(6)
		busy := newRegisteredMaster(t, m).grant.Node
		require.Equal(t, "node1", busy.Host())
		add := func(name string) error {
			_, err := m.AddNode(NodeSpec{Name: name, Rack: "r", Label: "ssd", Capacity: size(100, 1)})
			return err
		}
		require.NoError(t, errors.Join(
			m.DrainNode(string(busy)), m.ExcludeNode("node2"), m.RemoveNode("node3"),
			m.ExcludeNode("node4"), m.IncludeNode("node4"), m.RemoveNode("node5"), add("node5"),
			add(""), add("passing"), m.RemoveNode("passing"), add("barred"), m.ExcludeNode("barred"), m.RemoveNode("barred"),
		))
		d.full.Store(true)
		assert.ErrorIs(t, m.ExcludeNode("node6"), records.ErrUnavailable)
		assert.ErrorIs(t, add("unstored"), records.ErrUnavailable)
		assert.Equal(t, records.NodeRunning, nodeStates(m)["node6"])
		assert.NotContains(t, nodeStates(m), "unstored")
		d.full.Store(false)

		const running, excluded, gone = records.NodeRunning, records.NodeDecommissioned, records.NodeShutdown
		all := map[string]records.NodeState{
			"node1": gone, "node2": excluded, "node3": gone, "node4": running, "node5": running, "node6": running, "node7": running, "barred": gone,
		}
		for range 2 {
			m.Close()
			m = d.start(6)
			assert.Equal(t, all, nodeStates(m))
			assert.ErrorContains(t, add("barred"), "is excluded")
			replaced, err := m.Node("node5")
			require.NoError(t, err)
			assert.Equal(t, []any{"/r", []string{"ssd"}, size(100, 1)}, []any{replaced.Rack, replaced.Labels, replaced.Capacity})
		}

		// An exclusion is remembered through a start that does not have the node.
		m.Close()
		m = d.start(1)
		assert.Equal(t, map[string]records.NodeState{"node1": gone, "node2": gone, "node5": running, "node7": running, "barred": gone}, nodeStates(m))
		m.Close()
		assert.Equal(t, excluded, nodeStates(d.start(2))["node2"])
	})
}
