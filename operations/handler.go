package operations

import (
	"fmt"
	"slices"
	"sync"
)

// Handler carries out operations.
type Handler interface {
	Handle(Operation) (Result, error)
}

// Result is what an operation did.
type Result struct {
	// Count is how many requests were made or withdrawn, or containers launched, stopped or released.
	Count int
}

// Apply hands the operations over in order. It stops at the first error, and
// returns the results of those before it.
func Apply(handler Handler, operations ...Operation) ([]Result, error) {
	results := make([]Result, 0, len(operations))
	for _, operation := range operations {
		var result Result
		err := Validate(operation)
		if err == nil {
			result, err = handler.Handle(operation)
		}
		if err != nil {
			return results, fmt.Errorf("%s: %w", operation, err)
		}
		results = append(results, result)
	}
	return results, nil
}

// Recorder is a Handler that remembers what it is given. The zero value is
// ready to use, and it is safe for concurrent use.
type Recorder struct {
	// Next, if set, carries the operations out. Otherwise every Result is zero.
	Next Handler

	mu   sync.Mutex
	seen []Operation
}

// Handle records the operation and passes it to Next.
func (r *Recorder) Handle(operation Operation) (Result, error) {
	r.mu.Lock()
	r.seen = append(r.seen, operation)
	r.mu.Unlock()
	if r.Next == nil {
		return Result{}, nil
	}
	return r.Next.Handle(operation)
}

// Operations returns what was recorded, in order.
func (r *Recorder) Operations() []Operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}
