package agent

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
)

// ErrStopped means that the container in which this process runs is being stopped.
var ErrStopped = errors.New("the container is being stopped")

// A StopDetector tells whether a child process ended by itself, or because its container is being
// stopped. The exit code cannot tell, since a process may catch TERM and exit with any code.
//
// A node stops a container by sending TERM to its whole process group. This process gets that signal
// too, but Go delivers it some time later, perhaps after the child's exit. So the detector is another
// member of the group, an idle shell, that TERM kills outright. Linux signals a whole group before it
// lets any member's exit be seen. If the shell still answers after the child's exit, then no stop
// caused that exit.
type StopDetector struct {
	shell   *exec.Cmd
	ask     io.WriteCloser
	answers io.Reader
}

// StartStopDetector starts a detector, which must come before the children that it is to judge.
func StartStopDetector() (d *StopDetector, err error) {
	d = &StopDetector{shell: exec.Command("/bin/sh", "-c", "while read -r line; do echo; done")}
	d.shell.Env = []string{}
	if d.ask, err = d.shell.StdinPipe(); err != nil {
		return nil, err
	}
	if d.answers, err = d.shell.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := d.shell.Start(); err != nil {
		return nil, fmt.Errorf("watching for the container's stop: %w", err)
	}
	return d, nil
}

// Check returns ErrStopped if the container has been told to stop, and otherwise nil.
func (d *StopDetector) Check() error {
	line := []byte{'\n'}
	if _, err := d.ask.Write(line); err != nil {
		return ErrStopped
	}
	if _, err := io.ReadFull(d.answers, line); err != nil {
		return ErrStopped
	}
	return nil
}

// Close ends the shell.
func (d *StopDetector) Close() {
	_ = d.ask.Close()
	_ = d.shell.Wait() // It fails only if a signal ended the shell, which Check reports.
}
