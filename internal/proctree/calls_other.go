//go:build !unix

package proctree

import (
	"io"
	"os"
	"syscall"
)

// No container runs on this system, so these only let the program build.

const sigChild, sigStop, sigContinue syscall.Signal = 0, 0, 0

func takeExit(int) (ended int, status syscall.WaitStatus) { return 0, status }
func ownGroup() int                                       { return 0 }
func kill(int, syscall.Signal)                            {}
func withoutWaiting(pipe *os.File) io.Reader              { return pipe }
