package amtest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
)

var (
	small = records.Resource{MemoryMiB: 100, VCores: 1}
	work  = records.Launch{Command: []string{"work"}}
)

// bubble runs a test in virtual time, with a cluster and a master.
func bubble(t *testing.T, options amtest.Options, test func(*testing.T, *amtest.Cluster, *am.Master)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, options)
		test(t, cluster, cluster.Master(am.Options{}))
	})
}

func obtain(t *testing.T, master *am.Master) *am.Container {
	t.Helper()
	container, err := master.Request(records.Request{Resource: small}).Wait(t.Context())
	require.NoError(t, err)
	return container
}

func launched(t *testing.T, master *am.Master) *am.Container {
	t.Helper()
	container := obtain(t, master)
	_, err := container.Launch(work).Wait(t.Context())
	require.NoError(t, err)
	return container
}

func exitOf(t *testing.T, container *am.Container) records.ExitStatus {
	t.Helper()
	exit, err := container.Exit().Wait(t.Context())
	require.NoError(t, err)
	return exit.Status
}

func TestTheTestDecidesHowAContainerEnds(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{})
	container := obtain(t, cluster.Master(am.Options{}))
	container.Launch(work)
	running := cluster.AwaitRunning(1)[0]
	assert.Equal(t, work.Command, running.Launch.Command)
	cluster.Exit(running.ID, 3)
	assert.Equal(t, records.ExitStatus(3), exitOf(t, container))
	assert.Empty(t, cluster.Running())
}

func TestRunPlaysTheProcess(t *testing.T) {
	runSimulated := func(ctx context.Context, _ amtest.Container) records.ExitStatus {
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
		return 7
	}
	bubble(t, amtest.Options{Run: runSimulated}, func(t *testing.T, _ *amtest.Cluster, master *am.Master) {
		patient, stopped := launched(t, master), launched(t, master)
		stopped.Stop()
		assert.Equal(t, records.ExitStopped, exitOf(t, stopped))
		assert.Equal(t, records.ExitStatus(7), exitOf(t, patient))
	})
}

func TestRealProcessesNeedNoTestMain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("nodes run processes on Unix only")
	}
	cluster := amtest.Start(t, amtest.Options{Processes: true})
	container := obtain(t, cluster.Master(am.Options{}))
	container.Launch(records.Launch{Command: []string{"sh", "-c", "echo $CONTAINER_ID; exit 5"}})
	assert.Equal(t, records.ExitStatus(5), exitOf(t, container))

	nodes := nmclient.New(cluster.Client(), nmclient.Options{})
	defer nodes.Close()
	log, err := nodes.ReadLog(t.Context(), container.Container, "stdout", 0)
	require.NoError(t, err)
	defer log.Close()
	output, err := io.ReadAll(log)
	require.NoError(t, err)
	assert.Equal(t, container.ID.String()+"\n", string(output))
}

func TestTenMinutesOfExpiryPassInVirtualTime(t *testing.T) {
	bubble(t, amtest.Options{}, func(t *testing.T, _ *amtest.Cluster, master *am.Master) {
		began := time.Now()
		assert.Equal(t, records.ExitAborted, exitOf(t, obtain(t, master)))
		assert.Equal(t, 10*time.Minute, time.Since(began).Round(time.Second))
	})
}

func TestHeldGrantsGoOutByPriority(t *testing.T) {
	bubble(t, amtest.Options{Minimum: records.Resource{MemoryMiB: 1024}}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		cluster.HoldGrants()
		later := master.Request(records.Request{Resource: small, Priority: 9})
		sooner := master.Request(records.Request{Resource: small, Priority: 2})
		cluster.AwaitPending(2)
		assert.Equal(t, small, cluster.Heartbeats()[0].Asks[0].Resource)

		cluster.Grant(1)
		first, err := sooner.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, int64(1024), first.Resource.MemoryMiB)
		synctest.Wait()
		require.Len(t, cluster.Asks(), 1)
		assert.Equal(t, 9, cluster.Asks()[0].Priority)

		cluster.ResumeGrants()
		second, err := later.Wait(t.Context())
		require.NoError(t, err)
		first.Release()
		second.Release()
	})
}

func TestSurplusReachesTheMasterAndComesBack(t *testing.T) {
	bubble(t, amtest.Options{}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		cluster.OverAllocate(1)
		wanted := obtain(t, master)
		synctest.Wait()
		sent := cluster.Heartbeats()
		released := sent[len(sent)-1].Release
		require.Len(t, released, 1)
		assert.NotEqual(t, wanted.ID, released[0])
		wanted.Release()
	})
}

func TestCompletionsAreRepeatedAndReordered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{})
		master := newBareMaster(t, cluster.Client(), sound)
		master.request(3)
		master.heartbeat()
		cluster.RepeatCompletions(true)
		cluster.ReorderCompletions(true)
		request := records.AllocateRequest{ResponseID: 1, Release: master.held}
		var replies [][]int64
		for range 4 {
			response, err := master.session.Allocate(t.Context(), request)
			require.NoError(t, err)
			var sequences []int64
			for _, status := range response.Completed {
				sequences = append(sequences, status.ID.Sequence())
			}
			replies, request = append(replies, sequences), records.AllocateRequest{ResponseID: response.ResponseID}
		}
		assert.Equal(t, [][]int64{{3, 2}, {1, 3, 2}, {1}, nil}, replies)
	})
}

func TestADroppedReplyFollowsAnAppliedCall(t *testing.T) {
	bubble(t, amtest.Options{}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		container := obtain(t, master)
		cluster.DropReplies(amtest.CallStart, 1)
		started := container.Launch(work)
		synctest.Wait()
		assert.Len(t, cluster.Running(), 1)
		assert.False(t, settled(started), "the master has not heard")
		_, err := started.Wait(t.Context())
		require.NoError(t, err)
		container.Release()
	})
}

func settled[T any](future *am.Future[T]) bool {
	select {
	case <-future.Done():
		return true
	default:
		return false
	}
}

func TestARestartMakesTheMasterAskAgain(t *testing.T) {
	bubble(t, amtest.Options{}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		survivor := launched(t, master)
		cluster.HoldGrants()
		pending := master.Request(records.Request{Resource: small})
		cluster.AwaitPending(1)
		cluster.RestartRM()
		cluster.ResumeGrants()
		fresh, err := pending.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, int64(1), fresh.ID.Epoch())
		fresh.Release()
		cluster.Exit(survivor.ID, 0)
		assert.Equal(t, records.ExitSuccess, exitOf(t, survivor))
	})
}

func TestOnlyAMasterThatHeartbeatsOutlivesARoll(t *testing.T) {
	bubble(t, amtest.Options{Expiry: time.Hour}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		asleep := newBareMaster(t, cluster.Client(), sound)
		cluster.RollTokens()
		time.Sleep(16 * time.Minute)
		_, err := asleep.session.Allocate(t.Context(), records.AllocateRequest{})
		assert.ErrorIs(t, err, records.ErrDenied)
		launched(t, master).Release()
	})
}

func TestWaysForTheClusterToEndAContainer(t *testing.T) {
	for name, c := range map[string]struct {
		harm  func(*amtest.Cluster, *am.Container)
		exit  records.ExitStatus
		after time.Duration
	}{
		"lost node":   {func(c *amtest.Cluster, k *am.Container) { c.LoseNode(string(k.Node)) }, records.ExitAborted, 0},
		"silent node": {func(c *amtest.Cluster, k *am.Container) { c.SilenceNode(k.Node.Host()) }, records.ExitAborted, time.Minute},
		"preemption":  {func(c *amtest.Cluster, k *am.Container) { c.Preempt(k.ID) }, records.ExitPreempted, 0},
		"slow node":   {func(c *amtest.Cluster, k *am.Container) { c.SlowNode("node1", time.Second); k.Stop() }, records.ExitStopped, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, amtest.Options{Expiry: time.Minute, Nodes: make([]amtest.Node, 1)}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
				container, began := launched(t, master), time.Now()
				c.harm(cluster, container)
				assert.Equal(t, c.exit, exitOf(t, container))
				assert.Equal(t, c.after, time.Since(began).Round(time.Second))
				cluster.RestoreNode("node1")
				launched(t, master).Release()
			})
		})
	}
}

func TestAFailedLaunchIsAcceptedFirst(t *testing.T) {
	bubble(t, amtest.Options{}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		cluster.FailLaunches(1)
		container := obtain(t, master)
		container.Launch(work)
		assert.Equal(t, records.ExitUnknown, exitOf(t, container))
		launched(t, master).Release()
	})
}

func TestPreemptionNoticeReachesTheMaster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{AllowLeaks: true})
		master := newBareMaster(t, cluster.Client(), sound)
		master.request(1)
		master.heartbeat()
		cluster.WarnOfPreemption(master.held[0])
		response, err := master.session.Allocate(t.Context(), master.next)
		require.NoError(t, err)
		assert.Equal(t, master.held, response.Preemption.Strict)
	})
}

func TestAMasterThatIsShutDownLeaksNothing(t *testing.T) {
	bubble(t, amtest.Options{}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		launched(t, master)
		cluster.AskShutdown()
		<-master.Done()
		assert.ErrorIs(t, master.Err(), am.ErrShutdown)
	})
}

func TestPoolsAndNodesAreTheRealSchedulers(t *testing.T) {
	options := amtest.Options{Config: "pools: {default: {max: {memory: 100}}}", Nodes: []amtest.Node{{Name: "a"}}}
	bubble(t, options, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
		first := obtain(t, master)
		second := master.Request(records.Request{Resource: small})
		cluster.AwaitPending(1)
		cluster.DrainNode("a")
		cluster.AddNode(amtest.Node{Name: "b"})
		cluster.ExcludeNode("b")
		cluster.AddNode(amtest.Node{Name: "c"})
		assert.Equal(t, 1, cluster.Pending())
		cluster.Configure("")
		container, err := second.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "c", container.Node.Host())
		first.Release()
		container.Release()
	})
}

// persevere runs one piece of work to success, whatever the cluster does to it.
func persevere(ctx context.Context, master *am.Master) (tries int, err error) {
	for tries = 1; ; tries++ {
		container, err := master.Request(records.Request{Resource: small}).Wait(ctx)
		if err != nil {
			return tries, err
		}
		container.Launch(work)
		if exit, err := container.Exit().Wait(ctx); err != nil || exit.Status == records.ExitSuccess {
			return tries, err
		}
	}
}

func TestAPersistentMasterGetsThroughChaos(t *testing.T) {
	const pieces = 12
	runSimulated := func(context.Context, amtest.Container) records.ExitStatus { time.Sleep(time.Second); return 0 }
	var mu sync.Mutex
	var retries, shutdowns int
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble(t, amtest.Options{Run: runSimulated}, func(t *testing.T, cluster *amtest.Cluster, master *am.Master) {
				stop := cluster.StartChaos(amtest.Chaos{Seed: seed, Interval: 50 * time.Millisecond})
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				var workers sync.WaitGroup
				for range pieces {
					workers.Go(func() {
						tries, err := persevere(ctx, master)
						mu.Lock()
						defer mu.Unlock()
						if retries += tries - 1; errors.Is(err, am.ErrShutdown) {
							shutdowns++
						} else {
							assert.NoError(t, err)
						}
					})
				}
				workers.Wait()
				stop()
				nodes, err := cluster.Client().Nodes(ctx)
				require.NoError(t, err)
				for _, node := range nodes {
					assert.Equal(t, records.NodeRunning, node.State, "chaos heals")
				}
			})
		})
	}
	assert.Positive(t, retries, "chaos must bite")
	assert.Positive(t, shutdowns)
}
