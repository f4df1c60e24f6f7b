package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/tasks/listing"
)

// maxRangesAtOnce bounds the ranges of tasks whose output is looked for together.
const maxRangesAtOnce = 64

// A backlog has the tasks that have been added, and whose output is yet to be printed. It lets adding
// run ahead of printing, since a task may not finish until later ones are in the queue.
type backlog struct {
	mu     sync.Mutex
	ranges []listing.Range
	// grown has a value after each add, and is closed after the last.
	grown chan struct{}
}

func (b *backlog) add(tasks api.Enqueued, _ []string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(b.ranges) - 1; last >= 0 && b.ranges[last].Last == tasks.First-1 {
		b.ranges[last].Last += tasks.Count
	} else {
		b.ranges = append(b.ranges, listing.Range{First: tasks.First, Last: tasks.First + tasks.Count - 1})
	}
	select {
	case b.grown <- struct{}{}:
	default:
	}
	return nil
}

// take waits for the oldest ranges. It returns none once all have been taken.
func (b *backlog) take() []listing.Range {
	for more := true; ; _, more = <-b.grown {
		b.mu.Lock()
		count := min(len(b.ranges), maxRangesAtOnce)
		taken := b.ranges[:count:count]
		b.ranges = b.ranges[count:]
		b.mu.Unlock()
		if count > 0 || !more {
			return taken
		}
	}
}

// enqueueAndWait prints output while it adds tasks. If adding fails, it still waits for those that were added.
func (c *cli) enqueueAndWait(ctx context.Context, master *client.Client, job enqueueJob) error {
	source, _, err := c.taskLogsOf(ctx, job.app)
	if err != nil {
		return err
	}
	adding, stopAdding := context.WithCancelCause(ctx)
	defer stopAdding(nil)
	tasks := &backlog{grown: make(chan struct{}, 1)}
	added := inBackground(func() (struct{}, error) {
		defer close(tasks.grown)
		return struct{}{}, c.enqueue(adding, master, job, tasks.add)
	})
	w := &taskWaiter{cli: c, master: master, source: source, job: job, array: jsonStream{Writer: bufio.NewWriterSize(c.stdout, pieceBytes)}}
	for ranges := tasks.take(); len(ranges) > 0; ranges = tasks.take() {
		if err = w.print(ctx, ranges); err != nil {
			stopAdding(errors.New("stopped adding tasks"))
			break
		}
	}
	if c.json {
		w.array.end()
		err = withWriteError(err, w.array.Flush())
	}
	return errors.Join(err, (<-added).err, w.failed.Err("these tasks did not succeed"), explainDenied(w.missing), w.ended)
}

// A taskWaiter prints the output of one command's tasks.
type taskWaiter struct {
	*cli
	master *client.Client
	source listing.Source
	job    enqueueJob
	array  jsonStream

	failed listing.Names
	// missing names output that could not be read.
	missing error
	// gone is set once there is no master to ask. If that has left tasks without success, ended says so.
	gone, ended error
}

// print waits for some tasks, and prints their output. Its error ends the command.
func (w *taskWaiter) print(ctx context.Context, ranges []listing.Range) error {
	var states api.TaskStates
	for i := 0; i < len(ranges) && w.gone == nil; i++ {
		some, err := w.master.AwaitTasks(ctx, w.job.service, api.Enqueued{First: ranges[i].First, Count: ranges[i].Last - ranges[i].First + 1})
		if errors.Is(err, client.ErrEnded) {
			w.gone = err // The logs still say how the tasks ended.
		} else if err != nil {
			return err
		}
		states.Succeeded, states.Failed = append(states.Succeeded, some.Succeeded...), append(states.Failed, some.Failed...)
	}
	list, err := w.list(ctx, ranges, states)
	if err != nil {
		return err
	}
	defer list.Close()
	var unwritten error
	missing := list.EachOutput(ctx, func(t *listing.Task, output *listing.Output, _ int) error {
		unwritten = w.printTask(t, output)
		return unwritten
	})
	if err := cmp.Or(unwritten, w.array.Flush(), context.Cause(ctx)); err != nil {
		return err
	}
	w.missing = errors.Join(w.missing, missing)
	return nil
}

// list reads all the logs only if there is no master to say which tasks have succeeded.
func (w *taskWaiter) list(ctx context.Context, ranges []listing.Range, states api.TaskStates) (*listing.List, error) {
	if w.gone != nil {
		return listing.Collect(ctx, w.source, listing.Selection{Service: w.job.service, Ranges: ranges}, true)
	}
	return listing.Recent(ctx, w.source, w.job.service, ranges, states)
}

func (w *taskWaiter) printTask(t *listing.Task, output *listing.Output) error {
	stdout := io.Writer(w.array.Writer)
	if t.State != listing.Succeeded {
		stdout, w.ended = w.stderr, w.gone
		w.failed.Add(t)
	}
	switch {
	case w.json:
		return w.array.writeTask(t, output)
	case output == nil:
		return nil
	}
	// The only task's output stays byte for byte, and that of several is lines.
	endLine := len(w.job.arguments) != 1 || t.State != listing.Succeeded
	return errors.Join(copyTaskOutput(stdout, output.Stdout, endLine), copyTaskOutput(w.stderr, output.Stderr, true))
}
