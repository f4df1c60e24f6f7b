package proctree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
)

// ExitIncomplete replaces the exit code 0 of a command whose output is not whole. It is EX_IOERR
// of sysexits.h.
const ExitIncomplete = 74

// whileDiskIsFull holds up a command's output, and so the command, until the disk has room again.
var whileDiskIsFull = retry.Policy{
	First: 10 * time.Millisecond, Longest: time.Second, For: time.Minute,
	While: func(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) },
}

// An Output copies what a command writes to its logs. The command gets pipes, and not the files,
// because it would truncate a file by opening /dev/stdout.
type Output struct {
	// Stdout and Stderr are for the command.
	Stdout, Stderr *os.File

	readers [2]*os.File
	errs    [2]error
	closed  chan struct{} // closed once both pipes have been copied to their end
}

// NewOutput starts copying, through Patient. The caller must call Finish.
func NewOutput(ctx context.Context, stdout, stderr io.Writer) (o *Output, err error) {
	o = &Output{closed: make(chan struct{})}
	if o.readers[0], o.Stdout, err = outputPipe(); err != nil {
		return nil, err
	}
	if o.readers[1], o.Stderr, err = outputPipe(); err != nil {
		return nil, errors.Join(err, o.readers[0].Close(), o.Stdout.Close())
	}
	var copies sync.WaitGroup
	for i, log := range []io.Writer{stdout, stderr} {
		copies.Go(func() { o.errs[i] = copyPipe(Patient(ctx, log), o.readers[i]) })
	}
	go func() {
		copies.Wait()
		close(o.closed)
	}()
	return o, nil
}

// Started closes this process's copies of Stdout and Stderr, once the command has its own.
func (o *Output) Started() {
	o.Stdout.Close()
	o.Stderr.Close()
}

// Finish copies what the pipes still hold, and reports whether all could be written. It does not wait
// for a process that still has them open.
func (o *Output) Finish() error {
	o.Started()
	for _, reader := range o.readers {
		_ = reader.SetReadDeadline(time.Now()) // It fails only if the copy has ended.
	}
	<-o.closed
	return errors.Join(o.errs[:]...)
}

// copyPipe closes the pipe when it is done. After a failure, the command's next write then fails too.
func copyPipe(log io.Writer, pipe *os.File) error {
	defer pipe.Close()
	buffer := buffers.Get().(*[pipeSize]byte)
	defer buffers.Put(buffer)
	// The struct hides the file's WriteTo, which would allocate a buffer of its own.
	_, err := io.CopyBuffer(log, struct{ io.Reader }{pipe}, buffer[:])
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_, err = io.CopyBuffer(log, io.LimitReader(withoutWaiting(pipe), largestPipe), buffer[:])
	}
	return err
}

// These are Linux's default size for a pipe, and the most that a process may raise it to.
const (
	pipeSize    = 64 << 10
	largestPipe = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([pipeSize]byte) }}

// Patient returns a writer that waits out a full disk for a minute, or until ctx ends.
func Patient(ctx context.Context, log io.Writer) io.Writer { return patientWriter{ctx, log} }

type patientWriter struct {
	ctx context.Context
	log io.Writer
}

func (w patientWriter) Write(data []byte) (written int, err error) {
	err = whileDiskIsFull.Do(w.ctx, func() error {
		n, err := w.log.Write(data[written:])
		written += n
		return err
	})
	return written, err
}

// Incomplete says that a command's output is not whole, and why.
func Incomplete(why error) string { return fmt.Sprintf("bobbin: the output is incomplete: %v", why) }
