package am_test

import (
	"context"
	"errors"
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

func ofMemory(mebibytes int64) records.Resource { return records.Resource{MemoryMiB: mebibytes} }

var (
	oneSmallNode  = amtest.Options{Nodes: []amtest.Node{{Capacity: ofMemory(1024)}}, AllowLeaks: true}
	guaranteed    = records.Request{Resource: ofMemory(256)}
	opportunistic = records.Request{Resource: ofMemory(256), Opportunistic: true}
	apart         = records.Request{
		Resource: ofMemory(256), AllocationTags: []string{"a"}, Constraints: []records.Constraint{records.AntiAffinity(records.NodeScope, "a")},
	}
)

// outcome gives up after an hour, which in virtual time stands for never.
func outcome[T any](t *testing.T, future *am.Future[T]) (T, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	return future.Wait(ctx)
}

func failureOf[T any](t *testing.T, future *am.Future[T]) error {
	_, err := outcome(t, future)
	return err
}

func launchedFor(t *testing.T, master *am.Master, request records.Request) *am.Container {
	t.Helper()
	c, err := outcome(t, &master.Request(request).Future)
	require.NoError(t, err)
	require.NoError(t, failureOf(t, c.Launch(someJob)))
	return c
}

func TestOnlyWhatUsesAFeatureThatIsOffFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		cluster.TurnOff(amtest.PlacementConstraints, amtest.OpportunisticContainers, amtest.Resizing, amtest.Priorities)
		var rejected, changed []error
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{
			Rejected: func(_ records.Request, err error) { rejected = append(rejected, err) },
			Changed:  func(_ *am.Container, _ am.Change, err error) { changed = append(changed, err) },
		}})
		placed, spare := master.Request(apart), master.Request(opportunistic)
		c := launchedFor(t, master, guaranteed)
		_, priorityErr := master.SetPriority(t.Context(), 1)
		errs := []error{failureOf(t, &placed.Future), failureOf(t, &spare.Future), failureOf(t, c.Resize(ofMemory(512))), failureOf(t, c.Demote()), priorityErr}
		for i, setting := range []string{"placement-constraints.handler", "opportunistic-container", "scheduler.class", "opportunistic-container", "scheduler.class"} {
			assert.ErrorIs(t, errs[i], errors.ErrUnsupported)
			assert.ErrorContains(t, errs[i], setting)
		}
		launchedFor(t, master, guaranteed)
		require.NoError(t, master.Close())
		assert.ElementsMatch(t, errs[:2], rejected)
		assert.Equal(t, errs[2:4], changed)
	})
}

func TestAConstrainedRequestOutlastsThePlacementProcessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		cluster.UsePlacementProcessor(true)
		master := cluster.Master(am.Options{})
		first, second := launchedFor(t, master, apart), master.Request(apart)
		time.Sleep(time.Minute)
		assert.Contains(t, second.Why(t.Context()), `It needs a node with no container tagged "a".`)
		assert.Less(t, len(cluster.Heartbeats()), 70, "it asks about once a second")
		first.Release()
		assert.NoError(t, failureOf(t, &second.Future))
	})
}

func TestAnImpossibleChangeFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, amtest.Options{AllowLeaks: true, Nodes: []amtest.Node{{Capacity: ofMemory(1024)}, {Label: "big", Capacity: ofMemory(4096)}}})
		master := cluster.Master(am.Options{})
		idle, err := outcome(t, &master.Request(guaranteed).Future)
		require.NoError(t, err)
		c, stopped, spare := launchedFor(t, master, guaranteed), launchedFor(t, master, guaranteed), launchedFor(t, master, opportunistic)
		stopped.Stop()
		cluster.HoldGrants()
		spare.Promote()
		for words, refused := range map[string]struct {
			future *am.Future[struct{}]
			kind   error
		}{
			"nothing has been launched":      {idle.Resize(ofMemory(512)), records.ErrInvalid},
			"has ended":                      {stopped.Demote(), am.ErrEnded},
			"the largest container is 4 GiB": {c.Resize(ofMemory(8192)), records.ErrInvalidResource},
			"its node has 1 GiB":             {c.Resize(ofMemory(2048)), records.ErrInvalidResource},
			"cannot ask for -1 MiB":          {c.Resize(ofMemory(-1)), records.ErrInvalidResource},
			"only memory and vcores":         {c.Resize(records.Resource{Named: map[string]int64{"gpu": 1}}), errors.ErrUnsupported},
			"promote it has yet to settle":   {spare.Demote(), records.ErrInvalid},
		} {
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			_, err := refused.future.Wait(ended)
			assert.ErrorIs(t, err, refused.kind)
			assert.ErrorContains(t, err, words)
		}
	})
}

func TestAWaitingChangeSaysWhyAndOutlastsARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		master := cluster.Master(am.Options{TrackingURL: "http://localhost/old"})
		master.SetTrackingURL("http://localhost/new")
		c, blocker := launchedFor(t, master, guaranteed), launchedFor(t, master, records.Request{Resource: ofMemory(768)})
		grown := c.Resize(ofMemory(512))
		synctest.Wait()
		reasons := strings.Join(master.Explain(t.Context()).Reasons, " ")
		assert.Contains(t, reasons, "to grow to 512 MiB")
		assert.Contains(t, reasons, "short of free memory")

		cluster.RestartRM()
		cluster.RefuseUpdates(2)
		blocker.Release()
		require.NoError(t, failureOf(t, grown))
		assert.EqualValues(t, 512, c.Size().MemoryMiB)
		assert.EqualValues(t, 512, cluster.Running()[0].Resource.MemoryMiB)
		assert.EqualValues(t, 512, master.Headroom().MemoryMiB)
		report, err := cluster.Client().Application(t.Context(), master.Attempt().Application)
		require.NoError(t, err)
		assert.Equal(t, "http://localhost/new", report.TrackingURL)
	})
}

func TestAnIncreaseThatNoNodeHearsOfExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		c := launchedFor(t, cluster.Master(am.Options{}), guaranteed)
		cluster.SlowNode("node1", time.Hour)
		assert.ErrorIs(t, failureOf(t, c.Resize(ofMemory(512))), records.ErrUnavailable)
		assert.EqualValues(t, 256, c.Size().MemoryMiB)
		assert.EqualValues(t, 512, cluster.Running()[0].Resource.MemoryMiB)
		time.Sleep(11 * time.Minute)
		assert.EqualValues(t, 256, cluster.Running()[0].Resource.MemoryMiB)
	})
}

func TestTheNextAttemptFinishesAnIncrease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		held := make(chan *am.Container)
		id := cluster.Submit(am.Application{KeepContainers: true}, func(ctx context.Context) error {
			master, err := am.Connect(ctx, am.Options{})
			if err != nil {
				return err
			}
			defer master.Close()
			if adopted := master.Adopted(); len(adopted) > 0 {
				held <- adopted[0]
			} else {
				held <- launchedFor(t, master, guaranteed)
			}
			<-ctx.Done()
			return nil
		})
		before := <-held
		cluster.SlowNode("node1", time.Hour)
		before.Resize(ofMemory(512))
		synctest.Wait()
		cluster.SlowNode("node1", 0)
		cluster.CrashMaster(id)

		after := <-held
		time.Sleep(11 * time.Minute)
		assert.EqualValues(t, 512, after.Size().MemoryMiB, "the increase has not expired")
		require.NoError(t, failureOf(t, after.Resize(ofMemory(128))))
		assert.EqualValues(t, 128, after.Size().MemoryMiB)
	})
}

func TestOpportunisticContainersUseOnlyIdleRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		master := cluster.Master(am.Options{})
		big, err := outcome(t, &master.Request(records.Request{Resource: ofMemory(768)}).Future)
		require.NoError(t, err)
		older, newer := launchedFor(t, master, opportunistic), launchedFor(t, master, opportunistic)
		big.Launch(someJob)
		exit, err := outcome(t, newer.Exit())
		require.NoError(t, err)
		assert.Equal(t, records.ExitKilledByNode, exit.Status)
		assert.Equal(t, callbacks.ClusterFault, exit.Fault)

		waiting := master.Request(opportunistic)
		synctest.Wait()
		assert.Contains(t, waiting.Why(t.Context())[0], "is idle")
		cluster.Evict(older.ID)
		assert.NoError(t, failureOf(t, &waiting.Future))
	})
}

func TestAHigherPriorityIsServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := amtest.Start(t, oneSmallNode)
		cluster.HoldGrants()
		first, second := cluster.Master(am.Options{}), cluster.Master(am.Options{})
		first.Request(guaranteed)
		urgent := second.Request(guaranteed)
		cluster.AwaitPending(2)
		inForce, err := second.SetPriority(t.Context(), 7)
		require.NoError(t, err)
		assert.EqualValues(t, 7, inForce)
		cluster.Grant(1)
		assert.NoError(t, failureOf(t, &urgent.Future))
	})
}
