// Package journal describes the state that a master saves for its successor: a map from keys to
// JSON values, and the changes to that map. Package journalfile writes and reads it.
package journal

import (
	"encoding/json"
	"iter"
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

// Under yields, in order of key, the entries whose keys start with prefix. It leaves the prefix out.
func (e Entries) Under(prefix string) iter.Seq2[string, json.RawMessage] {
	var names []string
	for key := range e {
		if name, found := strings.CutPrefix(key, prefix); found {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return func(yield func(string, json.RawMessage) bool) {
		for _, name := range names {
			if !yield(name, e[prefix+name]) {
				return
			}
		}
	}
}
