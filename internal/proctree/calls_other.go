//go:build !unix

package proctree

import (
	"io"
	"os"
	"syscall"
)

// No container runs on this system, so these only let the program build.

func collect(int) bool                       { return false }
func kill(int, syscall.Signal)               {}
func withoutWaiting(pipe *os.File) io.Reader { return pipe }
