package listing

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
)

// The first look takes so much of the end of each index, and so many of the workers that have ended. Each
// further look takes widening times as much.
const (
	firstTailBytes    = 16 << 10
	firstEndedWorkers = 2
	widening          = 4
)

// Recent is Collect for tasks of one service that were added lately, and will not run again. The ranges
// are in order. The states are the master's, and lack what it could not tell before it ended.
//
// It reads no master's log, and of the workers' indexes only as much, from their ends, as it takes to find
// the tasks. So its cost does not grow with the queue's history. A task with no run is given no input.
func Recent(ctx context.Context, source Source, name string, ranges []Range, states api.TaskStates) (*List, error) {
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	s := &service{first: ranges[0].First}
	s.list(ranges[len(ranges)-1].Last + 1)
	l := &List{
		source: source, selection: Selection{Service: name, Ranges: ranges}, ended: true, recorded: true,
		services: map[string]*service{name: s}, spool: spool,
	}
	if err := errors.Join(l.collectRecent(ctx, s, states), context.Cause(ctx)); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// A tail is how far back one worker's index has been read.
type tail struct {
	// container is a place in List.containers.
	container int
	// reaches is a time after which all its runs that started have been read. It is zero once all have.
	reaches time.Time
	// oldest is the start of the oldest run that has been read.
	oldest time.Time
}

func (l *List) collectRecent(ctx context.Context, s *service, states api.TaskStates) (err error) {
	if l.containers, err = l.source.Containers(ctx); err != nil && !errors.Is(err, logs.ErrIncomplete) {
		return err
	}
	l.unread = err
	s.mark(states.Succeeded, succeeded)
	s.mark(states.Failed, failed)
	tails, running := l.newestWorkers()
	for length, ended := int64(firstTailBytes), firstEndedWorkers; len(tails) > 0 && ctx.Err() == nil; length, ended = length*widening, ended*widening {
		for _, t := range tails[:min(len(tails), running+ended)] {
			if err := l.readTail(ctx, t, length); err != nil {
				l.unread = errors.Join(l.unread, fmt.Errorf("the logs of %s are missing: %w", l.containers[t.container], err))
				t.reaches = time.Time{}
			}
		}
		since := l.unknownSince(s)
		tails = slices.DeleteFunc(tails, func(t *tail) bool { return !t.reaches.After(since) })
	}
	return nil
}

// never is later than any run's start.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// newestWorkers returns the service's workers, first those that run, and then the rest from the last to end.
func (l *List) newestWorkers() (tails []*tail, running int) {
	for i, container := range l.containers {
		if !l.mayBeWorker(container) {
			continue
		}
		t := &tail{container: i, reaches: container.Finished, oldest: never}
		if t.reaches.IsZero() {
			t.reaches = never
			running++
		}
		tails = append(tails, t)
	}
	slices.SortStableFunc(tails, func(a, b *tail) int { return b.reaches.Compare(a.reaches) })
	return tails, running
}

// unknownSince returns the time after which a run that has not been read could change the list. Any success
// will do for a task, but one that has failed must show its latest run.
func (l *List) unknownSince(s *service) time.Time {
	since := never
	for i, e := range s.tasks {
		if !l.selection.hasNumber(s.first + i) {
			continue
		}
		run, _ := l.load(e) // A spool that fails here fails again when the task is passed to the caller.
		switch {
		case run.Succeeded():
		case e.runs == 0 || e.result != failed:
			return time.Time{}
		case run.Started.Before(since):
			since = run.Started
		}
	}
	return since
}

// readTail adds the runs in the last bytes of a worker's index, but for those that an earlier look has added.
func (l *List) readTail(ctx context.Context, t *tail, length int64) error {
	container, known := l.containers[t.container], t.oldest
	size, err := indexSize(ctx, l.source, container)
	if t.reaches = (time.Time{}); size == 0 {
		return err
	}
	offset := max(size-length, 0)
	content := servicelog.Stream(ctx, l.source, container, index.FileName, offset)
	defer content.Close()
	runs := io.Reader(content)
	if offset > 0 {
		if runs, err = l.asIndex(ctx, container, content); err != nil {
			return err
		}
	}
	err = index.Read(runs, func(service string, run index.Run) {
		if run.Started.Before(t.oldest) {
			t.oldest = run.Started
		}
		if e := l.entry(service, run.Task); e != nil && run.Started.Before(known) {
			l.addRun(e, spooledRun{run, t.container})
		}
	})
	if offset > 0 {
		t.reaches = t.oldest
	}
	return err
}

// asIndex turns the end of an index into a whole one: the real header, and then the runs that start in it.
func (l *List) asIndex(ctx context.Context, container logs.Container, end io.Reader) (io.Reader, error) {
	start := servicelog.Stream(ctx, l.source, container, index.FileName, 0)
	header, err := bufio.NewReader(start).ReadBytes('\n')
	if err := errors.Join(err, start.Close()); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(end)
	for partial := true; ; partial = false {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return bytes.NewReader(header), nil
		} else if err != nil {
			return nil, err
		}
		if !partial && !isEndOfRun(line) {
			return io.MultiReader(bytes.NewReader(header), bytes.NewReader(line), lines), nil
		}
	}
}

// isEndOfRun is false for a line that is damaged, so that the index's reader gets to refuse it.
func isEndOfRun(line []byte) bool {
	var run index.Run
	return json.Unmarshal(line, &run) == nil && run.Started.IsZero()
}
