package records

import (
	"errors"
	"fmt"
)

// The kinds of error that clusters return. Test for them with errors.Is.
var (
	// ErrNotFound is an unknown application, container, node or log file.
	ErrNotFound = errors.New("not found")
	// ErrDenied is a missing, wrong or expired credential, or a refusal by an ACL.
	ErrDenied = errors.New("access denied")
	// ErrInvalid is a call that can never succeed as written.
	ErrInvalid = errors.New("invalid request")
	// ErrTooLarge is a call that passes a stated limit. It also matches ErrInvalid.
	ErrTooLarge = fmt.Errorf("%w: over a limit", ErrInvalid)
	// ErrEnding is a change to an application whose result is already decided.
	ErrEnding = errors.New("the application is ending")
	// ErrInvalidResource is a size, resource name or label that the cluster
	// cannot grant. It rejects a whole heartbeat, releases included. It also matches ErrInvalid.
	ErrInvalidResource error = &invalidResourceError{}
	// ErrUnavailable is a server that could not be reached, or is not ready,
	// after the client's retries. The call may have taken effect.
	ErrUnavailable = errors.New("unavailable")

	// ErrNotRegistered tells a master to register again: the resource manager restarted.
	ErrNotRegistered = errors.New("master is not registered")
	// ErrAlreadyRegistered follows a registration whose reply was lost.
	ErrAlreadyRegistered = errors.New("master is already registered")
	// ErrOutOfSync is a heartbeat with the wrong response id.
	ErrOutOfSync = errors.New("wrong response id")
	// ErrAttemptEnded tells a master to stop: it was killed, expired or replaced.
	ErrAttemptEnded = errors.New("the attempt has ended")

	// ErrInvalidContainer is a grant that a node no longer honours: it expired,
	// or the resource manager has restarted since.
	ErrInvalidContainer = errors.New("invalid container")
	// ErrAlreadyStarted is a second start of one container.
	ErrAlreadyStarted = errors.New("container is already started")
)

type invalidResourceError struct{}

func (*invalidResourceError) Error() string { return "invalid resource request" }
func (*invalidResourceError) Unwrap() error { return ErrInvalid }

// ServerError is a refusal by a resource manager, a node manager or a master, in its own words.
type ServerError struct {
	// Kind is one of this package's Err values, or nil if none applies.
	Kind error
	// Exception is the Java class that YARN throws for it.
	Exception string
	Message   string
}

// Refusal returns a *ServerError of the given kind, whose text is the formatted message alone.
func Refusal(kind error, format string, args ...any) error {
	return &ServerError{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *ServerError) Error() string {
	switch {
	case e.Message != "":
		return e.Message
	case e.Kind != nil:
		return e.Kind.Error()
	}
	return e.Exception
}

// Unwrap returns Kind.
func (e *ServerError) Unwrap() error { return e.Kind }
