package runs

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/logs/spool"
	"github.com/bobbin/bobbin/records"
)

// An endedRun is what is kept of a run until its output has been read. It has a fixed size, since
// millions may wait in a spool when the reader has fallen behind.
type endedRun struct {
	Task, Exit, Offset, Length int64
	TimedOut, Superseded       bool
}

// A worker is what has been read of one container's index and stdout, and not yet passed on.
type worker struct {
	container logs.Container
	index     index.Decoder
	// damage is why the rest of the index cannot be read.
	damage error
	// next is the oldest run that has ended, and ended holds those after it.
	next  *endedRun
	ended *spool.Queue
	// stdout holds the file from offset on. If midLine is set, the byte before is not a newline.
	stdout  *spool.Queue
	offset  int64
	midLine bool
}

type workers map[records.ContainerID]*worker

func (all workers) close() {
	for _, w := range all {
		w.close()
	}
}

func newWorker(container logs.Container, budget *spool.Budget) *worker {
	return &worker{container: container, ended: budget.NewQueue(), stdout: budget.NewQueue()}
}

func (w *worker) close() {
	w.ended.Close()
	w.stdout.Close()
}

// isWorker is false for a container that has a file of its own with the index's name.
func (w *worker) isWorker() bool { return w.index.Service != "" }

// addIndex takes a chunk of the index. It ignores a last line that the worker did not finish.
func (w *worker) addIndex(data []byte) error {
	for line := range bytes.Lines(data) {
		if w.damage != nil || !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		err := w.index.Line(line)
		switch run := w.index.Latest; {
		case !w.isWorker():
		case err != nil:
			w.damage = err
		case run == nil || run.Exit == nil:
		case run.Task < 0 || run.Task >= spec.MaxTasks:
			w.damage = fmt.Errorf("%s names task %d", index.FileName, run.Task)
		default:
			ended := endedRun{int64(run.Task), int64(*run.Exit), run.Stdout.Offset, run.Stdout.Length, run.TimedOut, run.Superseded}
			if err := binary.Write(w.ended, binary.NativeEndian, ended); err != nil {
				return err
			}
		}
	}
	return nil
}

// oldest returns the oldest run that has ended and not been passed on, or nil.
func (w *worker) oldest() (*endedRun, error) {
	if w.next != nil || w.ended.Len() == 0 {
		return w.next, nil
	}
	w.next = &endedRun{}
	data, err := w.ended.Next(int64(binary.Size(w.next)))
	if err == nil {
		_, err = binary.Decode(data, binary.NativeEndian, w.next)
	}
	return w.next, err
}

// holds reports whether all of a run's output has been read.
func (w *worker) holds(run *endedRun) bool {
	return run.Length == 0 || run.Offset+run.Length <= w.offset+w.stdout.Len()
}

// take passes the next bytes of stdout to write, as chunks that nothing may come between.
func (w *worker) take(length int64, write func(logs.Chunk) error) error {
	for length = min(length, w.stdout.Len()); length > 0; {
		data, err := w.stdout.Next(min(length, logs.MaxChunk))
		if err != nil {
			return err
		}
		length -= int64(len(data))
		w.offset, w.midLine = w.offset+int64(len(data)), data[len(data)-1] != '\n'
		if err := write(logs.Chunk{Container: w.container, File: logs.Stdout, Data: data, More: length > 0}); err != nil {
			return err
		}
	}
	return nil
}
