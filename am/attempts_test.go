package am_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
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

var keeping = am.Application{KeepContainers: true, MaxAttempts: 100}

// attempts submits an application, and hands the test the master of each attempt.
func attempts(t *testing.T, cluster *amtest.Cluster, options am.Options) (records.ApplicationID, <-chan *am.Master) {
	masters := make(chan *am.Master, 100)
	return cluster.Submit(keeping, func(ctx context.Context) error {
		master, err := am.Connect(ctx, options)
		if !assert.NoError(t, err) {
			return err
		}
		masters <- master
		<-ctx.Done()
		return nil
	}), masters
}

func grantTagged(t *testing.T, master *am.Master, tag string) *am.Container {
	return await(t, &master.Request(records.Request{Resource: small.Resource, Tag: tag}).Future)
}

func launchTagged(t *testing.T, master *am.Master, tag string) *am.Container {
	container := grantTagged(t, master, tag)
	await(t, container.Launch(records.Launch{Name: tag + "_0", Command: []string{"serve"}}))
	return container
}

func describeAdopted(master *am.Master) (lines []string) {
	for _, c := range master.Adopted() {
		lines = append(lines, fmt.Sprintf("%s %q %t", c.Tag, c.Name(), c.Launched()))
	}
	return lines
}

func TestAdoptedContainersComeWithTheirTagsAndNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		id, masters := attempts(t, cluster, am.Options{})
		first := <-masters
		running, done := launchTagged(t, first, "web"), launchTagged(t, first, "done")
		grantTagged(t, first, "idle")
		cluster.Exit(done.ID, 0)
		synctest.Wait()

		cluster.CrashMaster(id)
		_, err := running.Exit().Wait(t.Context())
		assert.ErrorIs(t, err, am.ErrShutdown)
		second := <-masters
		require.Equal(t, []string{`web "web_0" true`, `idle "" false`}, describeAdopted(second))
		assert.Equal(t, callbacks.ClusterFault, await(t, second.Adopted()[1].Exit()).Fault)
		synctest.Wait()

		cluster.CrashMaster(id)
		third := <-masters
		require.Equal(t, []string{`web "web_0" true`}, describeAdopted(third))
		cluster.Exit(running.ID, 3)
		exit := await(t, third.Adopted()[0].Exit())
		assert.Equal(t, []any{"web", "web_0", records.ExitStatus(3)}, []any{exit.Container.Tag, exit.Name, exit.Status})
		require.NoError(t, third.Finish(t.Context(), records.Succeeded, ""))
	})
}

func TestAnExitComesAgainIfItsCallbackHadNotReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		exits := make(chan string, 10)
		id := cluster.Submit(keeping, func(ctx context.Context) error {
			master, err := am.Connect(ctx, am.Options{Callbacks: am.Callbacks{Completed: func(exit callbacks.Exit) {
				if exits <- fmt.Sprint(exit.Name, " ", exit.Status); len(exits) == 1 {
					<-ctx.Done()
				}
			}}})
			if err == nil && master.Attempt().Number == 1 {
				launchTagged(t, master, "slow")
				launchTagged(t, master, "queued")
			}
			<-ctx.Done()
			return err
		})
		for _, worker := range cluster.AwaitRunning(2) {
			cluster.Exit(worker.ID, 7)
		}
		<-time.After(time.Minute) // By now the resource manager has long forgotten both.
		for range 2 {
			cluster.CrashMaster(id)
			synctest.Wait()
		}
		require.Len(t, exits, 3)
		assert.Equal(t, []string{"slow_0 exit 7", "slow_0 exit 7", "queued_0 exit 7"}, []string{<-exits, <-exits, <-exits})
	})
}

func TestTheNextAttemptFinishesAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		id, masters := attempts(t, cluster, am.Options{})
		container := launchTagged(t, <-masters, "web")
		cluster.SlowNode(string(container.Node), time.Hour)
		container.Stop()
		synctest.Wait()
		cluster.RestoreNode(string(container.Node))

		cluster.CrashMaster(id)
		began := time.Now()
		exit := await(t, (<-masters).Adopted()[0].Exit())
		assert.Zero(t, time.Since(began))
		assert.Equal(t, records.ExitStopped, exit.Status)
		assert.NoError(t, exit.Err())
	})
}

func TestAContainerThatTheClusterHasForgottenEndsAsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		id, masters := attempts(t, cluster, am.Options{})
		container := grantTagged(t, <-masters, "web")
		cluster.SlowNode(string(container.Node), time.Hour)
		container.Launch(records.Launch{Command: []string{"serve"}})
		synctest.Wait()
		cluster.RestoreNode(string(container.Node))
		cluster.RestartRM()
		synctest.Wait()

		began := time.Now()
		cluster.CrashMaster(id)
		<-masters
		<-time.After(time.Minute)
		cluster.CrashMaster(id)
		assert.Equal(t, callbacks.ClusterFault, await(t, (<-masters).Adopted()[0].Exit()).Fault)
		assert.Equal(t, 2*time.Minute, time.Since(began), "the second crash does not start the wait again")
	})
}

func TestTheStoreOutlivesItsMaster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		id, masters := attempts(t, cluster, am.Options{})
		ctx, first := t.Context(), (<-masters).Store()
		binary := []byte("\x00\xff\n")
		require.NoError(t, first.Write(ctx, map[string][]byte{"job/é\n": binary, "job/gone": {1}, "null": []byte("null")}))
		require.NoError(t, first.Put(ctx, "job/empty", nil))
		require.NoError(t, first.Delete(ctx, "job/gone"))
		binary[0] = 1

		cluster.CrashMaster(id)
		assert.ErrorIs(t, first.Put(ctx, "late", nil), am.ErrClosed)
		cluster.CrashMaster(id)
		<-masters
		for _, store := range []*am.Store{first, (<-masters).Store()} {
			assert.Equal(t, []string{"job/empty", "job/é\n", "null"}, store.Keys(""))
			assert.Equal(t, []string{"job/empty", "job/é\n"}, store.Keys("job/"))
			value, _ := store.Get("job/é\n")
			assert.Equal(t, "\x00\xff\n", string(value))
			_, found := store.Get("job/empty")
			assert.True(t, found)
		}
	})
}

func TestTheStoreRefusesAWriteWholeAndGoesOn(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{})
	ctx, store := t.Context(), cluster.Master(am.Options{}).Store()
	half := make([]byte, 9<<20)
	require.NoError(t, store.Put(ctx, "a", half))
	assert.ErrorIs(t, store.Write(ctx, map[string][]byte{"fine": {}, "b": half}), records.ErrTooLarge)
	assert.ErrorIs(t, store.Put(ctx, strings.Repeat("k", 1025), nil), records.ErrTooLarge)
	assert.ErrorIs(t, store.Write(ctx, map[string][]byte{"fine": {}, "\xff": {}}), records.ErrInvalid)
	assert.ErrorIs(t, store.Put(ctx, "", nil), records.ErrInvalid)
	assert.Equal(t, []string{"a"}, store.Keys(""))
	require.NoError(t, store.Write(ctx, map[string][]byte{"a": nil, "b": half}))

	assert.ErrorIs(t, cluster.Master(am.Options{NoStore: true}).Store().Put(ctx, "a", nil), errors.ErrUnsupported)
}

func TestARequestToShutDownStandsUntilAMasterFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		ctx, client, heard := t.Context(), cluster.Client(), make(chan records.FinishRequest)
		id, masters := attempts(t, cluster, am.Options{Callbacks: am.Callbacks{ShutdownRequested: func(result records.FinishRequest) { heard <- result }}})
		wanted := records.FinishRequest{Status: records.Killed, Diagnostics: "maintenance"}
		require.NoError(t, am.RequestShutdown(ctx, client, id, wanted))
		require.NoError(t, am.RequestShutdown(ctx, client, id, records.FinishRequest{Status: records.Succeeded}))
		assert.Equal(t, wanted, <-heard)
		<-masters
		cluster.CrashMaster(id)
		assert.Equal(t, wanted, <-heard)
		require.NoError(t, (<-masters).Finish(ctx, wanted.Status, wanted.Diagnostics))
		assert.NoError(t, am.RequestShutdown(ctx, client, id, wanted), "it has ended")

		deaf, masters := attempts(t, cluster, am.Options{})
		assert.ErrorIs(t, am.RequestShutdown(ctx, client, deaf, wanted), errors.ErrUnsupported)
		<-masters
		assert.ErrorIs(t, am.RequestShutdown(ctx, client, deaf, records.FinishRequest{}), records.ErrInvalid)
	})
}
