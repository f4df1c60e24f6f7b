// Package kv is an application's key-value store, through which its containers find each other and
// agree on things. It is a core: package state gives it a lock, and saves its changes.
//
// The store has a revision, which each transaction that changes anything raises by one. It keeps its
// latest changes, from which watches are served.
package kv

import (
	"maps"
	"slices"
	"strconv"

	"github.com/google/btree"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// An Owner takes its keys with it when it goes. If Container is set, the owner is that container, and
// the other fields only describe it. Otherwise it is an instance of a service. The zero Owner is nobody.
type Owner struct {
	Service   string              `json:"service,omitempty"`
	Index     int                 `json:"index,omitempty"`
	Container records.ContainerID `json:"container,omitzero"`
}

// String returns a container's id, an instance's name such as web_0, or "" for nobody.
func (o Owner) String() string {
	switch {
	case !o.Container.IsZero():
		return o.Container.String()
	case o.Service != "":
		return o.Service + "_" + strconv.Itoa(o.Index)
	}
	return ""
}

// identity leaves out the fields that only describe.
func (o Owner) identity() Owner {
	if !o.Container.IsZero() {
		return Owner{Container: o.Container}
	}
	return o
}

// An Entry is a key as one change left it. It never changes, so it may be read without the lock.
type Entry struct {
	Key   string
	Value []byte
	Owner Owner
	// Revision is that of the change.
	Revision int64
	// Deleted means that the change removed the key. Only watches see such an entry.
	Deleted bool
	// operation is the place in its transaction of the operation that made the change.
	operation int
	// number orders all the changes ever made, and names this one in the journal.
	number int64
}

func (e *Entry) size() int { return len(e.Key) + len(e.Value) }

// SameOperation reports whether one operation made both changes, as when it deletes a range.
func (e *Entry) SameOperation(other *Entry) bool {
	return e.Revision == other.Revision && e.operation == other.operation
}

// Store holds the entries in memory. It is not safe for concurrent use.
type Store struct {
	entries *btree.BTreeG[*Entry]
	// bytes is the size of all keys and values together.
	bytes int
	// owned holds the keys of each owner's identity.
	owned   map[Owner]map[string]bool
	history history
	// obsolete lists the journal's entries that the next batch is to remove.
	obsolete []journal.Change
}

func newStore() *Store {
	const degree = 32
	return &Store{
		entries: btree.NewG(degree, func(a, b *Entry) bool { return a.Key < b.Key }),
		owned:   map[Owner]map[string]bool{},
	}
}

// Revision is that of the latest change, which may not be durable yet. It is 0 before the first.
func (s *Store) Revision() int64 { return s.history.latest }

// Size returns the number of keys, and the bytes of all keys and values together.
func (s *Store) Size() (keys, bytes int) { return s.entries.Len(), s.bytes }

// Get returns a key's entry, or nil.
func (s *Store) Get(key string) *Entry {
	entry, _ := s.entries.Get(&Entry{Key: key})
	return entry
}

// set makes a change to the keys alone, and returns the entry that it has displaced, or nil.
func (s *Store) set(change *Entry) (previous *Entry) {
	if change.Deleted {
		previous, _ = s.entries.Delete(change)
	} else {
		previous, _ = s.entries.ReplaceOrInsert(change)
		s.bytes += change.size()
	}
	if previous != nil {
		s.bytes -= previous.size()
		owner := previous.Owner.identity()
		if delete(s.owned[owner], previous.Key); len(s.owned[owner]) == 0 {
			delete(s.owned, owner)
		}
	}
	if owner := change.Owner.identity(); owner != (Owner{}) {
		if s.owned[owner] == nil {
			s.owned[owner] = map[string]bool{}
		}
		s.owned[owner][change.Key] = true
	}
	return previous
}

// RemoveOwned deletes the keys of an owner that has gone, all in one revision.
func (s *Store) RemoveOwned(owner Owner) {
	d := draft{store: s}
	for _, key := range slices.Sorted(maps.Keys(s.owned[owner.identity()])) {
		d.change(&Entry{Key: key, Deleted: true})
	}
	d.keep()
}
