package control

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/httpapi"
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

var refusals = map[error]httpapi.Error{
	ErrInvalid:     {Status: http.StatusBadRequest, Exception: httpapi.BadRequest},
	ErrDenied:      {Status: http.StatusUnauthorized, Exception: httpapi.Unauthorized},
	ErrNotFound:    {Status: http.StatusNotFound, Exception: httpapi.NotFound},
	ErrEnding:      {Status: http.StatusConflict, Exception: "ApplicationEndingException"},
	ErrTooLarge:    {Status: http.StatusRequestEntityTooLarge, Exception: httpapi.TooLarge},
	ErrUnavailable: {Status: http.StatusServiceUnavailable, Exception: "ServiceUnavailableException"},
}

// refusal is an error both in its form on the wire and as one of the kinds.
type refusal struct {
	wire *httpapi.Error
	kind error
}

func (r refusal) Error() string   { return r.wire.Message }
func (r refusal) Unwrap() []error { return []error{r.wire, r.kind} }

// Errorf returns a refusal of the given kind, which a handler may return as it is.
func Errorf(kind error, format string, args ...any) error {
	wire := refusals[kind]
	wire.Message = fmt.Sprintf(format, args...)
	return refusal{&wire, kind}
}

// classify gives a failed call's error its kind.
func classify(err error) error {
	if errors.Is(err, httpapi.ErrUnreachable) {
		return Errorf(ErrUnavailable, "cannot reach the master: %v", err)
	}
	if wire, ok := errors.AsType[*httpapi.Error](err); ok {
		for kind, known := range refusals {
			if known.Status == wire.Status {
				return refusal{wire, kind}
			}
		}
	}
	return err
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
