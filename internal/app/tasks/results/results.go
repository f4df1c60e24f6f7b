// Package results reads tasks' exit codes and output back from their workers'
// logs, so it works for as long as the logs last, with or without a master.
package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// Source is an application's logs. A logs.Application is one.
type Source interface {
	Containers(ctx context.Context) ([]logs.Container, error)
	Files(ctx context.Context, container logs.Container) ([]records.LogFile, error)
	Copy(ctx context.Context, w io.Writer, container logs.Container, file string, offset int64) error
}

// A Task is the run that gives a task's result: its first success, or else its
// latest run.
type Task struct {
	index.Run
	Service   string
	Container *logs.Container
	// Runs counts all its runs.
	Runs int
}

// State says how a Task's run stands.
type State string

// The states. A task that has failed or been interrupted may yet run again.
const (
	Running     State = "running"
	Succeeded   State = "succeeded"
	Failed      State = "failed"
	Interrupted State = "interrupted" // its container ended first
)

// State returns how the run stands.
func (t *Task) State() State {
	switch {
	case t.Succeeded():
		return Succeeded
	case t.Exit != nil:
		return Failed
	case t.Container.Ended:
		return Interrupted
	}
	return Running
}

type taskID struct {
	service string
	task    int
}

// Collect returns the wanted tasks that have started, by service and number. If
// some logs cannot be read, it returns the tasks that it found and an error.
func Collect(ctx context.Context, source Source, wanted func(service string, task int) bool) ([]*Task, error) {
	containers, err := source.Containers(ctx)
	if err != nil && !errors.Is(err, logs.ErrIncomplete) {
		return nil, err
	}
	problems := []error{err}
	found := map[taskID]*Task{}
	for i := range containers {
		container := &containers[i]
		if container.Master || ctx.Err() != nil {
			continue
		}
		err := readIndex(ctx, source, *container, func(service string, run index.Run) {
			if !wanted(service, run.Task) {
				return
			}
			id := taskID{service, run.Task}
			if known := found[id]; known == nil {
				found[id] = &Task{Run: run, Service: service, Container: container}
			} else if run.Supersedes(known.Run) {
				known.Run, known.Container = run, container
			}
			found[id].Runs++
		})
		if err != nil {
			problems = append(problems, fmt.Errorf("the tasks of %s are missing: %w", container, err))
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *Task) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Task, b.Task))
	}), errors.Join(append(problems, ctx.Err())...)
}

func readIndex(ctx context.Context, source Source, container logs.Container, found func(string, index.Run)) error {
	files, err := source.Files(ctx, container)
	if errors.Is(err, records.ErrNotFound) && (!container.Ended || container.Started.IsZero()) {
		return nil // It has not started, or never did.
	}
	if err != nil || !slices.ContainsFunc(files, func(file records.LogFile) bool { return file.Name == index.FileName }) {
		return err
	}
	reader, writer := io.Pipe()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		writer.CloseWithError(source.Copy(ctx, writer, container, index.FileName, 0))
	}()
	err = index.Read(reader, found)
	reader.Close()
	<-copied
	return err
}
