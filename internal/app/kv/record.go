package kv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/jsonlines"
)

// The journal has an entry for each change that is in the history or is still its key's latest. So a value
// is written once, and serves both the keys and the watches.
const (
	summaryKey   = "store"
	changePrefix = "store/" // then the change's number
	version      = 1
	// plainPrefix, then the key, is where journals from before revisions have a bare value.
	plainPrefix = "kv/"
)

type summaryRecord struct {
	Version int `json:"version"`
	// Forgotten is the latest revision of which some changes may be missing.
	Forgotten int64 `json:"forgotten"`
}

type changeRecord struct {
	Key       string `json:"key"`
	Value     []byte `json:"value,omitempty"`
	Owner     Owner  `json:"owner,omitzero"`
	Revision  int64  `json:"revision"`
	Deleted   bool   `json:"deleted,omitempty"`
	Operation int    `json:"operation,omitempty"`
}

func journalKey(change *Entry) string { return changePrefix + strconv.FormatInt(change.number, 10) }

// New returns the store that earlier attempts saved, which is empty on the first.
func New(saved journal.Entries) (*Store, error) {
	s := newStore()
	if err := s.restoreChanges(saved); err != nil {
		return nil, err
	}
	// Bare values become one revision, and the first batch replaces their entries.
	d := draft{store: s}
	err := saved.Restore(plainPrefix, func(key string, encoded json.RawMessage) error {
		entry := &Entry{Key: key}
		if err := json.Unmarshal(encoded, &entry.Value); err != nil {
			return err
		}
		d.change(entry)
		s.obsolete = append(s.obsolete, journal.Delete(plainPrefix+key))
		return nil
	})
	if err != nil {
		return nil, err
	}
	d.keep()
	return s, nil
}

func (s *Store) restoreChanges(saved journal.Entries) error {
	if saved[summaryKey] == nil {
		return nil
	}
	var summary summaryRecord
	if err := cmp.Or(json.Unmarshal(saved[summaryKey], &summary), jsonlines.CheckVersion(summary.Version, version)); err != nil {
		return fmt.Errorf("journal entry %s: %w", summaryKey, err)
	}
	changes, err := readChanges(saved)
	if err != nil {
		return err
	}
	h := &s.history
	h.latest = summary.Forgotten
	for len(changes) > 0 {
		count := 0
		for ; count < len(changes) && changes[count].Revision == changes[0].Revision; count++ {
			s.set(changes[count])
		}
		if revision := changes[0].Revision; revision > h.latest+1 {
			return fmt.Errorf("the journal lacks revision %d of the store", h.latest+1)
		} else if revision > summary.Forgotten {
			h.add(slices.Clone(changes[:count])) // With its own copy, a revision is freed when it is forgotten.
		}
		changes = changes[count:]
	}
	h.taken, h.durable, h.untaken = h.latest, h.latest, volume{}
	return nil
}

// readChanges returns the journal's changes, oldest first.
func readChanges(saved journal.Entries) (changes []*Entry, err error) {
	err = saved.Restore(changePrefix, func(name string, encoded json.RawMessage) error {
		var r changeRecord
		number, err := strconv.ParseInt(name, 10, 64)
		if err := cmp.Or(err, json.Unmarshal(encoded, &r)); err != nil {
			return err
		}
		changes = append(changes, &Entry{r.Key, r.Value, r.Owner, r.Revision, r.Deleted, r.Operation, number})
		return nil
	})
	slices.SortFunc(changes, func(a, b *Entry) int { return cmp.Compare(a.number, b.number) })
	return changes, err
}

// discard takes a change out of the journal, once it is neither in the history nor its key's latest.
func (s *Store) discard(change *Entry) {
	s.obsolete = append(s.obsolete, journal.Delete(journalKey(change)))
}

// TakeChanges returns what has changed since its last call, for the journal. Call Committed once that is durable.
func (s *Store) TakeChanges() (batch []journal.Change) {
	h := &s.history
	if h.taken == h.latest {
		return nil
	}
	for _, revision := range h.between(h.taken, h.latest) {
		for _, c := range revision {
			batch = append(batch, journal.Set(journalKey(c), changeRecord{c.Key, c.Value, c.Owner, c.Revision, c.Deleted, c.operation}))
		}
	}
	h.taken, h.untaken = h.latest, volume{}
	s.trim()
	batch = append(append(batch, s.obsolete...), journal.Set(summaryKey, summaryRecord{version, h.forgotten()}))
	s.obsolete = nil
	return batch
}
