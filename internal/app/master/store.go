package master

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/records"
)

// storePrefix, then the key, is where the journal keeps a value.
const storePrefix = "kv/"

// store is the application's key-value store. The master's lock guards it.
type store struct {
	values map[string][]byte
	bytes  int
	// watches are per key, so that a put wakes only those who wait for it.
	watches map[string]*watch
}

type watch struct {
	put     chan struct{}
	waiters int
}

func restoreStore(saved journal.Entries) (*store, error) {
	s := &store{values: map[string][]byte{}, watches: map[string]*watch{}}
	for entry, encoded := range saved {
		if key, found := strings.CutPrefix(entry, storePrefix); found {
			var value []byte
			if err := json.Unmarshal(encoded, &value); err != nil {
				return nil, fmt.Errorf("journal entry %s: %w", entry, err)
			}
			s.values[key] = value
			s.bytes += len(key) + len(value)
		}
	}
	return s, nil
}

// size is what a key and its value take of the store's limit.
func (s *store) size(key string) int {
	if value, found := s.values[key]; found {
		return len(key) + len(value)
	}
	return 0
}

func (s *store) put(key string, value []byte) (journal.Change, error) {
	before := s.size(key)
	total := s.bytes - before + len(key) + len(value)
	if total > api.MaxStoreBytes {
		return journal.Change{}, records.Refusal(records.ErrTooLarge, "the store would hold %d bytes; the limit is %d", total, api.MaxStoreBytes)
	}
	if before == 0 && len(s.values) >= api.MaxKeys {
		return journal.Change{}, records.Refusal(records.ErrTooLarge, "the store has reached its limit of %d keys", api.MaxKeys)
	}
	// The copy drops the request's spare capacity, and is never nil, which the journal takes for a deletion.
	s.values[key], s.bytes = append([]byte{}, value...), total
	if w := s.watches[key]; w != nil {
		close(w.put)
		delete(s.watches, key)
	}
	return journal.Set(storePrefix+key, s.values[key]), nil
}

func (s *store) remove(key string) journal.Change {
	s.bytes -= s.size(key)
	delete(s.values, key)
	return journal.Delete(storePrefix + key)
}

func (s *store) keys(prefix string) []string {
	keys := []string{}
	for key := range s.values {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// watch returns a channel that the next put of the key closes, and a func to
// call, under the lock, when no longer waiting.
func (s *store) watch(key string) (put <-chan struct{}, leave func()) {
	w := s.watches[key]
	if w == nil {
		w = &watch{put: make(chan struct{})}
		s.watches[key] = w
	}
	w.waiters++
	return w.put, func() {
		if w.waiters--; w.waiters == 0 && s.watches[key] == w {
			delete(s.watches, key)
		}
	}
}
