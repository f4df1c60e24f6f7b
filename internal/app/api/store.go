package api

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bobbin/bobbin/records"
)

// CheckKey refuses a key that the store does not take. Keys are listed one to
// a line, so they hold no control characters.
func CheckKey(key string) error {
	switch {
	case key == "":
		return records.Refusal(records.ErrInvalid, "the key is empty")
	case len(key) > MaxKeyBytes:
		return records.Refusal(records.ErrTooLarge, "the key has %d bytes; the limit is %d", len(key), MaxKeyBytes)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return records.Refusal(records.ErrInvalid, "key %q must be UTF-8 text with no control characters", key)
	}
	return nil
}

// CheckValue refuses a value that the store does not take.
func CheckValue(value []byte) error {
	if len(value) > MaxValueBytes {
		return records.Refusal(records.ErrTooLarge, "the value is over the limit of %d bytes", MaxValueBytes)
	}
	return nil
}
