package runs

import (
	"context"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/app/tasks/listing"
	"github.com/bobbin/bobbin/internal/logs"
)

// A taskSet takes one bit a task.
type taskSet struct{ bits []byte }

func (s *taskSet) has(task int) bool {
	return task/8 < len(s.bits) && s.bits[task/8]&(1<<(task%8)) != 0
}

// add reports whether the task is new to the set.
func (s *taskSet) add(task int) bool {
	if s.has(task) {
		return false
	}
	s.bits = append(s.bits, make([]byte, max(0, task/8+1-len(s.bits)))...)
	s.bits[task/8] |= 1 << (task % 8)
	return true
}

func (s *taskSet) addRanges(ranges api.Ranges) {
	for _, span := range ranges {
		for task := max(span[0], 0); task <= min(span[1], spec.MaxTasks); task++ {
			s.add(task)
		}
	}
}

// service is where one service's tasks stand.
type service struct {
	shown taskSet
	// The rest is what the masters have recorded.
	count       int
	mayHaveMore bool
	// noOutput has those that have failed for good, and those that an earlier application ran.
	succeeded, noOutput taskSet
	// settled is the first task that is not known to have been shown, or to have nothing to show.
	settled int
}

// A tally compares the tasks that have been shown with those that there are. It reads the masters'
// record only if some logs are missing.
type tally struct {
	source   servicelog.Source
	services map[string]*service
	// loaded is set once the masters' record has been read.
	loaded bool
}

func (t *tally) service(name string) *service {
	if t.services == nil {
		t.services = map[string]*service{}
	}
	if t.services[name] == nil {
		t.services[name] = &service{}
	}
	return t.services[name]
}

// show notes a successful run, and reports whether it is the task's first.
func (t *tally) show(service string, task int) bool { return t.service(service).shown.add(task) }

// load passes over errors. What it cannot read only leaves lost logs counted as missing, and the
// stream reports those.
func (t *tally) load(ctx context.Context) {
	if t.loaded {
		return
	}
	containers, _ := t.source.Containers(ctx)
	files, err := servicelog.Read(ctx, t.source, containers, func(_ *servicelog.Log, entry servicelog.Entry) {
		s := t.service(entry.Service)
		s.count = max(s.count, min(entry.Count(), spec.MaxTasks))
		s.succeeded.addRanges(entry.Succeeded)
		s.noOutput.addRanges(entry.Failed)
	})
	for _, file := range files {
		for name, tasks := range file.Tasks {
			s := t.service(name)
			s.count = max(s.count, tasks.Count)
			s.noOutput.addRanges(tasks.Resumed)
			// Without some master's record, nobody can say how far an open queue has grown.
			s.mayHaveMore = tasks.Open && err != nil
		}
	}
	t.loaded = len(files) > 0 || (err == nil && len(containers) > 0)
}

// supersedes reports whether a container is a worker of a service with no successful run left to show.
func (t *tally) supersedes(ctx context.Context, container logs.Container) bool {
	name := container.Service()
	if name == "" {
		return false
	}
	t.load(ctx)
	s := t.service(name)
	for s.settled < s.count && (s.shown.has(s.settled) || s.noOutput.has(s.settled)) {
		s.settled++
	}
	return s.count > 0 && s.settled == s.count && !s.mayHaveMore
}

// unshown names the tasks that have succeeded and have not been shown, if there are any.
func (t *tally) unshown(ctx context.Context) error {
	t.load(ctx)
	var missing listing.Names
	for _, name := range slices.Sorted(maps.Keys(t.services)) {
		s := t.services[name]
		for task := range s.count {
			if s.succeeded.has(task) && !s.shown.has(task) {
				missing.Add(&listing.Task{Service: name, Run: index.Run{Task: task}})
			}
		}
	}
	return missing.Err("the output lacks these tasks, which succeeded")
}
