package am_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

var (
	small   = records.Request{Resource: records.Resource{MemoryMiB: 128}}
	someJob = records.Launch{Command: []string{"job"}}
)

func onHost(host string) records.Request {
	return records.Request{Resource: small.Resource, Hosts: []string{host}, Strict: true}
}

// inBubble runs a test in virtual time. Tests here leave containers to Close on purpose.
func inBubble(t *testing.T, test func(*testing.T, *amtest.Cluster)) {
	synctest.Test(t, func(t *testing.T) { test(t, amtest.Start(t, amtest.Options{AllowLeaks: true})) })
}

func await[T any](t *testing.T, future *am.Future[T]) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	value, err := future.Wait(ctx)
	require.NoError(t, err)
	return value
}

func launched(t *testing.T, master *am.Master, request records.Request) *am.Container {
	t.Helper()
	container := await(t, &master.Request(request).Future)
	await(t, container.Launch(someJob))
	return container
}

func TestNothingWaitsForATimer(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		began := time.Now()
		master := cluster.Master(am.Options{})
		container := launched(t, master, small)
		synctest.Wait()
		cluster.Exit(container.ID, 3)
		assert.Equal(t, callbacks.ApplicationFault, await(t, container.Exit()).Fault)
		await(t, launched(t, master, small).Release())
		require.NoError(t, master.Finish(t.Context(), records.Succeeded, ""))
		assert.Zero(t, time.Since(began))
	})
}

func TestCancelRacingAGrantHasOneWinner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		master := cluster.Master(am.Options{})
		var racers sync.WaitGroup
		for i := range 150 {
			pending := master.Request(small)
			var wins atomic.Int32
			var cancels sync.WaitGroup
			for range 3 {
				cancels.Go(func() {
					if i%2 == 0 {
						<-master.Request(records.Request{}).Done()
					}
					if pending.Cancel() {
						wins.Add(1)
					}
				})
			}
			racers.Go(func() {
				container, err := pending.Wait(t.Context())
				if cancels.Wait(); err == nil {
					container.Release()
				}
				assert.Equal(t, errors.Is(err, am.ErrCancelled), wins.Load() == 1)
				assert.LessOrEqual(t, wins.Load(), int32(1))
			})
		}
		racers.Wait()
		synctest.Wait()
		assert.Zero(t, cluster.Pending())
	})
}

func TestAtRestTheCountsAgreeAndSurplusHasGoneBack(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{})
		cluster.Grant(3)
		cluster.OverAllocate(2)
		_, err := operations.Apply(master,
			operations.Request{Request: small, Count: 3},
			operations.Request{Request: records.Request{Resource: small.Resource, Priority: 5}, Count: 10},
		)
		require.NoError(t, err)
		assert.Equal(t, 4, master.Cancel(4, 5))
		synctest.Wait()

		held, err := cluster.Client().Containers(t.Context(), master.Attempt().Application)
		require.NoError(t, err)
		for _, report := range held {
			_, ours := master.Container(report.Container.ID)
			assert.True(t, ours, report.Container.ID)
		}
		assert.Equal(t, 9, len(held)+cluster.Pending())
	})
}

func TestEndingAnEndedContainerSettlesAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		var completions atomic.Int32
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Completed: func(callbacks.Exit) { completions.Add(1) }}})
		cluster.RepeatCompletions(true)
		container := launched(t, master, small)
		cluster.Preempt(container.ID)
		assert.Equal(t, callbacks.ClusterFault, await(t, container.Exit()).Fault)

		expired, cancel := context.WithCancel(t.Context())
		cancel()
		_, stopErr := container.Stop().Wait(expired)
		_, releaseErr := container.Release().Wait(expired)
		_, handleErr := master.Handle(operations.Release{Container: container.ID})
		require.NoError(t, errors.Join(stopErr, releaseErr, handleErr))
		_, err := container.Launch(someJob).Wait(expired)
		require.ErrorIs(t, err, am.ErrEnded)
		_, err = master.Handle(operations.Release{})
		require.ErrorIs(t, err, records.ErrNotFound)
		synctest.Wait()
		assert.EqualValues(t, 1, completions.Load())
	})
}

func TestASlowNodeAndASlowCallbackDelayNothingElse(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		gate := make(chan struct{})
		defer close(gate)
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Allocated: func(*am.Container) { <-gate }}})
		stuck := launched(t, master, onHost("node1"))
		cluster.SlowNode("node1", time.Hour)
		began := time.Now()
		stopped := stuck.Stop()

		other := launched(t, master, onHost("node2"))
		await(t, other.Stop())
		assert.Equal(t, records.ExitStopped, await(t, other.Exit()).Status)
		assert.Zero(t, time.Since(began))

		await(t, stopped)
		assert.Equal(t, records.ExitAborted, await(t, stuck.Exit()).Status, "the stop became a release")
		assert.Equal(t, callbacks.NoFault, await(t, stuck.Exit()).Fault)
		<-time.After(20 * time.Minute)
		assert.NoError(t, master.Err(), "heartbeats kept the master alive")
	})
}

func TestNoRequestWaitsInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{AllowLeaks: true, Nodes: []amtest.Node{{Capacity: records.Resource{MemoryMiB: 1024, VCores: 4}}}})
		master := cluster.Master(am.Options{})
		_, err := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 2048}}).Wait(t.Context())
		require.ErrorIs(t, err, records.ErrInvalidResource)
		assert.ErrorContains(t, err, "the largest container is 1 GiB")

		whole := records.Request{Resource: records.Resource{MemoryMiB: 1024}, Tag: "whole"}
		first, second := master.Request(whole), master.Request(whole)
		synctest.Wait()
		assert.Empty(t, first.Why(t.Context()))
		require.NotEmpty(t, second.Why(t.Context()))
		assert.Contains(t, second.Why(t.Context())[0], "memory")
		waits := master.Explain(t.Context()).Requests
		require.Len(t, waits, 1)
		assert.Equal(t, "whole", waits[0].Tag)
	})
}

func TestARequestThatOnlyTheRMCanRefuseFailsAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{})
		bad, good := master.Request(records.Request{Resource: small.Resource, Label: "nowhere"}), master.Request(small)
		_, err := bad.Wait(t.Context())
		require.ErrorIs(t, err, records.ErrInvalidResource)
		assert.ErrorContains(t, err, "nowhere")
		await(t, &good.Future)
	})
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{AllowLeaks: true})
	before := goleak.IgnoreCurrent()
	client, err := rmclient.New(cluster.Client().Options())
	require.NoError(t, err)
	master, err := am.Unmanaged(t.Context(), client, am.Application{}, am.Options{Callbacks: am.Callbacks{Started: func(*am.Container) {}}})
	require.NoError(t, err)
	container := launched(t, master, small)
	cluster.HoldGrants()
	pending := master.Request(small)

	require.NoError(t, master.Close())

	_, err = pending.Wait(t.Context())
	assert.ErrorIs(t, err, am.ErrClosed)
	_, err = container.Exit().Wait(t.Context())
	assert.ErrorIs(t, err, am.ErrClosed)
	report, err := client.Application(t.Context(), master.Attempt().Application)
	require.NoError(t, err)
	assert.Equal(t, records.Killed, report.FinalStatus)
	require.NoError(t, client.Close())
	goleak.VerifyNone(t, before)
}

func TestACallbackCanFinishTheApplication(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		var master *am.Master
		finished := make(chan error)
		master = cluster.Master(am.Options{Callbacks: am.Callbacks{Started: func(started *am.Container) {
			container, _ := master.Container(started.ID)
			container.Stop()
			master.SetProgress(7)
			finished <- master.Finish(t.Context(), records.Failed, "on purpose")
		}}})
		await(t, &master.Request(small).Future).Launch(someJob)
		require.NoError(t, <-finished)

		report, err := cluster.Client().Wait(t.Context(), master.Attempt().Application)
		require.NoError(t, err)
		assert.Equal(t, records.Failed, report.FinalStatus)
		assert.Equal(t, "on purpose", report.Diagnostics)
		assert.NoError(t, master.Finish(t.Context(), records.Failed, ""))
		assert.ErrorIs(t, master.Finish(t.Context(), records.Succeeded, ""), am.ErrClosed)
	})
}

func TestFinishOutlivesItsContextButWaitsForNoCallback(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		gate := make(chan struct{})
		defer close(gate)
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Allocated: func(*am.Container) { <-gate }}})
		launched(t, master, small)
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()

		require.NoError(t, master.Finish(interrupted, records.Killed, "interrupted"))
		assert.Empty(t, cluster.Running())
	})
}

func TestALaunchCanBeReusedAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{})
		container := await(t, &master.Request(small).Future)
		assert.Zero(t, container.Token, "the owner never sees the secret")
		launch := records.Launch{Command: []string{"first"}, Env: map[string]string{"WHICH": "first"}}
		container.Launch(launch)
		launch.Command[0], launch.Env["WHICH"] = "second", "second"

		got := cluster.AwaitRunning(1)[0].Launch
		assert.Equal(t, []string{"first"}, got.Command)
		assert.Equal(t, "first", got.Env["WHICH"])
	})
}

func TestShutdownSettlesEveryFuture(t *testing.T) {
	for name, end := range map[string]func(*amtest.Cluster, *am.Master) error{
		"asked": func(cluster *amtest.Cluster, _ *am.Master) error { cluster.AskShutdown(); return nil },
		"killed": func(cluster *amtest.Cluster, master *am.Master) error {
			return cluster.Client().Kill(context.Background(), master.Attempt().Application, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
				told := make(chan struct{})
				master := cluster.Master(am.Options{Callbacks: am.Callbacks{Shutdown: func() { close(told) }}})
				cluster.HoldGrants()
				pending := master.Request(small)
				require.NoError(t, end(cluster, master))
				<-told
				<-master.Done()
				_, err := pending.Wait(t.Context())
				assert.ErrorIs(t, err, am.ErrShutdown)
				assert.NoError(t, master.Close())
			})
		})
	}
}

// severable dials a cluster until it is cut.
type severable struct {
	dial  func(context.Context, string, string) (net.Conn, error)
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func (s *severable) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.mu.Lock()
	cut := s.cut
	s.mu.Unlock()
	if cut {
		return nil, errors.New("no route")
	}
	conn, err := s.dial(ctx, network, address)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.conns = append(s.conns, conn)
	}
	return conn, err
}

func (s *severable) setCut(cut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut = cut
	for _, conn := range s.conns {
		conn.Close()
	}
}

func TestAnOutageIsRiddenOutUntilGiveUpAfter(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		options := cluster.Client().Options()
		network := &severable{dial: options.Dial}
		options.Dial = network.Dial
		client, err := rmclient.New(options)
		require.NoError(t, err)
		defer client.Close()
		fatal := make(chan error, 1)
		master, err := am.Unmanaged(t.Context(), client, am.Application{}, am.Options{
			GiveUpAfter: 5 * time.Minute, Callbacks: am.Callbacks{Error: func(err error) { fatal <- err }},
		})
		require.NoError(t, err)
		defer master.Close()

		synctest.Wait()
		network.setCut(true)
		pending := master.Request(small)
		<-time.After(4 * time.Minute)
		network.setCut(false)
		container := await(t, &pending.Future)

		synctest.Wait()
		network.setCut(true)
		_, err = container.Exit().Wait(t.Context())
		require.ErrorIs(t, err, records.ErrUnavailable)
		assert.ErrorContains(t, <-fatal, "no route")
	})
}

func TestTheBlacklistSurvivesARestartOfTheRM(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{})
		require.NoError(t, master.Blacklist([]string{"node1", "node3"}, nil))
		require.ErrorIs(t, master.Blacklist([]string{"*"}, nil), records.ErrInvalid)
		survivor := launched(t, master, small)
		cluster.RestartRM()
		synctest.Wait()
		for range 6 {
			assert.Equal(t, "node2", launched(t, master, small).Node.Host())
		}
		<-time.After(5 * time.Minute)
		_, held := master.Container(survivor.ID)
		assert.True(t, held)
	})
}
