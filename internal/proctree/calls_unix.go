//go:build unix

package proctree

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const sigChild, sigStop, sigContinue = syscall.SIGCHLD, syscall.SIGSTOP, syscall.SIGCONT

// takeExit collects a child that has ended, and returns its id. That is not positive if there is none.
func takeExit(pid int) (ended int, status syscall.WaitStatus) {
	ended, _ = syscall.Wait4(pid, &status, syscall.WNOHANG, nil) // It fails for another's child.
	return ended, status
}

func ownGroup() int { return syscall.Getpgrp() }

func kill(pid int, sig syscall.Signal) {
	_ = syscall.Kill(pid, sig) // It fails if the process has ended, or belongs to another user.
}

// withoutWaiting returns a reader that ends when the pipe is empty.
func withoutWaiting(pipe *os.File) io.Reader { return emptyingReader{pipe} }

type emptyingReader struct{ pipe *os.File }

func (r emptyingReader) Read(buffer []byte) (n int, err error) {
	raw, err := r.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	var readErr error
	// Go has made the pipe non-blocking.
	if err := raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), buffer) }); err != nil {
		return 0, err
	}
	if n == 0 || errors.Is(readErr, syscall.EAGAIN) {
		return 0, io.EOF
	}
	return max(n, 0), readErr
}
