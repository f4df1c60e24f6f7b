package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/results"
)

const (
	// slowTask is how long a task runs before its worker reports it.
	slowTask = time.Second

	// A call to the master costs as much as a very short task, so a worker takes as many at once as it
	// expects to run in batchTime. After batchLimit it gives back those that it has not started.
	batchTime  = 30 * time.Millisecond
	batchLimit = 100 * time.Millisecond

	// lastWords is how long a worker that is being stopped tries to hand in its results. A node soon kills it.
	lastWords = 200 * time.Millisecond
)

// ExitStopped is the exit code for a worker that was told to stop. YARN gives its
// own reason for stopping a container only if the process seems to have died of
// the signal; any other code would pass for the task's fault.
const ExitStopped = exitBySignal + int(syscall.SIGTERM)

// RunWorker runs command once for each task that the master hands out, until there are no more. If
// the container is being stopped, it returns ErrStopped, and the process should exit with ExitStopped.
func RunWorker(ctx context.Context, command []string) error {
	settings, err := readSettings()
	if err != nil {
		return err
	}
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
		service: service, command: command, env: os.Environ(), rules: *settings.Tasks, collect: settings.Collect,
		stdout: stdout, stderr: stderr, indexFile: indexFile,
		turns: newTurns(func(ctx context.Context, turn api.Turn) (api.Assignment, error) {
			return master.TakeTurn(ctx, service, container, turn)
		}),
	}
	if w.rules.Speculate {
		// A note would land in some task's output, and the next turn meets the same fault.
		if w.orders, err = newChannel(container, client.Current, containerLog{stderr: io.Discard}).followOrders(); err != nil {
			return err
		}
	}
	saver, err := openSaver(ctx)
	if err != nil {
		return err
	}
	if saver != nil {
		defer saver.Close()
		w.save = saver.Save
	}
	err = errors.Join(w.run(ctx), indexFile.Close(), stdout.Close(), stderr.Close())
	if err != nil && ctx.Err() != nil || errors.Is(err, client.ErrEnded) {
		return ErrStopped
	}
	return err
}

// A worker runs tasks one at a time until the master has no more.
type worker struct {
	service      string
	command, env []string
	rules        spec.Tasks
	collect      []string
	turns        *turns
	// save is nil unless the service's results are saved.
	save func(context.Context, []results.Run) error
	// orders is nil unless the service speculates.
	orders <-chan api.Orders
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
	backlog *backlog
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
	working, stop := context.WithCancelCause(ctx)
	if w.save != nil {
		w.backlog = startBacklog(working, w.save, w.turns, stop)
		defer w.backlog.saver.Wait()
	}
	defer stop(nil)
	if err = w.takeTasks(working); errors.Is(context.Cause(working), ErrUnsaved) {
		// With its tasks given back, the worker's failure is the service's.
		_, _ = w.turns.take(ctx, api.Turn{Leaving: true})
		return context.Cause(working)
	}
	return err
}

func (w *worker) takeTasks(ctx context.Context) error {
	for more := 0; ; {
		assignment, err := w.turns.take(ctx, api.Turn{More: more})
		if err != nil || assignment.Task == nil && !assignment.Wait {
			return err
		}
		if assignment.Wait {
			w.turns.awaitSaved(ctx)
			continue
		}
		began := time.Now()
		ran, err := w.runBatch(ctx, assignment.Tasks())
		if err != nil {
			return err
		}
		// Growing by steps keeps one short task among long ones from bringing a whole batch.
		fitting := int(time.Duration(ran) * batchTime / max(time.Since(began), 1))
		more = max(min(fitting, 2*ran)-1, 0)
	}
}

// runBatch returns how many of the tasks it has run. The next turn gives back the rest.
func (w *worker) runBatch(ctx context.Context, batch []api.Task) (ran int, _ error) {
	for began := time.Now(); ran == 0 || ran < len(batch) && time.Since(began) < batchLimit; {
		task, wait := batch[ran], slowTask
		if len(batch) > 1 {
			wait = batchLimit
		}
		done := w.reportIfSlow(ctx, task.Task, wait)
		err := w.runTask(ctx, task)
		reported := done()
		if err != nil {
			w.handInBeforeEnd(ctx, task.Task)
			return ran, fmt.Errorf("task %d: %w", task.Task, err)
		}
		if ran++; reported {
			break
		}
	}
	return ran, nil
}

// reportIfSlow tells the master which task the worker is in, if that runs for long. The master would
// otherwise lack the results before it, and a new one would hand out nothing until it had ended. Call done
// at that end. It says whether there was a report, which has given back the worker's other tasks.
func (w *worker) reportIfSlow(ctx context.Context, task int, wait time.Duration) (done func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	timer := time.AfterFunc(wait, func() {
		defer close(ended)
		for ctx.Err() == nil {
			_, _ = w.turns.take(ctx, api.Turn{Running: &task}) // The next turn meets any lasting fault, and reports it.
			select {
			case <-w.turns.newlySaved:
			case <-ctx.Done():
			}
		}
	})
	return func() bool {
		cancel()
		if timer.Stop() {
			return false
		}
		<-ended
		return true
	}
}

// handInBeforeEnd spares the tasks that have finished from running again, when the worker cannot go on.
// It keeps the task that it is in, since that may be to blame.
func (w *worker) handInBeforeEnd(ctx context.Context, task int) {
	if w.turns.hasUnsent() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		_, _ = w.turns.take(ctx, api.Turn{Running: &task})
	}
}
