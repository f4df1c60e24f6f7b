package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/scriptfile"
	"github.com/bobbin/bobbin/records"
)

const (
	// leftoverWait is how long a task's background processes may keep its output
	// open after it exits, and how long each has between TERM and KILL.
	leftoverWait = 2 * time.Second

	// These are the exit codes that a shell uses.
	exitCannotRun = 126
	exitBySignal  = 128
)

// filterLimit is how long the filters of a task's output have to finish. Only tests change it.
var filterLimit = records.FilterLimit

func (w *worker) runTask(ctx context.Context, assignment api.Assignment) (int, error) {
	folder, err := w.folders.Next()
	if err != nil {
		return 0, err
	}
	task := *assignment.Task
	stdout, stderr := newTaskOutput(w.stdout), newTaskOutput(w.stderr)
	start := index.Run{Task: task, Input: string(assignment.Input), Started: time.Now().UTC(), Stdout: stdout.Span, Stderr: stderr.Span}
	if err := errors.Join(stdout.err, stderr.err, w.index.Add(start)); err != nil {
		return 0, err
	}
	run := taskRun{folder: folder, input: assignment.Input, stdout: stdout, stderr: stderr}
	run.env = append(slices.Clip(w.env), "BOBBIN_TASK="+strconv.Itoa(task), "BOBBIN_WORKER_DIR="+w.dir, "PWD="+folder)
	if run.input != nil {
		run.env = append(run.env, "BOBBIN_TASK_INPUT="+string(run.input))
	}
	exit, err := w.execute(ctx, run)
	ended := time.Now().UTC()
	if err == nil && exit != 0 {
		if reason := scriptfile.Explain(folder, w.command); reason != "" {
			err = stderr.note(ctx, "bobbin: "+reason)
		}
	}

	if err := errors.Join(err, stdout.finish(ctx), stderr.finish(ctx), context.Cause(ctx), w.detector.Check()); err != nil {
		return 0, err
	}
	return exit, w.index.Add(index.Run{
		Task: task, Ended: ended, Exit: &exit, Stdout: index.Span{Length: stdout.Length}, Stderr: index.Span{Length: stderr.Length},
	})
}

// A taskRun is the surroundings of one run of the command.
type taskRun struct {
	folder         string
	env            []string
	input          []byte
	stdout, stderr *taskOutput
}

// execute returns the run's exit code once nothing of it is left running. An error is the worker's
// fault, and not the task's.
func (w *worker) execute(ctx context.Context, run taskRun) (exit int, err error) {
	ending := proctree.Ending{Grace: leftoverWait, FilterLimit: filterLimit, KillDelay: leftoverWait}
	var stdin io.Reader
	if run.input != nil {
		pipe, err := pipeOf(append(slices.Clip(run.input), '\n'))
		if err != nil {
			return 0, err
		}
		defer pipe.Close()
		if ending.Input, err = pipe.Stat(); err != nil {
			return 0, err
		}
		stdin = pipe
	}
	if ending.Output, err = proctree.NewOutput(ctx, run.stdout, run.stderr); err != nil {
		return 0, err
	}
	cmd, err := w.start(ctx, run, stdin, ending.Output)
	ending.Output.Started()
	if err != nil {
		return exitCannotRun, errors.Join(ending.Output.Finish(), run.stderr.note(ctx, "bobbin: "+err.Error()))
	}
	if err := w.reaper.Wait(cmd); cmd.ProcessState == nil {
		return 0, errors.Join(err, ending.Output.Finish())
	}
	exit = proctree.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus)).Code
	// While the container stops, its processes keep their output for as long as the node lets them live.
	stopped, cutShort := w.reaper.EndLeftovers(context.WithoutCancel(ctx), ending)
	err = ending.Output.Finish()
	if err == nil && len(stopped) > 0 {
		err = run.stderr.note(ctx, "bobbin: stopped what the task left running: "+strings.Join(stopped, ", "))
	}
	if err == nil && cutShort != nil {
		exit, err = cmp.Or(exit, proctree.ExitIncomplete), run.stderr.note(ctx, proctree.Incomplete(cutShort))
	}
	return exit, err
}

// start leaves the task in the container's process group, which is what YARN signals.
func (w *worker) start(ctx context.Context, run taskRun, stdin io.Reader, output *proctree.Output) (*exec.Cmd, error) {
	start := func(program string, args []string) (*exec.Cmd, error) {
		cmd := commandAt(ctx, program, args)
		cmd.Dir, cmd.Env = run.folder, run.env
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, output.Stdout, output.Stderr, leftoverWait
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		return cmd, cmd.Start()
	}
	cmd, err := start(w.program, w.command)
	if errors.Is(err, syscall.ENOEXEC) {
		return start(scriptfile.ThroughShell(w.program, w.command))
	}
	return cmd, err
}

// commandAt returns a command whose program has been looked up already.
func commandAt(ctx context.Context, program string, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program)
	cmd.Path, cmd.Args, cmd.Err = program, argv, nil
	return cmd
}

// pipeOf returns a pipe from which data can be read.
func pipeOf(data []byte) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer writer.Close()
		_, _ = writer.Write(data) // A task need not read its input.
	}()
	return reader, nil
}
