package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/scriptfile"
	"github.com/bobbin/bobbin/records"
)

const (
	// leftoverWait is how long a task's background processes may keep its output
	// open after it exits, and how long each has between TERM and KILL.
	leftoverWait = 2 * time.Second

	// pipeCapacity is what every system lets a pipe hold.
	pipeCapacity = 512

	// These are the exit codes that a shell uses.
	exitCannotRun = 126
	exitBySignal  = 128
)

// filterLimit is how long the filters of a task's output have to finish. Only tests change it.
var filterLimit = records.FilterLimit

// runTask gives the run's result to the next turn, unless the run was superseded.
func (w *worker) runTask(ctx context.Context, task api.Task) error {
	run, err := w.prepare(task)
	if err != nil {
		return err
	}
	stdout, stderr := run.stdout, run.stderr
	start := index.Run{Task: task.Task, Input: string(task.Input), Started: time.Now().UTC(), Stdout: stdout.Span, Stderr: stderr.Span}
	if err := errors.Join(stdout.err, stderr.err, w.index.Add(start)); err != nil {
		return err
	}
	exit, cut, err := w.execute(ctx, run)
	end := index.Run{Task: task.Task, Ended: time.Now().UTC(), Exit: &exit, TimedOut: cut == cutTimedOut, Superseded: cut == cutSuperseded}
	if err == nil {
		err = w.explain(ctx, run, exit, cut)
	}
	if err := errors.Join(err, context.Cause(ctx), w.detector.Check()); err != nil {
		return errors.Join(err, stdout.finish(ctx), stderr.finish(ctx))
	}
	var files *results.Gathered
	if exit == 0 && len(w.collect) > 0 {
		if files, err = w.folders.Gather(w.collect); err != nil {
			exit, err = proctree.ExitIncomplete, stderr.note(ctx, "bobbin: "+err.Error())
		}
	}
	end.Stdout.Length, end.Stderr.Length = stdout.Length, stderr.Length
	if err := errors.Join(err, stdout.finish(ctx), stderr.finish(ctx)); err != nil {
		return err
	}
	if err := w.index.Add(end); err != nil || end.Superseded {
		return err
	}
	record := results.Record{
		Service: w.service, Task: task.Task, Input: task.Input, Exit: exit, TimedOut: end.TimedOut,
		Started: start.Started, Ended: end.Ended, Node: os.Getenv(api.NodeVariable), Container: os.Getenv("CONTAINER_ID"),
	}
	if w.backlog == nil {
		w.turns.add(resultOf(record))
		return nil
	}
	return w.backlog.add(ctx, results.Run{Record: record, Files: files, Stdout: stdout.written(), Stderr: stderr.written()})
}

func (w *worker) prepare(task api.Task) (run taskRun, err error) {
	run = taskRun{task: task.Task, input: task.Input, stdout: newTaskOutput(w.stdout), stderr: newTaskOutput(w.stderr)}
	if run.folder, err = w.folders.Next(); err != nil {
		return run, err
	}
	run.env = append(slices.Clip(w.env), "BOBBIN_TASK="+strconv.Itoa(task.Task), "BOBBIN_WORKER_DIR="+w.dir, "PWD="+run.folder)
	if run.input != nil {
		run.env = append(run.env, "BOBBIN_TASK_INPUT="+string(run.input))
	}
	if w.rules.Table != "" {
		columns, err := inputs.Variables(run.input)
		run.env = append(run.env, columns...)
		return run, err
	}
	return run, nil
}

// explain adds to a run's stderr what its exit code does not tell.
func (w *worker) explain(ctx context.Context, run taskRun, exit int, cut cutReason) error {
	var reason string
	switch {
	case cut == cutTimedOut:
		reason = fmt.Sprintf("task %d was stopped at its timeout of %v", run.task, w.rules.Timeout)
	case cut == notCut && exit != 0:
		reason = scriptfile.Explain(run.folder, w.command)
	}
	if reason == "" {
		return nil
	}
	return run.stderr.note(ctx, "bobbin: "+reason)
}

// A taskRun is the surroundings of one run of the command.
type taskRun struct {
	task           int
	folder         string
	env            []string
	input          []byte
	stdout, stderr *taskOutput
}

// execute returns the run's exit code once nothing of it is left running. An error is the worker's
// fault, and not the task's.
func (w *worker) execute(ctx context.Context, run taskRun) (exit int, cut cutReason, err error) {
	ending := proctree.Ending{Grace: leftoverWait, FilterLimit: filterLimit, KillDelay: leftoverWait}
	var stdin io.Reader
	if run.input != nil {
		pipe, err := pipeOf(append(slices.Clip(run.input), '\n'))
		if err != nil {
			return 0, notCut, err
		}
		defer pipe.Close()
		if ending.Input, err = pipe.Stat(); err != nil {
			return 0, notCut, err
		}
		stdin, run.env = pipe, append(run.env, inputs.StdinVariable+"="+inputs.PipeID(ending.Input))
	}
	if ending.Output, err = proctree.NewOutput(ctx, run.stdout, run.stderr); err != nil {
		return 0, notCut, err
	}
	cmd, err := w.start(ctx, run, stdin, ending.Output)
	ending.Output.Started()
	if err != nil {
		return exitCannotRun, notCut, errors.Join(ending.Output.Finish(), run.stderr.note(ctx, "bobbin: "+err.Error()))
	}
	wasCut := w.cutWhenDue(run.task, cmd.Process)
	waitErr := w.reaper.Wait(cmd)
	// While the container stops, its processes keep their output for as long as the node lets them live.
	stopped, cutShort := w.reaper.EndLeftovers(context.WithoutCancel(ctx), ending)
	cut, err = wasCut()
	switch err = errors.Join(err, ending.Output.Finish()); {
	case cut != notCut:
		return int(cut), cut, err
	case cmd.ProcessState == nil:
		return 0, notCut, errors.Join(waitErr, err)
	}
	exit = proctree.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus)).Code
	if err == nil && len(stopped) > 0 {
		err = run.stderr.note(ctx, "bobbin: stopped what the task left running: "+strings.Join(stopped, ", "))
	}
	if err == nil && cutShort != nil {
		exit, err = cmp.Or(exit, proctree.ExitIncomplete), run.stderr.note(ctx, proctree.Incomplete(cutShort))
	}
	return exit, notCut, err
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
	reader, writer, err := proctree.Pipe()
	if err != nil {
		return nil, err
	}
	fill := func() {
		defer writer.Close()
		_, _ = writer.Write(data) // A task need not read its input.
	}
	if len(data) <= pipeCapacity {
		fill()
	} else {
		go fill()
	}
	return reader, nil
}
