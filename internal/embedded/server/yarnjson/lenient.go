package yarnjson

import (
	"bytes"
	"encoding/json"
)

// scalar is a number or a boolean that may come quoted, as YARN accepts and its manual shows.
type scalar[T int | int64 | bool] struct{ value T }

func (s *scalar[T]) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(bytes.Trim(data, `"`), &s.value)
}

// list is a JSON array. YARN also accepts a single element without the brackets.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || string(data) == "null" {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make(list[T], 1)
	return json.Unmarshal(data, &(*l)[0])
}

// entries is how YARN writes a map.
type entries[T any] struct {
	Entry list[entry[T]] `json:"entry"`
}

type entry[T any] struct {
	Key   string `json:"key"`
	Value T      `json:"value"`
}
