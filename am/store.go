package am

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// The limits of a Store.
const (
	maxKeyBytes   = 1 << 10
	maxStoreKeys  = 100_000
	maxStoreBytes = 16 << 20
)

// valuePrefix starts the journal's key for each key of the Store.
const valuePrefix = "value/"

// Store holds what a master wants its next attempt to know. A write that has returned nil is there
// for every later attempt, and once a later attempt has connected, this one's writes fail. A write
// that returned an error is there whole or not at all.
//
// A key is up to 1,024 bytes of UTF-8. The store takes 100,000 keys, and 16 MiB of keys and values
// together. It lies in the application's staging folder, and goes with it. An unmanaged master has
// no next attempt, so its store is only in memory.
//
// It is safe for concurrent use. Writes take effect in the order of the calls, and those that are
// made at the same time share one trip to the disk.
type Store struct {
	writer *journalWriter

	mu sync.Mutex
	// values holds what is durable.
	values map[string][]byte
	// sizes and totalSize also count the writes that are under way.
	sizes     map[string]int
	totalSize int
}

// Store returns the application's store, with all that earlier attempts wrote.
func (m *Master) Store() *Store { return m.store }

func newStore(writer *journalWriter, saved journal.Entries) (*Store, error) {
	s := &Store{writer: writer, values: map[string][]byte{}, sizes: map[string]int{}}
	return s, saved.Restore(valuePrefix, func(key string, encoded json.RawMessage) error {
		var value []byte
		err := json.Unmarshal(encoded, &value)
		s.values[key], s.sizes[key] = value, len(key)+len(value)
		s.totalSize += s.sizes[key]
		return err
	})
}

// Get returns a key's value. It never shows a write that a crash could still undo.
func (s *Store) Get(key string) (value []byte, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found = s.values[key]
	return bytes.Clone(value), found
}

// Keys lists, sorted, the keys that start with prefix.
func (s *Store) Keys(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(s.values)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	return keys
}

// Put sets one key, as Write does. Its value may be empty or nil.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	if value == nil {
		value = []byte{}
	}
	return s.Write(ctx, map[string][]byte{key: value})
}

// Delete removes one key, if it is there, as Write does.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.Write(ctx, map[string][]byte{key: nil})
}

// Write sets several keys at once, and deletes those whose value is nil. It returns when that is
// durable. It waits up to 15 minutes for a filesystem that is away, and if that is not enough, the
// master ends. Giving up the wait through the context does not cancel the write.
func (s *Store) Write(ctx context.Context, values map[string][]byte) error {
	values = maps.Clone(values)
	changes := make([]journal.Change, 0, len(values))
	for key, value := range values {
		switch {
		case key == "" || !utf8.ValidString(key):
			return fmt.Errorf("%w: a key must be UTF-8 and not empty, unlike %.100q", records.ErrInvalid, key)
		case len(key) > maxKeyBytes || len(value) > maxStoreBytes:
			return errStoreLimits(fmt.Sprintf("the key %.100q and its value have %d and %d bytes", key, len(key), len(value)))
		case value == nil:
			changes = append(changes, journal.Delete(valuePrefix+key))
		default:
			values[key], changes = bytes.Clone(value), append(changes, journal.Set(valuePrefix+key, value))
		}
	}
	var written Future[struct{}]
	if err := s.enqueue(values, changes, &written); err != nil {
		return err
	}
	_, err := written.Wait(ctx)
	return err
}

func errStoreLimits(found string) error {
	return fmt.Errorf("%w: %s, and a store takes %d keys of up to %d bytes, with %d MiB in all",
		records.ErrTooLarge, found, maxStoreKeys, maxKeyBytes, maxStoreBytes>>20)
}

// enqueue counts a write against the limits and queues it, in one step, so that the counts follow
// the journal's order.
func (s *Store) enqueue(values map[string][]byte, changes []journal.Change, written *Future[struct{}]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, size := len(s.sizes), s.totalSize
	for key, value := range values {
		if before, found := s.sizes[key]; found {
			keys, size = keys-1, size-before
		}
		if value != nil {
			keys, size = keys+1, size+len(key)+len(value)
		}
	}
	if keys > maxStoreKeys || size > maxStoreBytes {
		return errStoreLimits(fmt.Sprintf("the write would make %d keys and %d bytes", keys, size))
	}
	if err := s.writer.add(changes, func(err error) {
		if err == nil {
			s.show(values)
		}
		written.settle(struct{}{}, err)
	}); err != nil {
		return err
	}
	s.totalSize = size
	for key, value := range values {
		if s.sizes[key] = len(key) + len(value); value == nil {
			delete(s.sizes, key)
		}
	}
	return nil
}

func (s *Store) show(values map[string][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range values {
		if s.values[key] = value; value == nil {
			delete(s.values, key)
		}
	}
}
