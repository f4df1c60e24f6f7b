package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
)

const (
	// leftoverWait is how long a task's background processes may keep its output
	// open after it exits, and how long it has between TERM and KILL.
	leftoverWait = 2 * time.Second

	// These are the exit codes that a shell uses.
	exitCannotRun = 126
	exitBySignal  = 128
)

func (w *worker) runTask(ctx context.Context, assignment api.Assignment) (int, error) {
	task := *assignment.Task
	stdout, stderr := newTaskOutput(w.stdout), newTaskOutput(w.stderr)
	start := index.Run{Task: task, Input: string(assignment.Input), Started: time.Now().UTC(), Stdout: stdout.Span, Stderr: stderr.Span}
	if err := errors.Join(stdout.err, stderr.err, w.index.Add(start)); err != nil {
		return 0, err
	}

	// The task stays in the container's process group, which is what YARN signals.
	cmd := exec.CommandContext(ctx, w.program, w.command[1:]...)
	cmd.Args[0], cmd.Err = w.command[0], nil
	cmd.Env = append(slices.Clip(w.env), "BOBBIN_TASK="+strconv.Itoa(task))
	if input := assignment.Input; input != nil {
		cmd.Env = append(cmd.Env, "BOBBIN_TASK_INPUT="+string(input))
		cmd.Stdin = bytes.NewReader(append(slices.Clip(input), '\n'))
	}
	// Through pipes, what a task leaves running cannot write into the next one's output.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, leftoverWait
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	exit := exitOf(cmd, cmd.Run(), stderr)
	ended := time.Now().UTC()

	if err := errors.Join(stdout.finish(), stderr.finish(), context.Cause(ctx), w.detector.Check()); err != nil {
		return 0, err
	}
	return exit, w.index.Add(index.Run{
		Task: task, Ended: ended, Exit: &exit, Stdout: index.Span{Length: stdout.Length}, Stderr: index.Span{Length: stderr.Length},
	})
}

// exitOf returns the exit code that a shell would give a command that Run ended with err.
func exitOf(cmd *exec.Cmd, err error, stderr io.Writer) int {
	if cmd.ProcessState == nil {
		fmt.Fprintf(stderr, "bobbin: %v\n", err)
		return exitCannotRun
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		fmt.Fprintln(stderr, "bobbin: the task left a process running, whose further output is dropped")
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitBySignal + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}
