package kv

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A Range holds the keys from Start up to but not including End. An empty End leaves it open, so the zero
// Range holds every key.
type Range struct {
	Start, End string
	// UTF16 orders keys as Java does, and not by their bytes.
	UTF16 bool
}

// Only returns the range that holds one key.
func Only(key string) Range { return Range{Start: key, End: key + "\x00"} }

// Prefix returns the range of the keys that start with prefix. Keys are UTF-8, which has no byte 0xff.
func Prefix(prefix string) Range { return Range{Start: prefix, End: prefix + "\xff"} }

// Holds reports whether a key is in the range.
func (r Range) Holds(key string) bool {
	compare := strings.Compare
	if r.UTF16 {
		compare = CompareUTF16
	}
	return compare(key, r.Start) >= 0 && (r.End == "" || compare(key, r.End) < 0)
}

// SingleKey returns the key of a range that can hold only one.
func (r Range) SingleKey() (key string, isSingle bool) {
	rest, found := strings.CutPrefix(r.End, r.Start)
	return r.Start, found && rest == "\x00"
}

// firstReordered is the first character that the two orders disagree about. UTF-16 writes the characters
// past U+FFFF with units that come before it.
const firstReordered = '\uE000'

// CompareUTF16 compares two strings as Java does, by their UTF-16 code units.
func CompareUTF16(a, b string) int {
	same := sharedBytes(a, b)
	if same == len(a) || same == len(b) {
		return cmp.Compare(len(a), len(b))
	}
	x, _ := utf8.DecodeRuneInString(a[same:])
	y, _ := utf8.DecodeRuneInString(b[same:])
	return slices.Compare(utf16.AppendRune(make([]uint16, 0, 2), x), utf16.AppendRune(make([]uint16, 0, 2), y))
}

// sharedBytes is the length of the whole characters with which both strings begin.
func sharedBytes(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

// byteBounds returns bounds, in the order of bytes, between which all the range's keys lie. They are the
// range's own, unless one has a character that UTF-16 puts elsewhere.
func (r Range) byteBounds() (start, end string) {
	if !r.UTF16 {
		return r.Start, r.End
	}
	same := sharedBytes(r.Start, r.End)
	widen := func(bound, with string) string {
		if i := strings.IndexFunc(bound[same:], func(c rune) bool { return c >= firstReordered }); i >= 0 {
			return bound[:same+i] + with
		}
		return bound
	}
	return widen(r.Start, string(firstReordered)), widen(r.End, "\xff")
}

// within lists a range's entries in its order. If limit is not 0, it stops once it has found so many.
func (s *Store) within(r Range, limit int) (found []*Entry) {
	start, end := r.byteBounds()
	s.entries.AscendGreaterOrEqual(&Entry{Key: start}, func(entry *Entry) bool {
		if end != "" && entry.Key >= end {
			return false
		}
		if r.Holds(entry.Key) {
			found = append(found, entry)
		}
		return limit == 0 || len(found) < limit
	})
	if r.UTF16 {
		slices.SortFunc(found, func(a, b *Entry) int { return CompareUTF16(a.Key, b.Key) })
	}
	return found
}
