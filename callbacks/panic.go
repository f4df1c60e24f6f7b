package callbacks

import "fmt"

// PanicError is a panic in a callback. Later callbacks still run.
type PanicError struct {
	// Callback is the name of the field of am.Callbacks.
	Callback string
	Value    any
	Stack    []byte
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("the %s callback panicked: %v\n%s", e.Callback, e.Value, e.Stack)
}
