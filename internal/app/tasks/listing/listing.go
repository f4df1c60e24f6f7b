// Package listing reads tasks' exit codes and output back from an application's logs, so it works for
// as long as the logs last, with or without a master. The masters' logs say which tasks there are and
// which have finished. The workers' logs have each run.
package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// Source is an application's logs.
type Source = servicelog.Source

// Collect finds the selected tasks of an application, which may have ended. Logs that cannot be read
// are no error here: the List names them. Close it after use.
func Collect(ctx context.Context, source Source, selection Selection, ended bool) (*List, error) {
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	l := &List{source: source, selection: selection, ended: ended, services: map[string]*service{}, spool: spool}
	if err := errors.Join(l.collect(ctx), context.Cause(ctx)); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// collect reads the masters' logs before the workers'. A worker notes a run before it reports the
// result, so each result that is found has its run in the logs that are read afterwards.
func (l *List) collect(ctx context.Context) error {
	containers, err := l.source.Containers(ctx)
	if err != nil && !errors.Is(err, logs.ErrIncomplete) {
		return err
	}
	masters, mastersErr := servicelog.Read(ctx, l.source, containers, l.addEntry)
	for _, master := range masters {
		l.addServices(master)
	}
	for _, s := range l.services {
		l.mayLackTasks = l.mayLackTasks || s.open && mastersErr != nil
	}
	if !l.ended {
		if containers, err = l.source.Containers(ctx); err != nil && !errors.Is(err, logs.ErrIncomplete) {
			return err
		}
	}
	l.containers, l.recorded = containers, len(masters) > 0
	l.unread = errors.Join(cmp.Or(err, mastersErr), l.addRuns(ctx))
	for _, master := range slices.Backward(masters) {
		if l.lacksInputs() {
			// Each master has all the inputs, and Each names the tasks that are left without one.
			_ = master.Inputs(ctx, l.addInput)
		}
	}
	return l.checkSelection()
}

// addServices takes a master's header. Those of later masters count the tasks that were enqueued before them.
func (l *List) addServices(master *servicelog.Log) {
	for name, tasks := range master.Tasks {
		if !l.selection.hasService(name) {
			continue
		}
		s, known := l.services[name]
		if !known {
			s = &service{fromFile: tasks.FromFile, fromTable: tasks.Table, open: tasks.Open, saved: tasks.Saved}
			l.services[name] = s
		}
		if s.list(tasks.Count); !known {
			s.mark(tasks.Resumed, resumed)
		}
	}
}

func (l *List) addEntry(master *servicelog.Log, entry servicelog.Entry) {
	l.addServices(master)
	s := l.services[entry.Service]
	if s == nil {
		return
	}
	if s.open {
		s.list(entry.Count())
	}
	s.mark(entry.Succeeded, succeeded)
	s.mark(entry.Failed, failed)
}

// entry returns nil for a task that is not selected. Without a master's record, it learns of services
// and tasks as it meets them.
func (l *List) entry(name string, task int) *entry {
	if !l.selection.hasService(name) || task < 0 || task >= spec.MaxTasks {
		return nil
	}
	if l.services[name] == nil {
		l.services[name] = new(service)
	}
	if !l.selection.hasNumber(task) {
		return nil
	}
	s := l.services[name]
	s.grow(task + 1)
	return &s.tasks[task-s.first]
}

func (l *List) addRuns(ctx context.Context) error {
	var problems []error
	for i, container := range l.containers {
		if !l.mayBeWorker(container) || ctx.Err() != nil {
			continue
		}
		err := readIndex(ctx, l.source, container, func(service string, run index.Run) {
			if e := l.entry(service, run.Task); e != nil {
				l.addRun(e, spooledRun{run, i})
			}
		})
		if err != nil {
			problems = append(problems, fmt.Errorf("the logs of %s are missing: %w", container, err))
		}
	}
	return errors.Join(problems...)
}

// mayBeWorker goes by the container's name, such as crunch_0, where that is known.
func (l *List) mayBeWorker(container logs.Container) bool {
	service := container.Service()
	return !container.Master && (!l.recorded || service == "" || l.services[service] != nil)
}

func (l *List) addRun(e *entry, run spooledRun) {
	if l.selection.EveryRun {
		l.runs = append(l.runs, Run{run.Run, &l.containers[run.Container]})
	}
	if run.Superseded {
		e.result = succeeded // A run is stopped in that way only once the master has another's success.
	}
	// A spool that fails here fails again when the task is passed to the caller.
	if known, _ := l.load(*e); e.runs == 0 || run.Supersedes(known.Run) {
		l.store(e, run)
	}
	if e.runs < math.MaxUint16 {
		e.runs++
	}
}

// indexSize returns zero for a container that has no index.
func indexSize(ctx context.Context, source Source, container logs.Container) (int64, error) {
	files, err := source.Files(ctx, container)
	if errors.Is(err, records.ErrNotFound) && (!container.Ended || container.Started.IsZero()) {
		return 0, nil // It has not started, or never did.
	}
	i := slices.IndexFunc(files, func(file records.LogFile) bool { return file.Name == index.FileName })
	if err != nil || i < 0 {
		return 0, err
	}
	return files[i].Size, nil
}

func readIndex(ctx context.Context, source Source, container logs.Container, found func(string, index.Run)) error {
	if size, err := indexSize(ctx, source, container); size == 0 {
		return err
	}
	content := servicelog.Stream(ctx, source, container, index.FileName, 0)
	defer content.Close()
	return index.Read(content, found)
}

// lacksInputs reports whether a selected task has no run from which to take its input.
func (l *List) lacksInputs() bool {
	for _, s := range l.services {
		for task, e := range s.tasks {
			if s.fromFile && e.length == 0 && l.selection.hasNumber(task) {
				return true
			}
		}
	}
	return false
}

func (l *List) addInput(service string, task int, input []byte) {
	if s := l.services[service]; s == nil || task >= len(s.tasks) {
		return // It was enqueued after the workers' logs were read.
	}
	if e := l.entry(service, task); e != nil && e.length == 0 {
		l.store(e, spooledRun{index.Run{Task: task, Input: string(input)}, noContainer})
	}
}

// checkSelection refuses a selection that names what is not there, since an empty list would pass for an answer.
func (l *List) checkSelection() error {
	var err error
	for _, r := range slices.Backward(l.selection.Ranges) {
		if !l.hasAny(r) {
			err = fmt.Errorf("no task %s was found", r)
		}
	}
	switch {
	case !l.recorded && !slices.ContainsFunc(l.containers, func(c logs.Container) bool { return !c.Master }):
		err = errors.New("no task has started, and no master has listed the tasks")
	case l.selection.Service != "" && len(l.services) == 0:
		err = fmt.Errorf("no task of a service %q was found", l.selection.Service)
	}
	if err != nil {
		return errors.Join(err, l.gaps(false))
	}
	return nil
}

func (l *List) hasAny(r Range) bool {
	for _, s := range l.services {
		for task := r.First; task <= min(r.Last, len(s.tasks)-1); task++ {
			if l.recorded || s.tasks[task].runs > 0 {
				return true
			}
		}
	}
	return false
}
