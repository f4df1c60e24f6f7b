//go:build !unix

package supervisor

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/bobbin/bobbin/records"
)

// A Process is a running job. None can be made on this system.
type Process struct{}

// Start fails: containers need Unix process groups and signals.
func Start(Job) (*Process, error) {
	return nil, fmt.Errorf("containers run on Linux and macOS, not on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}

// KillRemains does nothing, as no job can have run.
func KillRemains([]string) {}

func (*Process) PID() int              { return 0 }
func (*Process) Stop()                 {}
func (*Process) Signal(records.Signal) {}
func (*Process) Wait() Exit            { return Exit{Code: codeCannotRun} }
