//go:build unix

package proctree

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// collect reports whether pid was a child that had ended.
func collect(pid int) bool {
	ended, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // It fails for another's child.
	return ended == pid
}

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
