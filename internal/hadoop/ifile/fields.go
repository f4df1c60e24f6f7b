package ifile

import (
	"cmp"
	"fmt"
	"slices"
)

// A fieldReader takes fields out of Java objects. It gives a zero for one that is absent or of another
// kind, and keeps the first such error.
type fieldReader struct{ err error }

func (r *fieldReader) lacks(what string) {
	r.err = cmp.Or(r.err, fmt.Errorf("its index has no %s", what))
}

// find returns the field that has any of the names.
func (r *fieldReader) find(parent value, want kind, names ...string) value {
	if parent.kind == objectKind {
		for i, field := range parent.object.class.fields {
			if found := parent.object.fields[i]; found.kind == want && slices.Contains(names, field.name) {
				return found
			}
		}
	}
	r.lacks(names[0])
	return value{}
}

func (r *fieldReader) number(parent value, names ...string) int64 {
	return r.find(parent, numberKind, names...).number
}

func (r *fieldReader) text(parent value, name string) string {
	return r.find(parent, textKind, name).text
}

// items returns the contents of a field that is a list or a map.
func (r *fieldReader) items(parent value, name string) []value {
	return r.itemsOf(r.find(parent, objectKind, name), name)
}

func (r *fieldReader) itemsOf(collection value, what string) []value {
	if collection.kind != objectKind || !slices.Contains([]string{"java.util.ArrayList", "java.util.HashMap"}, collection.object.class.name) {
		r.lacks(what)
		return nil
	}
	return collection.object.items
}
