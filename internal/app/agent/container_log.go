package agent

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/internal/proctree"
)

// A containerLog is where a command's output and the agent's notes go.
type containerLog struct {
	stdout, stderr io.Writer
	// copied means that a command writes to pipes of the agent's. Otherwise it gets the container's own,
	// and keeping its output whole is left to the node, as for a command with no agent.
	copied bool
}

func plainLog() containerLog { return containerLog{stdout: os.Stdout, stderr: os.Stderr} }

// rotatedLog opens writers that stay open until the agent exits. They have no buffer to lose.
func rotatedLog(logs *spec.Logs) (log containerLog, err error) {
	folder, err := logFolder()
	if err != nil {
		return log, fmt.Errorf("find the container's log files: %w", err)
	}
	if log.stdout, err = rotation.Open(folder, "stdout", int64(logs.MaxSize), logs.Keep); err == nil {
		log.stderr, err = rotation.Open(folder, "stderr", int64(logs.MaxSize), logs.Keep)
	}
	log.copied = true
	return log, err
}

// note adds a line of the agent's own. One that cannot be written is dropped, so that a full disk
// delays no stop.
func (l containerLog) note(format string, args ...any) {
	fmt.Fprintf(l.stderr, "bobbin: "+format+"\n", args...)
}

// newOutput returns the pipes for a process, or nil if that is to use the container's own.
func (l containerLog) newOutput() (*proctree.Output, error) {
	if !l.copied {
		return nil, nil
	}
	return proctree.NewOutput(context.Background(), l.stdout, l.stderr)
}
