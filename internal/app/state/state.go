// Package state holds all that a master keeps in its journal, and lets no one see a change before
// it is durable, that is, before the next attempt would find it.
//
// Any goroutine may change the state, under one lock. The master's loop then takes a step: it
// collects all the changes since its last step, writes them as one batch, performs their effects,
// and calls Commit. Callers of Change and Read wait for that, so many of them share one write.
package state

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein/pages"
	skeinsaved "github.com/bobbin/bobbin/internal/app/skein/saved"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// resultDelay is how long the results of tasks may gather before they cause a step. Nobody waits
// for them, and short tasks would otherwise keep the disk syncing without a pause.
const resultDelay = 50 * time.Millisecond

// Parts is the state, as a function that holds the lock sees it. It must not be kept.
type Parts struct {
	Reconciler *reconcile.Reconciler
	Store      *kv.Store
	Skein      *skeinsaved.State
	Pages      *pages.Table
	// StoreReplies are kept apart, so that a flood of puts displaces no reply to a command.
	StoreReplies *Replies
	// Plans has the replies to the commands that begin a rollout, Enqueues those to the calls that add
	// tasks, and Replies those to the rest.
	Replies, Plans, Enqueues *Replies
	Now                      time.Time
}

// State is safe for concurrent use.
type State struct {
	attempt records.AttemptID
	due     chan struct{}
	// ended ends with the attempt, after which nothing more becomes durable.
	ended context.Context

	mu    sync.Mutex
	parts Parts
	// covering is closed once parts, as they are now, are durable. It is either next, which belongs
	// to the step that has yet to begin, or the channel of the latest step that has begun.
	covering, next chan struct{}
	// status is as of the latest commit, and statusChanged is closed at the next.
	status        *api.Status
	statusChanged chan struct{}
	revision      int64
	// ordersChanged has a channel for each agent that has asked for its orders since they last changed, and
	// for each worker that waits for a task.
	ordersChanged map[records.ContainerID]chan struct{}
	watchers      watchers
	// finished is that of the latest step to be committed.
	finished bool
}

// New restores the state that earlier attempts saved. It serves until ctx ends.
func New(ctx context.Context, attempt records.AttemptID, submitted *spec.Spec, resolve reconcile.Resolver, saved journal.Entries) (*State, error) {
	reconciler, err := reconcile.New(submitted, resolve, saved, rand.Uint64(), time.Now())
	if err != nil {
		return nil, err
	}
	store, err := kv.New(saved)
	if err != nil {
		return nil, err
	}
	if !reconcile.IsSaved(saved) { // An application that starts over may keep its store, but the owners have gone.
		store.RemoveAllOwned()
	}
	replies, err := restoreReplies(saved, replyPrefix, keptReplies)
	if err != nil {
		return nil, err
	}
	plans, err := restoreReplies(saved, planPrefix, api.KeptRollouts)
	if err != nil {
		return nil, err
	}
	enqueues, err := restoreReplies(saved, enqueuePrefix, api.KeptEnqueues)
	if err != nil {
		return nil, err
	}
	storeReplies, err := restoreReplies(saved, storePrefix, api.KeptStoreReplies)
	if err != nil {
		return nil, err
	}
	storeReplies.maxBytes = api.KeptStoreReplyBytes
	keptInstances := 0
	if submitted.Skein {
		keptInstances = skeinsaved.KeptInstances
	}
	forSkein, err := skeinsaved.New(saved, keptInstances)
	if err != nil {
		return nil, err
	}
	added, err := pages.New(saved)
	if err != nil {
		return nil, err
	}
	first := make(chan struct{})
	return &State{
		attempt: attempt, due: make(chan struct{}, 1), ended: ctx,
		parts: Parts{
			Reconciler: reconciler, Store: store, StoreReplies: storeReplies, Skein: forSkein, Pages: added,
			Replies: replies, Plans: plans, Enqueues: enqueues,
		},
		covering: first, next: first, statusChanged: make(chan struct{}), ordersChanged: map[records.ContainerID]chan struct{}{},
		revision: int64(attempt.Number) << 32, // This keeps any revision from coming again in a later attempt.
		watchers: watchers{byKey: map[kv.Range]map[*Watcher]bool{}, byRange: map[kv.Range]map[*Watcher]bool{}},
	}, nil
}

// Update applies an event that has no answer, and returns at once.
func (s *State) Update(apply func(r *reconcile.Reconciler, now time.Time)) {
	s.UpdateParts(func(parts Parts) { apply(parts.Reconciler, parts.Now) })
}

// UpdateParts is Update for an event that concerns more than the reconciler.
func (s *State) UpdateParts(apply func(Parts)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts.Now = time.Now()
	apply(s.parts)
	s.passOnDepartures()
	s.covering = s.next
	s.wake()
}

// passOnDepartures lets the other parts follow a change of the reconciler's, before anyone can look at
// them and within the same step. The caller holds mu.
func (s *State) passOnDepartures() {
	departures := s.parts.Reconciler.TakeDepartures()
	s.parts.Skein.NoteEnded(departures.Instances, time.Now())
	s.removeOwnedKeys(departures)
}

// Change calls apply under the lock, and returns its answer once its changes are durable.
func Change[T any](ctx context.Context, s *State, apply func(Parts) (T, error)) (T, error) {
	return Read(ctx, s, func(parts Parts) (T, error) {
		s.covering = s.next
		return apply(parts)
	})
}

// Read calls look under the lock, and returns its answer once all that it may have seen is durable.
// A refusal waits too, since "no such key" tells of a deletion.
func Read[T any](ctx context.Context, s *State, look func(Parts) (T, error)) (answer T, err error) {
	durable := func() <-chan struct{} {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.parts.Now = time.Now()
		answer, err = look(s.parts)
		if s.passOnDepartures(); s.covering == s.next {
			s.wake()
		}
		return s.covering
	}()
	if unsaved := s.await(ctx, durable); unsaved != nil {
		var none T
		return none, unsaved
	}
	return answer, err
}

// ReadToTheEnd is Read for a caller that needs an answer after the last step too. It then shows how things
// stand, since no later attempt can undo what has been decided.
func ReadToTheEnd[T any](ctx context.Context, s *State, look func(Parts) (T, error)) (T, error) {
	if answer, err := Read(ctx, s, look); !s.Finished() {
		return answer, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return look(s.parts)
}

// TakeTurn records a worker's results, and answers with its next tasks, or with none if it is to exit. It
// waits for one until patience ends. It is the one answer that may be sent before it is durable; package
// tasks says when, and why that is safe.
func (s *State) TakeTurn(ctx, patience context.Context, service string, container records.ContainerID, turn api.Turn) (api.Assignment, error) {
	for s.ended.Err() == nil {
		s.mu.Lock()
		answer, err := s.parts.Reconciler.TakeTurn(service, container, turn, time.Now())
		if s.covering != s.next {
			s.covering = s.next
			time.AfterFunc(resultDelay, s.wake)
		}
		durable, woken := s.covering, (<-chan struct{})(nil)
		if answer.Deferred {
			woken = s.notified(container)
		}
		s.mu.Unlock()
		switch {
		case err != nil || answer.Early:
			return answer.Assignment, err
		case !answer.Deferred:
			s.wake()
			answer.Saved = turn.Number
			return answer.Assignment, s.await(ctx, durable)
		case answer.Urgent:
			s.wake()
		}
		select {
		case <-woken:
		case <-s.ended.Done():
		case <-patience.Done():
			return answer.Assignment, nil
		}
	}
	return api.Assignment{}, s.Unavailable()
}

// Orders returns an agent's orders, and a channel that is closed when they may have changed.
func (s *State) Orders(ctx context.Context, container records.ContainerID) (orders api.Orders, changed <-chan struct{}, err error) {
	orders, err = Read(ctx, s, func(parts Parts) (api.Orders, error) {
		orders, err := parts.Reconciler.Orders(container)
		if err == nil {
			changed = s.notified(container)
		}
		return orders, err
	})
	return orders, changed, err
}

// notified returns a channel that is closed when a step has news for a container. The caller holds mu.
func (s *State) notified(container records.ContainerID) <-chan struct{} {
	if s.ordersChanged[container] == nil {
		s.ordersChanged[container] = make(chan struct{})
	}
	return s.ordersChanged[container]
}

// MayRun is Reconciler.MayRun. It does not wait for the journal, since it shows a caller nothing.
func (s *State) MayRun(container records.ContainerID) (running, control bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parts.Reconciler.MayRun(container, time.Now())
}

// Flush returns once every change made so far is durable.
func (s *State) Flush(ctx context.Context) error {
	_, err := Read(ctx, s, func(Parts) (struct{}, error) { return struct{}{}, nil })
	return err
}

// Status returns the latest durable status, and a channel that is closed when there is a newer one.
// It waits only for the attempt's first step, so it answers even while the journal is slow.
func (s *State) Status(ctx context.Context) (api.Status, <-chan struct{}, error) {
	s.mu.Lock()
	status, changed := s.status, s.statusChanged
	s.mu.Unlock()
	if status != nil {
		return *status, changed, nil
	}
	if err := s.await(ctx, changed); err != nil {
		return api.Status{}, nil, err
	}
	return s.Status(ctx)
}

// Events is the reconciler's. It shows only durable events, so it need not wait for the journal, and
// still answers after the last step.
func (s *State) Events(after *int64) (events []json.RawMessage, cursor int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parts.Reconciler.Events(after)
}

func (s *State) await(ctx context.Context, committed <-chan struct{}) error {
	select {
	case <-committed:
	case <-s.ended.Done():
	case <-ctx.Done():
	}
	// The step that decides the outcome also ends the attempt, and its callers must hear that it worked.
	select {
	case <-committed:
		return nil
	default:
	}
	if s.ended.Err() != nil {
		return s.Unavailable()
	}
	return records.Refusal(records.ErrUnavailable, "the master has not been able to write its journal yet: %v", context.Cause(ctx))
}

// Unavailable returns the answer of an attempt that has ended.
func (s *State) Unavailable() error {
	return records.Refusal(records.ErrUnavailable, "the master is stopping: %v", context.Cause(s.ended))
}

// Due has a value when the loop should take a step.
func (s *State) Due() <-chan struct{} { return s.due }

func (s *State) wake() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// Step is what has happened between two calls of BeginStep, and what follows from it.
type Step struct {
	// The Changes among the effects include those of the store and the replies.
	reconcile.Effects
	Status api.Status
	// Finished means that the application has an outcome, and has stopped all that must stop before its end.
	Finished bool
	// NextTimer is when the next step is due even if nothing happens. It is zero if none is.
	NextTimer time.Time

	committed chan struct{}
}

// BeginStep reconciles, and collects the changes. Only the loop calls it, and not again before Commit.
func (s *State) BeginStep() *Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.due: // This step covers whatever asked for one.
	default:
	}
	reconciler := s.parts.Reconciler
	step := &Step{Effects: reconciler.Reconcile(time.Now()), committed: s.next}
	s.passOnDepartures()
	step.Changes = slices.Concat(step.Changes, s.parts.Store.TakeChanges(), s.parts.Replies.takeChanges(), s.parts.Plans.takeChanges(),
		s.parts.Enqueues.takeChanges(), s.parts.StoreReplies.takeChanges(), s.parts.Skein.TakeChanges(), s.parts.Pages.TakeChanges())
	step.Finished = reconciler.Finished()
	step.NextTimer, _ = reconciler.NextTimer()
	s.revision++
	step.Status = reconciler.Status()
	step.Status.ID, step.Status.Attempt, step.Status.Revision = s.attempt.Application.String(), int(s.attempt.Number), s.revision
	s.covering, s.next = s.next, make(chan struct{})
	return step
}

// Commit makes a step visible, now that its changes are durable.
func (s *State) Commit(step *Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts.Reconciler.Committed()
	s.watchers.tell(s.parts.Store.Committed())
	s.status, s.finished = new(step.Status), step.Finished
	close(step.committed)
	close(s.statusChanged)
	s.statusChanged = make(chan struct{})
	for _, container := range step.Notified {
		if changed := s.ordersChanged[container]; changed != nil {
			close(changed)
			delete(s.ordersChanged, container)
		}
	}
}

// NodeOfMissing is the reconciler's. Unlike Read, it does not wait for the journal.
func (s *State) NodeOfMissing(container records.ContainerID) records.NodeID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parts.Reconciler.NodeOfMissing(container)
}
