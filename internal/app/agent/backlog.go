package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/results"
)

// A worker waits for its backlog once that holds this many runs, or this much of their files. A run
// that is larger is saved alone.
const (
	backlogRuns  = 256
	backlogBytes = 64 << 20
)

// A backlog saves runs while the worker goes on to the next, since making one durable can take longer
// than a task. Runs that end during one write share the next. The master hears of a run only once it is saved.
type backlog struct {
	turns *turns
	runs  chan results.Run
	room  *semaphore.Weighted
	saver sync.WaitGroup
}

// startBacklog saves until ctx ends, or else calls fail with an error that waiting cannot mend.
func startBacklog(ctx context.Context, save func(context.Context, []results.Run) error, turns *turns, fail func(error)) *backlog {
	b := &backlog{turns: turns, runs: make(chan results.Run, backlogRuns), room: semaphore.NewWeighted(backlogBytes)}
	b.saver.Go(func() {
		for batch := b.next(ctx); batch != nil; batch = b.next(ctx) {
			if err := save(ctx, batch); err != nil {
				fail(fmt.Errorf("%w: %w", ErrUnsaved, err))
				return
			}
			b.finish(batch)
		}
	})
	return b
}

// ErrUnsaved is the fault of the results' folder, and of no task. The process should exit with api.ExitUnsaved.
var ErrUnsaved = errors.New("a result is not saved")

func roomFor(run results.Run) int64 {
	return min(max(run.Files.Size(), backlogBytes/backlogRuns), backlogBytes)
}

func (b *backlog) add(ctx context.Context, run results.Run) error {
	if b.room.Acquire(ctx, roomFor(run)) != nil {
		return context.Cause(ctx)
	}
	b.turns.hold(run.Task)
	b.runs <- run
	return nil
}

// next waits for a run, and returns all that are there by then. It returns nil when ctx ends.
func (b *backlog) next(ctx context.Context) (batch []results.Run) {
	select {
	case first := <-b.runs:
		batch = append(batch, first)
	case <-ctx.Done():
		return nil
	}
	for range len(b.runs) {
		batch = append(batch, <-b.runs)
	}
	return batch
}

func (b *backlog) finish(batch []results.Run) {
	saved := make([]api.Result, len(batch))
	for i, run := range batch {
		saved[i] = resultOf(run.Record)
		_ = run.Files.Remove() // If this fails, the node removes them.
		b.room.Release(roomFor(run))
	}
	b.turns.add(saved...)
}

func resultOf(record results.Record) api.Result {
	return api.Result{Task: record.Task, Exit: record.Exit, Milliseconds: record.Ended.Sub(record.Started).Milliseconds()}
}
