package am_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

func TestHowAGraceEnds(t *testing.T) {
	for name, test := range map[string]struct {
		command string
		// after is called two seconds into a grace of a minute.
		after func(*am.Container)
		takes time.Duration
		want  records.ExitStatus
	}{
		"the command drains": {"drain", func(*am.Container) {}, 5 * time.Second, 9},
		"time is up":         {"deaf", func(*am.Container) {}, time.Minute, records.ExitStopped},
		"a stop":             {"deaf", func(c *am.Container) { c.Stop() }, 2 * time.Second, records.ExitStopped},
		"a release":          {"deaf", func(c *am.Container) { c.Release() }, 2 * time.Second, records.ExitAborted},
		"a kill":             {"deaf", func(c *am.Container) { c.Signal(records.SignalKill) }, 2 * time.Second, 137},
		"no more grace":      {"deaf", func(c *am.Container) { c.StopWithin(0) }, 2 * time.Second, records.ExitStopped},
		"a shorter grace":    {"deaf", func(c *am.Container) { c.StopWithin(time.Second) }, 3 * time.Second, records.ExitStopped},
		"a longer grace":     {"deaf", func(c *am.Container) { c.StopWithin(time.Hour) }, time.Minute, records.ExitStopped},
	} {
		t.Run(name, func(t *testing.T) {
			withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
				container := running(t, cluster.Master(am.Options{}), command(test.command))
				cluster.DropReplies(amtest.CallSignal, 1)
				began := time.Now()
				stopped := container.StopWithin(time.Minute)
				time.Sleep(2 * time.Second)
				assert.False(t, isClosed(stopped.Done()))
				test.after(container)
				exit := await(t, container.Exit())
				await(t, stopped)
				assert.Equal(t, test.takes, time.Since(began).Truncate(time.Second))
				assert.Equal(t, test.want, exit.Status)
				assert.NoError(t, exit.Err())
				assert.Equal(t, []string{test.command, "TERM"}, runs.take())
			})
		})
	}
}

func TestAGraceIsNotWaitedOutWhereNothingRuns(t *testing.T) {
	withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
		master := cluster.Master(am.Options{})
		crashing := command("crash")
		crashing.Retry = records.Retry{Max: 1, DelaySeconds: 600}
		began := time.Now()
		for _, container := range []*am.Container{await(t, &master.Request(small).Future), running(t, master, crashing)} {
			container.StopWithin(time.Hour)
			assert.NoError(t, await(t, container.Exit()).Err())
		}
		assert.Less(t, time.Since(began), time.Second)
		assert.Equal(t, []string{"crash"}, runs.take())
	})
}

func TestTermWaitsForTheLaunchAndForASilentNode(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		container := await(t, &cluster.Master(am.Options{}).Request(onHost("node1")).Future)
		cluster.SlowNode("node1", time.Second)
		launch := container.Launch(command("one"))
		container.StopWithin(5 * time.Minute)
		await(t, launch)
		cluster.SlowNode("node1", time.Minute)
		time.Sleep(2 * time.Minute)
		cluster.SlowNode("node1", 0)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, []records.Signal{records.SignalTerm}, cluster.Signals(container.ID))
		assert.Equal(t, records.ExitStopped, await(t, container.Exit()).Status)
	})
}

func TestTheNextAttemptResumesAGrace(t *testing.T) {
	for _, termArrives := range []bool{true, false} {
		withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
			id, masters := attempts(t, cluster, am.Options{})
			first := <-masters
			container := running(t, first, command("deaf"))
			if !termArrives {
				cluster.SlowNode(container.Node.Host(), time.Hour)
			}
			began := time.Now()
			container.StopWithin(time.Minute)
			time.Sleep(10 * time.Second)
			require.NoError(t, first.Close())
			synctest.Wait()
			cluster.SlowNode(container.Node.Host(), 0)
			cluster.CrashMaster(id)

			second := <-masters
			exit := await(t, second.Adopted()[0].Exit())
			assert.Equal(t, time.Minute, time.Since(began).Truncate(time.Second))
			assert.Equal(t, records.ExitStopped, exit.Status)
			assert.True(t, exit.Asked)
			assert.Equal(t, []string{"deaf", "TERM"}, runs.take())
			require.NoError(t, second.Finish(t.Context(), records.Succeeded, ""))
		})
	}
}

func TestTheNextAttemptCanSettleAnUpgrade(t *testing.T) {
	withDiary(t, func(t *testing.T, cluster *amtest.Cluster, runs *diary) {
		id, masters := attempts(t, cluster, am.Options{})
		await(t, running(t, <-masters, command("one")).Upgrade(command("two")))
		cluster.CrashMaster(id)
		second := <-masters
		await(t, second.Adopted()[0].Rollback())
		assert.Equal(t, []string{"one", "two", "one"}, runs.take())
		require.NoError(t, second.Finish(t.Context(), records.Succeeded, ""))
	})
}
