package yarnjson

import (
	"bytes"
	"encoding/json"

	"github.com/bobbin/bobbin/internal/web"
)

// scalar is a number or a boolean that may come quoted, as YARN accepts and its manual shows.
type scalar[T int | int32 | int64 | bool] struct{ value T }

func (s *scalar[T]) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(bytes.Trim(data, `"`), &s.value)
}

func (s scalar[T]) MarshalJSON() ([]byte, error) { return json.Marshal(s.value) }

// list is a JSON array. YARN also accepts a single element without the brackets.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || string(data) == "null" {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make(list[T], 1)
	return json.Unmarshal(data, &(*l)[0])
}

// Decode reads a request's body. Like YARN, it ignores the fields that it does not know.
func Decode[Body any](data []byte) (body Body, err error) {
	if err := json.Unmarshal(data, &body); err != nil {
		return body, web.BadJSON(err)
	}
	return body, nil
}

// entries is how YARN writes a map.
type entries[T any] struct {
	Entry list[entry[T]] `json:"entry"`
}

type entry[T any] struct {
	Key   string `json:"key"`
	Value T      `json:"value"`
}
