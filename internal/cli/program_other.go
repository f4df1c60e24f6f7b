//go:build !unix

package cli

import (
	"errors"
	"os"
)

func become(string, []string, []string) error { return errors.ErrUnsupported }

func runAttached(string, []string, []string) (*os.ProcessState, error) {
	return nil, errors.ErrUnsupported
}

func (e programEnd) exitCode() int { return e.ExitCode() }
