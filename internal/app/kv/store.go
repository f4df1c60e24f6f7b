// Package kv is an application's key-value store, through which its containers find each other.
package kv

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// keyPrefix, then the key, is where the journal keeps a value.
const keyPrefix = "kv/"

// Store holds the values in memory. It is not safe for concurrent use.
type Store struct {
	values map[string][]byte
	// bytes is the size of all keys and values together.
	bytes int
	// unsaved holds the keys that have changed since TakeChanges.
	unsaved map[string]bool
}

// New returns the store that earlier attempts saved, which is empty on the first.
func New(saved journal.Entries) (*Store, error) {
	s := &Store{values: map[string][]byte{}, unsaved: map[string]bool{}}
	err := saved.Restore(keyPrefix, func(key string, encoded json.RawMessage) error {
		var value []byte
		err := json.Unmarshal(encoded, &value)
		s.values[key] = value
		s.bytes += len(key) + len(value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// size is what a key and its value take of the store's limit.
func (s *Store) size(key string) int {
	if value, found := s.values[key]; found {
		return len(key) + len(value)
	}
	return 0
}

// Get returns a key's value, which the caller must not change, or records.ErrNotFound.
func (s *Store) Get(key string) ([]byte, error) {
	value, found := s.values[key]
	if !found {
		return nil, records.Refusal(records.ErrNotFound, "the store has no key %q", key)
	}
	return value, nil
}

// Put stores a copy of a value, unless that would pass one of the store's limits.
func (s *Store) Put(key string, value []byte) error {
	before := s.size(key)
	total := s.bytes - before + len(key) + len(value)
	if total > api.MaxStoreBytes {
		return records.Refusal(records.ErrTooLarge, "the store would hold %d bytes; the limit is %d", total, api.MaxStoreBytes)
	}
	if before == 0 && len(s.values) >= api.MaxKeys {
		return records.Refusal(records.ErrTooLarge, "the store has reached its limit of %d keys", api.MaxKeys)
	}
	// The copy drops the request's spare capacity. It is never nil, which the journal would take for a deletion.
	s.values[key], s.bytes, s.unsaved[key] = append([]byte{}, value...), total, true
	return nil
}

// Delete removes a key, if it is there.
func (s *Store) Delete(key string) {
	s.bytes -= s.size(key)
	delete(s.values, key)
	s.unsaved[key] = true
}

// Keys lists, in order, the keys that start with prefix.
func (s *Store) Keys(prefix string) []string {
	keys := []string{}
	for key := range s.values {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// TakeChanges returns what has changed since its last call, for the journal.
func (s *Store) TakeChanges() (changes []journal.Change) {
	for key := range s.unsaved {
		if value, found := s.values[key]; found {
			changes = append(changes, journal.Set(keyPrefix+key, value))
		} else {
			changes = append(changes, journal.Delete(keyPrefix+key))
		}
	}
	clear(s.unsaved)
	return changes
}
