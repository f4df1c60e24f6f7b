package reconcile

import (
	"encoding/json"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
)

// latest holds the last few things of one kind that the status tells of, oldest first. It has a journal
// entry of its own, since the events that tell of the same things are displaced by others.
type latest[T any] struct {
	key     string
	kept    []T
	unsaved bool
}

func (l *latest[T]) add(item T) {
	l.kept, l.unsaved = keepLast(l.kept, item, api.KeptFailures), true
}

// list returns a copy, which is never nil.
func (l *latest[T]) list() []T { return append([]T{}, l.kept...) }

// takeChanges returns what the journal has yet to be told.
func (l *latest[T]) takeChanges() []journal.Change {
	if !l.unsaved {
		return nil
	}
	l.unsaved = false
	return []journal.Change{journal.Set(l.key, l.kept)}
}

func (l *latest[T]) restore(saved journal.Entries) error {
	return saved.Restore(l.key, func(_ string, data json.RawMessage) error { return json.Unmarshal(data, &l.kept) })
}
