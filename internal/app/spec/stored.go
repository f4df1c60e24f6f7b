package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// storedVersion 5 has the keys for Skein's protocol, 4 those for batch work, and version 3 those of operating.go, which an older
// reader would drop. Version 2 lets an env refer to variables. In version 1, every value is text.
const storedVersion = 5

// stored is the form in which a resolved spec travels to the master.
type stored struct {
	Version int             `json:"version"`
	Spec    json.RawMessage `json:"spec"`
}

// Encode returns the spec in its stored form, for Decode.
func (s *Spec) Encode() ([]byte, error) {
	body, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encode spec: %w", err)
	}
	return json.Marshal(stored{Version: storedVersion, Spec: body})
}

// FromJSON reads a spec as a master's API returns it. It does not check the values.
func FromJSON(data []byte) (*Spec, error) {
	s := New()
	return s, decodeStrictly(data, s)
}

// decodeStrictly refuses a key that it does not know, which would otherwise be dropped in silence.
func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Decode reads what Encode wrote. It looks at no file that the spec names,
// since they are on the submitter's machine.
func Decode(data []byte) (*Spec, error) {
	var envelope stored
	if err := json.Unmarshal(data, &envelope); err != nil {
		return nil, fmt.Errorf("read stored spec: %w", err)
	}
	switch {
	case envelope.Version > storedVersion:
		return nil, fmt.Errorf("the stored spec has version %d, and this bobbin reads up to %d; use a newer one",
			envelope.Version, storedVersion)
	case envelope.Version < 1:
		return nil, errors.New("read stored spec: it has no version")
	}
	s := New()
	if err := json.Unmarshal(envelope.Spec, s); err != nil {
		return nil, fmt.Errorf("read stored spec: %w", err)
	}
	if envelope.Version == 1 {
		s.Master.Env = LiteralEnv(s.Master.Env)
		for _, service := range s.Services {
			if service != nil {
				service.Env = LiteralEnv(service.Env)
			}
		}
	}
	return s, nil
}
