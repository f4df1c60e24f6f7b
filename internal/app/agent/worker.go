package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/proctree"
)

// slowTask is how long a task runs before its worker reports it.
const slowTask = time.Second

// ExitStopped is the exit code for a worker that was told to stop. YARN gives its
// own reason for stopping a container only if the process seems to have died of
// the signal; any other code would pass for the task's fault.
const ExitStopped = exitBySignal + int(syscall.SIGTERM)

// RunWorker runs command once for each task that the master hands out, until there are no more. If
// the container is being stopped, it returns ErrStopped, and the process should exit with ExitStopped.
func RunWorker(ctx context.Context, command []string) error {
	master, err := client.Current()
	if err != nil {
		return err
	}
	defer master.Close()
	go keepTokensFresh(ctx)
	folder, stdout, stderr, err := openLogs()
	if err != nil {
		return err
	}
	indexFile, err := os.Create(filepath.Join(folder, index.FileName))
	if err != nil {
		return err
	}
	service, container := os.Getenv("BOBBIN_SERVICE"), os.Getenv("CONTAINER_ID")
	w := worker{
		service: service, command: command, env: os.Environ(), stdout: stdout, stderr: stderr, indexFile: indexFile,
		takeTurn: func(ctx context.Context, turn api.Turn) (api.Assignment, error) {
			return master.TakeTurn(ctx, service, container, turn)
		},
	}
	err = errors.Join(w.run(ctx), indexFile.Close(), stdout.Close(), stderr.Close())
	if err != nil && ctx.Err() != nil {
		return ErrStopped
	}
	return err
}

// A worker runs tasks one at a time until the master has no more.
type worker struct {
	service      string
	command, env []string
	takeTurn     func(context.Context, api.Turn) (api.Assignment, error)
	// stdout and stderr are the container's log files.
	stdout, stderr *os.File
	indexFile      io.Writer

	// run sets the rest.
	program  string
	index    index.Writer
	detector *StopDetector
	reaper   *proctree.Reaper
	// dir is the container's working folder, which its tasks share.
	dir     string
	folders *RunFolders
}

// run returns nil when no task is left. If the container is being stopped, it reports nothing of
// the running task. The master then decides, from how the container ends, whether that task failed.
func (w *worker) run(ctx context.Context) (err error) {
	// A missing program fails the container once, not every task in turn.
	if w.program, err = exec.LookPath(w.command[0]); err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	if w.index, err = index.NewWriter(proctree.Patient(ctx, w.indexFile), w.service); err != nil {
		return err
	}
	if w.detector, err = StartStopDetector(); err != nil {
		return err
	}
	defer w.detector.Close()
	if w.reaper, err = proctree.NewReaper(); err != nil { // It spares the detector, which came first.
		return err
	}
	if w.dir, err = os.Getwd(); err != nil {
		return err
	}
	if w.folders, err = NewRunFolders(w.dir); err != nil {
		return err
	}
	defer w.folders.Close() // If this fails, the node removes the folder.
	for turn := (api.Turn{Number: 1}); ; {
		assignment, err := w.takeTurn(ctx, turn)
		if err != nil || assignment.Task == nil {
			return err
		}
		done := w.reportIfSlow(ctx, turn, *assignment.Task)
		exit, err := w.runTask(ctx, assignment)
		done()
		if err != nil {
			return fmt.Errorf("task %d: %w", *assignment.Task, err)
		}
		turn = turn.Next(assignment, exit)
	}
}

// reportIfSlow tells the master which task the worker has, if that runs for long. A new master
// would otherwise wait for the task's end before it handed out any other. Call done at that end.
func (w *worker) reportIfSlow(ctx context.Context, turn api.Turn, task int) (done func()) {
	ctx, cancel := context.WithCancel(ctx)
	turn.Running = &task
	var reporter sync.WaitGroup
	reporter.Go(func() {
		if clock.Sleep(ctx, slowTask) == nil {
			_, _ = w.takeTurn(ctx, turn) // The next turn meets any lasting fault, and reports it.
		}
	})
	return func() { cancel(); reporter.Wait() }
}
