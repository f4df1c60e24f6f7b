package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/client"
)

const (
	// strayWait is how long a task's background processes may keep its output
	// open after it exits, and how long it has between TERM and KILL.
	strayWait = 2 * time.Second
	// stopWait is how long a worker whose task was signalled waits to learn
	// whether the whole container is being stopped.
	stopWait = 500 * time.Millisecond
	// failureWait is the same for any other failure, since a task may catch the
	// signal and exit before the worker hears of its own. Every failed task pays it.
	failureWait = 100 * time.Millisecond

	// As in a shell.
	exitCannotRun = 126
	exitBySignal  = 128
)

// ExitStopped is the exit code for a worker that was told to stop. YARN gives its
// own reason for stopping a container only if the process seems to have died of
// the signal; any other code would pass for the task's fault.
const ExitStopped = exitBySignal + int(syscall.SIGTERM)

// RunWorker is the life of a worker in a container that a master launched.
func RunWorker(ctx context.Context, command []string) error {
	master, err := client.Current()
	if err != nil {
		return err
	}
	defer master.Close()
	logFolder, _, _ := strings.Cut(os.Getenv("LOG_DIRS"), ",")
	index, err := os.Create(filepath.Join(logFolder, IndexFile))
	if err != nil {
		return err
	}
	service := os.Getenv("BOBBIN_SERVICE")
	worker := Worker{
		Service: service, Command: command, Env: os.Environ(),
		TakeTurn: Remote(master, service, os.Getenv("CONTAINER_ID")),
		Stdout:   os.Stdout, Stderr: os.Stderr, Index: index,
	}
	return errors.Join(worker.Run(ctx), index.Close())
}

// A Worker runs tasks one at a time until the master has no more.
type Worker struct {
	Service        string
	Command, Env   []string
	TakeTurn       TurnTaker
	Stdout, Stderr *os.File // the container's log files
	Index          io.Writer
}

// Run returns nil when no task is left. If ctx ends, it stops the running task
// and reports nothing of it, so that the task runs again at no cost.
func (w Worker) Run(ctx context.Context) error {
	// A missing program fails the container once, not every task in turn.
	program, err := exec.LookPath(w.Command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	index := json.NewEncoder(w.Index)
	if err := index.Encode(indexHeader{indexVersion, w.Service}); err != nil {
		return err
	}
	for turn := (Turn{Number: 1}); ; turn.Number++ {
		assignment, err := w.TakeTurn(ctx, turn)
		if err != nil || assignment.Task == nil {
			return err
		}
		exit, err := w.runTask(ctx, program, assignment, index)
		if err != nil {
			return fmt.Errorf("task %d: %w", *assignment.Task, err)
		}
		turn.Finished = &Result{Task: *assignment.Task, Exit: exit}
	}
}

func (w Worker) runTask(ctx context.Context, program string, assignment Assignment, index *json.Encoder) (int, error) {
	task := *assignment.Task
	stdout, stderr := newStretch(w.Stdout), newStretch(w.Stderr)
	start := Run{Task: task, Input: string(assignment.Input), Started: time.Now().UTC(), Stdout: stdout.Span, Stderr: stderr.Span}
	if err := errors.Join(stdout.err, stderr.err, index.Encode(start)); err != nil {
		return 0, err
	}

	// The task stays in the container's process group, which is what YARN signals.
	cmd := exec.CommandContext(ctx, program, w.Command[1:]...)
	cmd.Args[0], cmd.Err = w.Command[0], nil
	cmd.Env = append(slices.Clip(w.Env), "BOBBIN_TASK="+strconv.Itoa(task))
	if input := assignment.Input; input != nil {
		cmd.Env = append(cmd.Env, "BOBBIN_TASK_INPUT="+string(input))
		cmd.Stdin = bytes.NewReader(append(slices.Clip(input), '\n'))
	}
	// Through pipes, what a task leaves running cannot write into the next one's output.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, strayWait
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	exit := exitOf(cmd, cmd.Run(), stderr)
	ended := time.Now().UTC()

	if exit != 0 {
		wait := failureWait
		if exit == ExitStopped || exit == exitBySignal+int(syscall.SIGKILL) {
			wait = stopWait
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	if err := errors.Join(stdout.finish(), stderr.finish(), context.Cause(ctx)); err != nil {
		return 0, err
	}
	return exit, index.Encode(Run{Task: task, Ended: ended, Exit: &exit, Stdout: Span{Length: stdout.Length}, Stderr: Span{Length: stderr.Length}})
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

// A stretch is the part of a log file that one task writes.
type stretch struct {
	Span
	file    *os.File
	midLine bool
	err     error
}

func newStretch(file *os.File) *stretch {
	info, err := file.Stat()
	if err != nil {
		return &stretch{err: err}
	}
	return &stretch{file: file, Span: Span{Offset: info.Size()}}
}

func (s *stretch) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	if n > 0 {
		s.Length, s.midLine = s.Length+int64(n), data[n-1] != '\n'
	}
	if err != nil {
		s.err = err
	}
	return n, err
}

// finish ends an unfinished line, so that the next task's output starts on its
// own. That newline is outside the span.
func (s *stretch) finish() error {
	if s.err == nil && s.midLine {
		_, s.err = s.file.WriteString("\n")
	}
	return s.err
}
