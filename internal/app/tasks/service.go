// Package tasks runs many short commands in a few containers.
//
// Each container runs a worker, which asks the master for a task whenever it is
// free, so a task is bound only when it can start. The master's side is Service;
// the container's is Worker; and ReadIndex finds each task's output afterwards.
package tasks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/records"
)

// recordEvery spaces the journal's batches, each of which costs a sync.
const recordEvery = 50 * time.Millisecond

// Options describes the tasks of one service.
type Options struct {
	Name string
	// Count is the number of tasks, unless they have Inputs.
	Count  int
	Inputs *Inputs
	// Retries is how many more times a failed task is run.
	Retries int
	// Saved is what earlier attempts left in the journal.
	Saved journal.Entries
}

// Service hands out one service's tasks and records their results. It is safe
// for concurrent use.
//
// A worker never waits for the journal. Results are written behind it, and count
// as recorded, in Progress too, only once they are durable.
type Service struct {
	name   string
	inputs *Inputs
	// dirty means that there is something to record, and urgent that the master
	// is waiting for it, since the last task has been bound.
	dirty, urgent chan struct{}

	mu       sync.Mutex
	book     *book
	started  time.Time
	recorded counts
}

// NewService returns a service that goes on from what was saved. The tasks that
// were running stay bound to their containers until those report or end.
func NewService(options Options) (*Service, error) {
	if options.Inputs != nil {
		options.Count = options.Inputs.Len()
	}
	b := newBook(options.Count, options.Retries)
	started, err := b.restore(keyPrefix(options.Name), options.Saved)
	if err != nil {
		return nil, err
	}
	return &Service{
		name: options.Name, inputs: options.Inputs, dirty: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
		book: b, started: started, recorded: b.counts,
	}, nil
}

// Record makes changes durable with write, one batch at a time, until ctx ends or
// write fails. It calls changed when Progress may differ.
func (s *Service) Record(ctx context.Context, write func(context.Context, []journal.Change) error, changed func()) error {
	prefix, hasHeader := keyPrefix(s.name), false
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.dirty:
		}
		s.mu.Lock()
		changes, reached := s.book.takeChanges(prefix), s.book.counts
		if !hasHeader && !s.started.IsZero() {
			changes, hasHeader = append(changes, journal.Set(prefix+"header", header{storedVersion, s.started})), true
		}
		s.mu.Unlock()
		if err := write(ctx, changes); err != nil {
			return err
		}
		s.mu.Lock()
		s.recorded = reached
		s.mu.Unlock()
		changed()
		select {
		case <-ctx.Done():
		case <-s.urgent:
		case <-time.After(recordEvery):
		}
	}
}

func signal(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

// TakeTurn records the result that a worker brings, and gives it its next task.
func (s *Service) TakeTurn(container string, turn Turn) (Assignment, error) {
	if result := turn.Finished; result != nil && (result.Task < 0 || result.Task >= len(s.book.states)) {
		return Assignment{}, records.Refusal(records.ErrInvalid, "service %s has no task %d", s.name, result.Task)
	}
	s.mu.Lock()
	task, found := s.book.takeTurn(container, turn)
	if found && s.started.IsZero() {
		s.started = time.Now()
	}
	if s.book.waiting() == 0 {
		signal(s.urgent)
	}
	s.mu.Unlock()
	signal(s.dirty)

	if !found {
		return Assignment{}, nil
	}
	if s.inputs == nil {
		return Assignment{Task: &task}, nil
	}
	input, err := s.inputs.Line(task)
	return Assignment{Task: &task, Input: input}, err
}

// ContainerEnded frees the task that a container was running, if any. With
// blameTask, that counts as one of the task's tries, and the result says whether
// there was a task to blame.
func (s *Service) ContainerEnded(container string, blameTask bool) (blamed bool) {
	defer signal(s.dirty)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.book.containerEnded(container, blameTask)
}

// Workers returns the containers that have a task, sorted.
func (s *Service) Workers() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.book.workers))
}

// Progress counts the tasks. One whose result is not yet durable is Running.
func (s *Service) Progress() api.TaskProgress {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := api.TaskProgress{
		Total: len(s.book.states), Waiting: s.book.waiting(),
		Succeeded: s.recorded.succeeded, Failed: s.recorded.failed, Started: s.started,
	}
	p.Running = p.Total - p.Waiting - p.Succeeded - p.Failed
	return p
}

// maxNamedRuns keeps a summary short enough for an application's diagnostics.
const maxNamedRuns = 50

// Summary names the tasks that have failed, as in "3 of 1000 tasks failed: 7,
// 40-41". It is empty if none has.
func (s *Service) Summary() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	states, unnamed := s.book.states, s.book.counts.failed
	if unnamed == 0 {
		return ""
	}
	var runs []string
	for task := 0; task < len(states) && len(runs) < maxNamedRuns; task++ {
		if states[task] != failed {
			continue
		}
		first := task
		for task+1 < len(states) && states[task+1] == failed {
			task++
		}
		if unnamed -= task - first + 1; task > first {
			runs = append(runs, fmt.Sprintf("%d-%d", first, task))
		} else {
			runs = append(runs, fmt.Sprint(task))
		}
	}
	summary := fmt.Sprintf("%d of %d tasks failed: %s", s.book.counts.failed, len(states), strings.Join(runs, ", "))
	if unnamed > 0 {
		summary += fmt.Sprintf(" and %d more", unnamed)
	}
	return summary
}
