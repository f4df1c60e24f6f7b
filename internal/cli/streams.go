package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// lastWritesLimit is how long writes to one stream may take in all, once a command has been told to
// end. It leaves a slow reader time for the last words.
const lastWritesLimit = 2 * time.Second

// An outputStream is standard output or standard error. A write to a pipe or a terminal blocks for as
// long as nobody reads, and nothing can interrupt it. So each is made on a goroutine of its own, which
// can be left behind when the command has to end.
type outputStream struct {
	writer io.Writer
	// ending is done once the command has been told to end.
	ending context.Context

	mu sync.Mutex
	// spent is the time that writes have taken since ending.
	spent time.Duration
}

// newOutputStream returns the file itself if writes to it cannot block.
func newOutputStream(ending context.Context, w io.Writer) io.Writer {
	if info := statOf(w); info != nil && info.Mode().IsRegular() {
		return w
	}
	return &outputStream{writer: w, ending: ending}
}

func (s *outputStream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spent >= lastWritesLimit {
		return 0, s.unread()
	}
	data = bytes.Clone(data) // The write may outlast this call.
	written := inBackground(func() (int, error) { return s.writer.Write(data) })
	select {
	case r := <-written:
		return r.value, r.err
	case <-s.ending.Done():
	}
	began := time.Now()
	defer func() { s.spent += time.Since(began) }()
	select {
	case r := <-written:
		return r.value, r.err
	case <-time.After(lastWritesLimit - s.spent):
		return 0, s.unread()
	}
}

func (s *outputStream) unread() error {
	return fmt.Errorf("%w while waiting for the output to be read", context.Cause(s.ending))
}

// fileOf returns the file behind a standard stream, or nil if there is none.
func fileOf(stream any) *os.File {
	if messages, is := stream.(*messageStream); is {
		stream = messages.writer
	}
	if output, is := stream.(*outputStream); is {
		stream = output.writer
	}
	file, _ := stream.(*os.File)
	return file
}

// statOf returns nil for a stream that is not a file.
func statOf(stream any) os.FileInfo {
	info, _ := fileOf(stream).Stat()
	return info
}

type outcomeOf[T any] struct {
	value T
	err   error
}

func inBackground[T any](work func() (T, error)) <-chan outcomeOf[T] {
	done := make(chan outcomeOf[T], 1)
	go func() {
		value, err := work()
		done <- outcomeOf[T]{value, err}
	}()
	return done
}

// unlessEnded returns the result of work that may block on opening or reading a pipe. If ctx ends
// first, it leaves the work behind, which must therefore need no cleaning up.
func unlessEnded[T any](ctx context.Context, doing string, work func() (T, error)) (T, error) {
	select {
	case r := <-inBackground(work):
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("%w %s", context.Cause(ctx), doing)
	}
}
