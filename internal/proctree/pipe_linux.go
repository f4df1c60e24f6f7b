package proctree

import (
	"os"
	"syscall"
)

// Pipe returns a pipe whose ends block, as a command needs its own to. That takes a third of the system
// calls of os.Pipe, which shows in a worker that starts a thousand commands a second.
func Pipe() (reader, writer *os.File, err error) { return pipe(false) }

// outputPipe is Pipe, but its reader can be given a deadline.
func outputPipe() (reader, writer *os.File, err error) { return pipe(true) }

func pipe(pollReader bool) (reader, writer *os.File, err error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	if pollReader {
		_ = syscall.SetNonblock(ends[0], true) // It fails only for a file that is not open.
	}
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), nil
}
