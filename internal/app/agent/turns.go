package agent

import (
	"context"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/internal/app/api"
)

// turns keeps what a worker has to tell the master. It is safe for concurrent use, but the worker takes
// one turn at a time.
type turns struct {
	call func(context.Context, api.Turn) (api.Assignment, error)
	// newlySaved has a value when a task has left saving.
	newlySaved chan struct{}

	mu sync.Mutex
	// last is the latest turn, and journalled the number of the latest that the master has saved.
	last       api.Turn
	journalled int
	unsent     []api.Result
	saving     []int
}

func newTurns(call func(context.Context, api.Turn) (api.Assignment, error)) *turns {
	return &turns{call: call, last: api.Turn{Number: 1}, newlySaved: make(chan struct{}, 1)}
}

// take calls the master with all the results so far, and with what the worker wants.
func (t *turns) take(ctx context.Context, wanted api.Turn) (api.Assignment, error) {
	t.mu.Lock()
	turn := t.last.With(t.journalled, t.unsent...)
	turn.Saving, turn.Running, turn.More, turn.Leaving = slices.Clone(t.saving), wanted.Running, wanted.More, wanted.Leaving
	t.last, t.unsent = turn, nil
	t.mu.Unlock()
	answer, err := t.call(ctx, turn)
	if err == nil {
		t.mu.Lock()
		t.journalled = answer.Saved
		t.mu.Unlock()
	}
	return answer, err
}

// hold keeps a task with the worker while its files and output are saved.
func (t *turns) hold(task int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.saving = append(t.saving, task)
}

// add gives results to the next turn.
func (t *turns) add(results ...api.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsent = append(t.unsent, results...)
	if len(t.saving) > 0 { // Runs are saved in the order in which they are held.
		t.saving = t.saving[len(results):]
		nudge(t.newlySaved)
	}
}

func (t *turns) hasUnsent() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.unsent) > 0
}

// awaitSaved returns when there is something new to tell, if the last turn named tasks that were being saved.
func (t *turns) awaitSaved(ctx context.Context) {
	for len(t.last.Saving) > 0 && !t.hasUnsent() && ctx.Err() == nil {
		select {
		case <-t.newlySaved:
		case <-ctx.Done():
		}
	}
}
