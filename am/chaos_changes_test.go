package am_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

// TestChaosWithUpdates waits for each resize, promotion and demotion, and checks its result.
func TestChaosWithUpdates(t *testing.T) {
	t.Parallel()
	forChaosSeeds(t, 12, func(t chaosRun) int {
		cluster := amtest.Start(t, amtest.Options{})
		calm := cluster.StartChaos(amtest.Chaos{Seed: t.seed, NoShutdown: true})
		master := t.master(cluster, am.Options{})
		var users sync.WaitGroup
		var updates atomic.Int64
		for user := range uint64(5) {
			random := rand.New(rand.NewPCG(t.seed, user))
			users.Go(func() {
				for range 3 {
					updateOneContainer(t.T, master, random, &updates)
				}
			})
		}
		users.Wait()
		calm()
		time.Sleep(5 * time.Second)
		require.NoError(t, master.Finish(t.Context(), records.Succeeded, ""))
		return int(updates.Load())
	})
}

func updateOneContainer(t *testing.T, master *am.Master, random *rand.Rand, updates *atomic.Int64) {
	c, err := outcome(t, &master.Request([]records.Request{guaranteed, opportunistic, apart}[random.IntN(3)]).Future)
	if !assert.NoError(t, err) {
		return
	}
	c.Launch(someJob)
	for i := 0; i < 4 && err == nil; i++ {
		switch size := 100 + random.Int64N(3000); {
		case !c.Guaranteed():
			err = failureOf(t, c.Promote())
			assert.True(t, err != nil || c.Guaranteed())
		case size < 800:
			err = failureOf(t, c.Demote())
			assert.True(t, err != nil || !c.Guaranteed())
		default:
			err = failureOf(t, c.Resize(ofMemory(size)))
			assert.True(t, err != nil || c.Size().MemoryMiB >= size)
		}
		if err == nil {
			updates.Add(1)
		}
	}
	if err != nil {
		assert.ErrorIs(t, err, am.ErrEnded)
	}
	assert.NoError(t, failureOf(t, c.Release()))
}

// TestChaosWithUpgrades waits for each commit and rollback, and checks what the container then runs.
func TestChaosWithUpgrades(t *testing.T) {
	t.Parallel()
	forChaosSeeds(t, 8, upgradeUnderChaos)
}

// With this seed an upgrade can still be waiting at a slow node when its connection breaks, and must not be made after its repeat.
func TestAnUpgradeThatWaitsAtASlowNodeIsMadeOnce(t *testing.T) {
	const seed = 1798761103047068865
	synctest.Test(t, func(t *testing.T) { upgradeUnderChaos(chaosRun{T: t, seed: seed, front: lossyFront(seed)}) })
}

func upgradeUnderChaos(t chaosRun) int {
	cluster := amtest.Start(t, amtest.Options{})
	var reported, asked, upgrades atomic.Int64
	master := t.master(cluster, am.Options{Callbacks: am.Callbacks{Changed: func(_ *am.Container, change am.Change, _ error) {
		if change != am.ChangeUpgrade {
			reported.Add(1)
		}
	}}})
	calm := cluster.StartChaos(amtest.Chaos{Seed: t.seed, NoShutdown: true})
	var users sync.WaitGroup
	for user := range uint64(6) {
		users.Go(func() {
			container := await(t.T, &master.Request(small).Future)
			container.Launch(command("0"))
			upgradeAtRandom(t.T, cluster, container, rand.New(rand.NewPCG(t.seed, user)), &asked, &upgrades)
			container.StopWithin(time.Second)
			await(t.T, container.Exit())
		})
	}
	users.Wait()
	calm()
	require.NoError(t, master.Finish(t.Context(), records.Succeeded, ""))
	assert.Equal(t, asked.Load(), reported.Load())
	return int(upgrades.Load())
}

// upgradeAtRandom checks that a container runs the last launch whose commit worked.
func upgradeAtRandom(t *testing.T, cluster *amtest.Cluster, container *am.Container, random *rand.Rand, asked, upgrades *atomic.Int64) {
	want := command("0")
	for i := range 8 {
		next := command(fmt.Sprint(i + 1))
		upgrade := container.Upgrade(next)
		if random.IntN(2) == 0 {
			asked.Add(1)
			container.Restart()
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		asked.Add(1)
		var err error
		if failureOf(t, upgrade) == nil && random.IntN(4) == 0 {
			err = failureOf(t, container.Rollback())
		} else if err = failureOf(t, container.Commit()); err == nil {
			want = next
			upgrades.Add(1)
		}
		if err != nil && !errors.Is(err, records.ErrNotUpgraded) {
			assert.ErrorIs(t, err, am.ErrEnded)
			return
		}
		for _, runs := range cluster.Running() {
			if runs.ID == container.ID {
				assert.Equal(t, want, runs.Launch)
			}
		}
	}
}
