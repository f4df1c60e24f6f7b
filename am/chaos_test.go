package am_test

import (
	"context"
	"errors"
	"math/rand/v2"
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

// tally counts what callbacks and futures say of each container.
type tally struct {
	mu                            sync.Mutex
	granted, allocated, completed map[records.ContainerID]int
}

func (c *tally) count(counts map[records.ContainerID]int, id records.ContainerID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts[id]++
}

// TestChaos runs the whole client, goroutines and REST included, against every
// fault at once. amtest fails it on a leak, or if the RM's counts do not add up.
func TestChaos(t *testing.T) {
	t.Parallel()
	am.ForSeeds(t, 40, func(seed uint64) {
		synctest.Test(t, func(t *testing.T) { runUnderChaos(t, seed) })
	})
}

func runUnderChaos(t *testing.T, seed uint64) {
	cluster := amtest.Start(t, amtest.Options{Run: func(ctx context.Context, c amtest.Container) records.ExitStatus {
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(c.ID.Sequence()%5) * 100 * time.Millisecond):
		}
		return 0
	}})
	seen := &tally{granted: map[records.ContainerID]int{}, allocated: map[records.ContainerID]int{}, completed: map[records.ContainerID]int{}}
	calm := cluster.StartChaos(amtest.Chaos{Seed: seed, NoShutdown: seed%4 != 0})
	master := cluster.Master(am.Options{Callbacks: am.Callbacks{
		Allocated: func(c *am.Container) { seen.count(seen.allocated, c.ID) },
		Completed: func(exit callbacks.Exit) { seen.count(seen.completed, exit.Container.ID) },
		Error:     func(err error) { t.Error(err) },
	}})

	// In virtual time, a future that takes an hour would take for ever.
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	var users sync.WaitGroup
	for user := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, user))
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
		return
	}
	assert.Zero(t, cluster.Pending())
	require.NoError(t, master.Finish(ctx, records.Succeeded, ""))

	assert.Equal(t, seen.granted, seen.allocated)
	assert.Equal(t, seen.granted, seen.completed)
	for id, count := range seen.granted {
		assert.Equal(t, 1, count, id)
	}
}

func useOneContainer(ctx context.Context, master *am.Master, random *rand.Rand, seen *tally) error {
	request := records.Request{Resource: records.Resource{MemoryMiB: 100 + 28*random.Int64N(3)}, Priority: records.Priority(1 + random.IntN(3))}
	if random.IntN(5) == 0 {
		request.Hosts = []string{"node2"}
	}
	pending := master.Request(request)
	switch random.IntN(8) {
	case 0:
		pending.Cancel()
	case 1:
		master.Cancel(2, 3, 2)
	}
	container, err := pending.Wait(ctx)
	if errors.Is(err, am.ErrCancelled) {
		return nil
	} else if err != nil {
		return err
	}
	seen.count(seen.granted, container.ID)

	var futures []<-chan struct{}
	plan := random.IntN(6)
	if plan > 0 {
		futures = append(futures, container.Launch(someJob).Done())
	}
	<-time.After(time.Duration(random.IntN(3)) * 50 * time.Millisecond)
	if plan == 1 || plan == 2 {
		futures = append(futures, container.Stop().Done())
	}
	if plan == 0 || plan == 2 || plan == 3 {
		container.Release()
	}
	if _, err := container.Exit().Wait(ctx); err != nil {
		return err
	}
	for _, done := range futures {
		select {
		case <-done:
		default:
			return errors.New("a launch or stop was unsettled after the exit")
		}
	}
	return nil
}
