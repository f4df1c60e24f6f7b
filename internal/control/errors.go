package control

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kinds of refusal. Errors from a Client wrap one, with the master's reason.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrDenied   = errors.New("access denied")
	ErrNotFound = errors.New("not found")
	ErrEnding   = errors.New("the application is ending")
	ErrTooLarge = errors.New("over a limit")
	// ErrUnavailable means that this attempt cannot answer, and the next may.
	ErrUnavailable = errors.New("the master is unavailable")
)

var statusOfKind = map[error]int{
	ErrInvalid:     http.StatusBadRequest,
	ErrDenied:      http.StatusUnauthorized,
	ErrNotFound:    http.StatusNotFound,
	ErrEnding:      http.StatusConflict,
	ErrTooLarge:    http.StatusRequestEntityTooLarge,
	ErrUnavailable: http.StatusServiceUnavailable,
}

// Error is a refusal with its reason.
type Error struct {
	// Status is the HTTP status that carries it.
	Status int
	Reason string
}

// Errorf returns a refusal of the given kind.
func Errorf(kind error, format string, args ...any) error {
	return &Error{Status: statusOfKind[kind], Reason: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Reason }

// Unwrap returns the kind of refusal, if the status has one.
func (e *Error) Unwrap() error {
	for kind, status := range statusOfKind {
		if status == e.Status {
			return kind
		}
	}
	return nil
}

// CheckKey refuses a key that the store does not take. Keys are listed one to
// a line, so they hold no control characters.
func CheckKey(key string) error {
	switch {
	case key == "":
		return Errorf(ErrInvalid, "the key is empty")
	case len(key) > MaxKeyBytes:
		return Errorf(ErrTooLarge, "the key has %d bytes; the limit is %d", len(key), MaxKeyBytes)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return Errorf(ErrInvalid, "key %q must be UTF-8 text with no control characters", key)
	}
	return nil
}

// CheckValue refuses a value that the store does not take.
func CheckValue(value []byte) error {
	if len(value) > MaxValueBytes {
		return Errorf(ErrTooLarge, "the value is over the limit of %d bytes", MaxValueBytes)
	}
	return nil
}
