package journal

import "encoding/json"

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
