package state

import (
	"context"

	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/records"
)

// A Watcher follows the durable changes to some ranges of the store's keys. It has no queue, only a place
// in the store's history, so one that is slow costs no memory. It fails once the history has moved past it.
type Watcher struct {
	state *State
	woken chan struct{}

	// The state's lock guards the rest. ranges counts how often each has been added.
	ranges map[kv.Range]int
	// behind means that there may be changes to read, and then after is the revision that they follow. A watcher
	// that is not behind moves with the store, so changes to other keys never make it fail.
	behind bool
	after  int64
}

// watchers finds those who watch a key. Most watch a single key, and are found without a search.
type watchers struct {
	byKey, byRange map[kv.Range]map[*Watcher]bool
}

// of returns the map that holds the watchers of a range, and their key in it.
func (all watchers) of(r kv.Range) (map[kv.Range]map[*Watcher]bool, kv.Range) {
	if key, isSingle := r.SingleKey(); isSingle {
		return all.byKey, kv.Only(key)
	}
	return all.byRange, r
}

// Watch returns a watcher of no keys as yet, which the caller must close. It waits for the attempt's first
// step, before which nothing is known to be durable.
func (s *State) Watch(ctx context.Context) (*Watcher, error) {
	if _, _, err := s.Status(ctx); err != nil {
		return nil, err
	}
	return &Watcher{state: s, woken: make(chan struct{}, 1), ranges: map[kv.Range]int{}}, nil
}

// Add watches a range too, and returns the latest durable revision. Next misses no change to it after that.
func (w *Watcher) Add(r kv.Range) (revision int64) {
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	index, r := w.state.watchers.of(r)
	if index[r] == nil {
		index[r] = map[*Watcher]bool{}
	}
	index[r][w] = true
	w.ranges[r]++
	return w.state.parts.Store.Durable()
}

// Remove undoes one call of Add.
func (w *Watcher) Remove(r kv.Range) {
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	_, r = w.state.watchers.of(r)
	if w.ranges[r]--; w.ranges[r] == 0 {
		w.drop(r)
	}
}

// Close removes all the ranges.
func (w *Watcher) Close() {
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	for r := range w.ranges {
		w.drop(r)
	}
}

func (w *Watcher) drop(r kv.Range) {
	index, _ := w.state.watchers.of(r)
	delete(w.ranges, r)
	if delete(index[r], w); len(index[r]) == 0 {
		delete(index, r)
	}
}

// Resume has Next go on from after a revision.
func (w *Watcher) Resume(after int64) error {
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	if latest := w.state.parts.Store.Durable(); after < 0 || after > latest {
		return records.Refusal(records.ErrInvalid, "the store has no revision %d; its latest is %d", after, latest)
	}
	w.behind, w.after = true, after
	return nil
}

// Woken has a value when Next is worth a call: it has changes, or a much later revision to report.
func (w *Watcher) Woken() <-chan struct{} { return w.woken }

// Next returns some of the changes that are waiting, perhaps none, and the revision up to which all have
// now been returned. It does not wait. If changes were lost, its error is kv.ErrChangesDropped.
func (w *Watcher) Next() (changes []*kv.Entry, reached int64, err error) {
	w.state.mu.Lock()
	defer w.state.mu.Unlock()
	store := w.state.parts.Store
	select {
	case <-w.woken:
	default:
	}
	if !w.behind {
		return nil, store.Durable(), nil
	}
	if changes, reached, err = store.ChangesAfter(w.after, w.wants); err != nil {
		return nil, 0, err
	}
	if w.after, w.behind = reached, reached < store.Durable(); w.behind {
		w.wake()
	}
	return changes, reached, nil
}

func (w *Watcher) wants(key string) bool {
	for r := range w.ranges {
		if r.Holds(key) {
			return true
		}
	}
	return false
}

func (w *Watcher) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// tell wakes the watchers of the keys that have just become durable. With renew it wakes the watchers of
// other keys too. The caller holds the state's lock.
func (all watchers) tell(revisions [][]*kv.Entry, renew bool) {
	fallBehind := func(group map[*Watcher]bool, change *kv.Entry) {
		for w := range group {
			if !w.behind || w.after >= change.Revision {
				w.behind, w.after = true, change.Revision-1
			}
			w.wake()
		}
	}
	for r, group := range all.byRange {
		if change := firstChangeIn(r, revisions); change != nil {
			fallBehind(group, change)
		}
	}
	if len(all.byKey) > 0 {
		for _, revision := range revisions {
			for _, change := range revision {
				fallBehind(all.byKey[kv.Only(change.Key)], change)
			}
		}
	}
	if renew {
		for _, index := range []map[kv.Range]map[*Watcher]bool{all.byKey, all.byRange} {
			for _, group := range index {
				for w := range group {
					w.wake()
				}
			}
		}
	}
}

func firstChangeIn(r kv.Range, revisions [][]*kv.Entry) *kv.Entry {
	for _, revision := range revisions {
		for _, change := range revision {
			if r.Holds(change.Key) {
				return change
			}
		}
	}
	return nil
}

// Ended is closed when the attempt has ended, after which nothing more becomes durable.
func (s *State) Ended() <-chan struct{} { return s.ended.Done() }

// Finished reports whether the application's last step is durable, so that no attempt will change anything more.
func (s *State) Finished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.finished
}
