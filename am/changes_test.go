package am_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

func command(name string) records.Launch { return records.Launch{Command: []string{name}} }

// A diary is a list that several goroutines add to.
type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) add(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
}

// take returns, once all is quiet, the lines since the last call.
func (d *diary) take() []string {
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	lines := d.lines
	d.lines = nil
	return lines
}

// play notes each run and signal. The command "crash" fails at once, and "drain" ends 5 s after a signal.
func (d *diary) play(ctx context.Context, container amtest.Container) records.ExitStatus {
	name := container.Launch.Command[0]
	if d.add(name); name == "crash" {
		return 3
	}
	var drained <-chan time.Time
	for {
		select {
		case signal := <-container.Signals:
			if d.add(string(signal)); name == "drain" {
				drained = time.After(5 * time.Second)
			}
		case <-drained:
			return 9
		case <-ctx.Done():
			if len(container.Signals) == 0 {
				return 0
			}
		}
	}
}

func withDiary(t *testing.T, test func(t *testing.T, cluster *amtest.Cluster, runs *diary)) {
	synctest.Test(t, func(t *testing.T) {
		runs := &diary{}
		test(t, amtest.Start(t, amtest.Options{Run: runs.play, AllowLeaks: true}), runs)
	})
}

func running(t *testing.T, master *am.Master, launch records.Launch) *am.Container {
	container := await(t, &master.Request(small).Future)
	await(t, container.Launch(launch))
	synctest.Wait()
	return container
}

func (d *diary) callbacks() am.Options {
	return am.Options{Callbacks: am.Callbacks{
		Changed: func(_ *am.Container, change am.Change, err error) {
			d.add(fmt.Sprintf("%s %t", change, err == nil))
		},
		Completed: func(exit callbacks.Exit) { d.add(exit.Status.String()) },
	}}
}

func TestChangesAreMadeInOrderAndOnceThoughRepliesAreLost(t *testing.T) {
	withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
		var heard diary
		container := running(t, cluster.Master(heard.callbacks()), command("one"))
		for _, call := range []amtest.Call{amtest.CallSignal, amtest.CallRestart, amtest.CallUpgrade, amtest.CallCommit, amtest.CallRollback} {
			cluster.DropReplies(call, 5)
		}
		container.Signal(records.SignalQuit)
		container.Restart()
		container.Upgrade(command("two"))
		container.Rollback()
		container.Upgrade(command("three"))
		await(t, container.Commit())
		assert.Equal(t, []string{"one", "QUIT", "one", "two", "one", "three"}, runs.take())

		cluster.DropReplies(amtest.CallSignal, 5)
		await(t, container.Signal(records.SignalKill))
		assert.Equal(t, []string{"signal true", "restart true", "upgrade true", "rollback true", "upgrade true", "commit true", "signal true", "exit 137"}, heard.take())
	})
}

func TestChangesThatCannotBeMadeFailAtOnce(t *testing.T) {
	withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
		master := cluster.Master(am.Options{})
		idle, container := await(t, &master.Request(small).Future), running(t, master, command("one"))
		began := time.Now()
		assert.ErrorIs(t, failureOf(t, idle.Restart()), records.ErrInvalid)
		assert.ErrorIs(t, failureOf(t, container.Signal("HUP")), records.ErrInvalid)
		assert.ErrorIs(t, failureOf(t, container.Upgrade(records.Launch{})), records.ErrInvalid)
		assert.ErrorIs(t, failureOf(t, container.Rollback()), records.ErrInvalid)
		assert.NoError(t, failureOf(t, container.Commit()))
		container.StopWithin(time.Hour)
		assert.ErrorIs(t, failureOf(t, container.Restart()), am.ErrEnded)
		assert.NoError(t, failureOf(t, container.Signal(records.SignalQuit)))
		assert.Equal(t, []string{"one", "TERM", "QUIT"}, runs.take())
		require.NoError(t, master.Close())
		assert.ErrorIs(t, failureOf(t, container.Restart()), am.ErrClosed)
		assert.Less(t, time.Since(began), time.Second)
	})
}

func TestAnUpgradeThatFailsIsRolledBackAndReportedOnce(t *testing.T) {
	for _, commits := range []bool{false, true} {
		withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
			var heard diary
			container := running(t, cluster.Master(heard.callbacks()), command("one"))
			broken := command("crash")
			broken.Retry = records.Retry{Max: 2, DelaySeconds: 10}
			await(t, container.Upgrade(broken))
			want := []string{"upgrade true", "upgrade false"}
			if time.Sleep(15 * time.Second); commits {
				time.Sleep(5*time.Second + time.Millisecond)
				err := failureOf(t, container.Commit())
				assert.ErrorIs(t, err, records.ErrNotUpgraded)
				assert.ErrorContains(t, err, "exit 3")
				want = append(want, "commit false")
			}
			time.Sleep(time.Minute)
			assert.Equal(t, []string{"one", "crash", "crash", "crash", "one"}, runs.take())
			assert.Equal(t, want, heard.take())
		})
	}
}

func TestAFailureAfterCommitEndsTheContainer(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		container := running(t, cluster.Master(am.Options{}), command("one"))
		cluster.FailUpgrades(container.ID, true)
		assert.ErrorIs(t, failureOf(t, container.Upgrade(command("two"))), records.ErrNotUpgraded)
		assert.ErrorIs(t, failureOf(t, container.Commit()), records.ErrNotUpgraded)
		assert.Equal(t, command("one"), cluster.Running()[0].Launch)

		cluster.FailUpgrades(container.ID, false)
		container.Upgrade(command("two"))
		await(t, container.Commit())
		assert.Equal(t, command("two"), cluster.Running()[0].Launch)
		cluster.Exit(container.ID, 3)
		assert.Equal(t, records.ExitStatus(3), await(t, container.Exit()).Status)
	})
}

func TestOldRetriesStopCounting(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		launch := command("one")
		launch.Retry = records.Retry{Max: 1, WindowSeconds: 60}
		container := running(t, cluster.Master(am.Options{}), launch)
		for _, pause := range []time.Duration{61 * time.Second, 61 * time.Second, 59 * time.Second} {
			cluster.Exit(container.ID, 1)
			time.Sleep(pause)
			require.False(t, isClosed(container.Exit().Done()))
		}
		cluster.Exit(container.ID, 2)
		assert.Equal(t, records.ExitStatus(2), await(t, container.Exit()).Status)
	})
}

func TestADeadNodeHoldsUpOnlyItsOwnChanges(t *testing.T) {
	withDiary(t, func(t *testing.T, cluster *amtest.Cluster, _ *diary) {
		master := cluster.Master(am.Options{})
		stuck, free := launched(t, master, onHost("node1")), launched(t, master, onHost("node2"))
		cluster.SilenceNode("node1")
		began := time.Now()
		first, second, third := stuck.Restart(), stuck.Restart(), stuck.Restart()
		await(t, free.Restart())
		assert.Zero(t, time.Since(began))
		err := failureOf(t, first)
		assert.ErrorIs(t, err, records.ErrUnavailable)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 30*time.Second, time.Since(began))
		cluster.LoseNode("node1")
		assert.ErrorIs(t, failureOf(t, second), am.ErrEnded)
		assert.ErrorIs(t, failureOf(t, third), am.ErrEnded)
	})
}

// The bubble also fails the test if a goroutine is left.
func TestEndingSettlesChangesAndGraces(t *testing.T) {
	forEachEnding(t, func(t *testing.T, cluster *amtest.Cluster, end func(*am.Master) error) {
		master := cluster.Master(am.Options{})
		container := launched(t, master, onHost("node1"))
		await(t, container.Upgrade(command("two")))
		cluster.SlowNode("node1", time.Hour)
		futures := []*am.Future[struct{}]{container.Restart(), container.Signal(records.SignalQuit), container.StopWithin(time.Hour)}
		synctest.Wait()
		require.NoError(t, end(master))
		for _, future := range futures {
			assert.True(t, isClosed(future.Done()))
		}
		assert.Empty(t, cluster.Running())
	})
}
