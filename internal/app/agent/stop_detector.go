package agent

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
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
	asking  sync.Mutex
}

// StartStopDetector starts a detector, which must come before the children that it is to judge.
func StartStopDetector() (*StopDetector, error) { return startDetector(answerEachLine) }

// startTERMDetector starts a detector that outlives the other signals which a group may be sent, as
// the agent does.
func startTERMDetector() (*StopDetector, error) {
	d, err := startDetector("trap '' HUP INT QUIT USR1 USR2 ALRM; " + answerEachLine)
	if err == nil {
		_ = d.Check() // This waits for the trap. A later check gives the same answer.
	}
	return d, err
}

const answerEachLine = "while read -r line; do echo; done"

func startDetector(script string) (d *StopDetector, err error) {
	d = &StopDetector{shell: exec.Command("/bin/sh", "-c", script)}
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
	d.asking.Lock()
	defer d.asking.Unlock()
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
