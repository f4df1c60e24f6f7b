package am_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// tally counts what callbacks and futures say of each container.
type tally struct {
	mu                            sync.Mutex
	granted, allocated, completed map[records.ContainerID]int
	underNotice                   map[records.ContainerID]bool
}

func (c *tally) count(counts map[records.ContainerID]int, id records.ContainerID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts[id]++
}

// callbacks also checks that notices of preemption and their withdrawals take turns, while the container lasts.
func (c *tally) callbacks(t *testing.T) am.Callbacks {
	c.granted, c.allocated, c.completed = map[records.ContainerID]int{}, map[records.ContainerID]int{}, map[records.ContainerID]int{}
	c.underNotice = map[records.ContainerID]bool{}
	notice := func(id records.ContainerID, given bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		assert.True(t, c.underNotice[id] != given && c.allocated[id] > c.completed[id], "the notice of %s became %t out of turn", id, given)
		c.underNotice[id] = given
	}
	return am.Callbacks{
		Allocated:           func(container *am.Container) { c.count(c.allocated, container.ID) },
		Completed:           func(exit callbacks.Exit) { c.count(c.completed, exit.Container.ID) },
		Preemption:          func(container *am.Container, _ bool) { notice(container.ID, true) },
		PreemptionWithdrawn: func(container *am.Container) { notice(container.ID, false) },
		Error:               func(err error) { t.Error(err) },
	}
}

// TestChaos runs the whole client, with its goroutines and a transport, against every fault at once.
// amtest fails it on a leak, or if the RM's counts do not add up.
func TestChaos(t *testing.T) {
	t.Parallel()
	forChaosSeeds(t, 24, runUnderChaos)
}

// runBriefly ends by itself, or on TERM unless the container is one of those that ignore it.
func runBriefly(ctx context.Context, c amtest.Container) records.ExitStatus {
	signals := c.Signals
	if c.ID.Sequence()%2 == 0 {
		signals = nil
	}
	select {
	case <-ctx.Done():
	case <-signals:
	case <-time.After([]time.Duration{0, 100, 200, 400, 3000}[c.ID.Sequence()%5] * time.Millisecond):
	}
	return 0
}

func runUnderChaos(t chaosRun) (grants int) {
	cluster, seen := amtest.Start(t, amtest.Options{Run: runBriefly}), &tally{}
	calm := cluster.StartChaos(amtest.Chaos{Seed: t.seed, NoShutdown: t.seed%4 != 0})
	master := t.master(cluster, am.Options{Callbacks: seen.callbacks(t.T)})

	// In virtual time, a future that takes an hour would take for ever.
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	var users sync.WaitGroup
	for user := range uint64(6) {
		random := rand.New(rand.NewPCG(t.seed, user))
		users.Go(func() {
			for range 5 {
				if err := useOneContainer(ctx, master, random, seen); !errors.Is(err, am.ErrShutdown) {
					assert.NoError(t, err)
				}
			}
		})
	}
	users.Wait()
	calm()
	<-time.After(5 * time.Second)
	if errors.Is(master.Err(), am.ErrShutdown) {
		return len(seen.granted)
	}
	assert.Zero(t, cluster.Pending())
	checkBlacklist(t.T, master, seen)
	require.NoError(t, master.Finish(ctx, records.Succeeded, ""))

	assert.Equal(t, seen.granted, seen.allocated)
	assert.Equal(t, seen.granted, seen.completed)
	for id, count := range seen.granted {
		assert.Equal(t, 1, count, id)
	}
	return len(seen.granted)
}

// checkBlacklist asks for a container on each node that chaos may have blacklisted. Exactly those
// that the master does not list must be granted.
func checkBlacklist(t *testing.T, master *am.Master, seen *tally) {
	for _, host := range []string{"node2", "node3"} {
		pending := master.Request(records.Request{Resource: small.Resource, Hosts: []string{host}, Strict: true})
		<-time.After(time.Second)
		assert.Equal(t, slices.Contains(master.Blacklisted(), host), !isClosed(pending.Done()), host)
		pending.Cancel()
		if container, err := pending.Wait(t.Context()); err == nil {
			seen.count(seen.granted, container.ID)
			await(t, container.Release())
		}
	}
}

func randomRequest(random *rand.Rand) records.Request {
	request := records.Request{Resource: records.Resource{MemoryMiB: 100 + 28*random.Int64N(3)}, Priority: records.Priority(1 + random.IntN(3))}
	switch random.IntN(10) {
	case 0, 1:
		request.Hosts = []string{"node2"}
	case 2:
		request.Opportunistic = true
	case 3:
		request.AllocationTags, request.Constraints = apart.AllocationTags, apart.Constraints
	}
	return request
}

func useOneContainer(ctx context.Context, master *am.Master, random *rand.Rand, seen *tally) error {
	pending := master.Request(randomRequest(random))
	// Chaos never takes node1 away, so work can go on if that stays off the blacklist.
	hosts := []string{fmt.Sprint("node", 2+random.IntN(2))}
	var err error
	switch random.IntN(10) {
	case 0:
		pending.Cancel()
	case 1:
		master.Cancel(2, 3, 2)
	case 2:
		err = master.Blacklist(hosts, nil)
	case 3:
		err = master.Blacklist(nil, hosts)
	}
	if err != nil {
		return err
	}
	container, err := pending.Wait(ctx)
	if errors.Is(err, am.ErrCancelled) {
		return nil
	} else if err != nil {
		return err
	}
	seen.count(seen.granted, container.ID)
	futures := disturb(container, random)
	if _, err := container.Exit().Wait(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(futures, func(future *am.Future[struct{}]) bool { return !isClosed(future.Done()) }) {
		return errors.New("a launch, a change or a stop was unsettled after the exit")
	}
	return nil
}

// disturb does things to a container without waiting for them, and leaves it bound to end.
func disturb(c *am.Container, random *rand.Rand) (futures []*am.Future[struct{}]) {
	plan := random.IntN(7)
	if plan > 0 {
		futures = append(futures, c.Launch(someJob))
	}
	changes := []func() *am.Future[struct{}]{
		c.Restart, c.Commit, c.Rollback, c.Promote, c.Demote,
		func() *am.Future[struct{}] { return c.Upgrade(command("next")) },
		func() *am.Future[struct{}] { return c.Signal(records.SignalQuit) },
		func() *am.Future[struct{}] { return c.Resize(ofMemory(100 + random.Int64N(2000))) },
	}
	for range random.IntN(2) * random.IntN(5) {
		futures = append(futures, changes[random.IntN(len(changes))]())
	}
	<-time.After(time.Duration(random.IntN(3)) * 50 * time.Millisecond)
	switch plan {
	case 1, 2:
		futures = append(futures, c.Stop())
	case 4:
		futures = append(futures, c.StopWithin(150*time.Millisecond))
	}
	if plan == 0 || plan == 2 || plan == 3 {
		c.Release()
	}
	return futures
}
