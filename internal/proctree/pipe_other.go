//go:build !linux

package proctree

import "os"

// Pipe returns a pipe for a command's input.
func Pipe() (reader, writer *os.File, err error) { return os.Pipe() }

func outputPipe() (reader, writer *os.File, err error) { return os.Pipe() }
