// Package journal describes the state that a master saves for its successor: a map from keys to
// JSON values, and the changes to that map. Package journalfile writes and reads it.
package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Change sets a key to a JSON value, which holds no newline, or deletes the key
// if Value is nil.
type Change struct {
	Key   string
	Value json.RawMessage
}

// Set returns the change that stores value under key. It panics if value has
// no JSON form, which depends on its type and never on input.
func Set(key string, value any) Change {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic("journal: " + key + ": " + err.Error())
	}
	return Change{Key: key, Value: encoded}
}

// Delete returns the change that removes key.
func Delete(key string) Change { return Change{Key: key} }

// Entries is a journal's content. Values are never changed in place.
type Entries map[string]json.RawMessage

// Apply sets the given keys, and deletes those whose value is nil or null.
func (e Entries) Apply(changes Entries) {
	for key, value := range changes {
		if value == nil || string(value) == "null" {
			delete(e, key)
		} else {
			e[key] = value
		}
	}
}

// Restore passes each entry whose key starts with prefix to read, in order of key and without the
// prefix. It stops at the first error, which it returns with the entry's key.
func (e Entries) Restore(prefix string, read func(name string, value json.RawMessage) error) error {
	var keys []string
	for key := range e {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if err := read(key[len(prefix):], e[key]); err != nil {
			return fmt.Errorf("journal entry %s: %w", key, err)
		}
	}
	return nil
}
