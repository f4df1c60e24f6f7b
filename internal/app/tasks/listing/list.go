package listing

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	// With encoding/json, a list of a million tasks takes several seconds longer.
	"github.com/segmentio/encoding/json"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
)

// A List is an application's selected tasks. It keeps 16 bytes of memory for each task, and the rest
// in a temporary file.
type List struct {
	source     Source
	selection  Selection
	ended      bool
	containers []logs.Container
	services   map[string]*service
	spool      *spool
	// recorded means that a master has said which tasks there are. Otherwise only those with a run are known.
	recorded bool
	// unread names the logs that could not be read.
	unread error
	// mayLackTasks means that among them is the record of a master to which tasks could be added.
	mayLackTasks bool
	runs         []Run
}

// A Run is one run of a task, and where it was.
type Run struct {
	index.Run
	Container *logs.Container
}

// Runs returns the runs of the selected tasks in the order of their starts, if the selection has EveryRun.
func (l *List) Runs() []Run {
	return slices.SortedStableFunc(slices.Values(l.runs), func(a, b Run) int { return a.Started.Compare(b.Started) })
}

type service struct {
	fromFile, fromTable, open, saved bool
	// tasks starts with the task whose number is first.
	tasks []entry
	first int
	// listed is how many tasks the masters' record has.
	listed int
}

// grow makes room for the tasks before the given number.
func (s *service) grow(end int) {
	s.tasks = append(s.tasks, make([]entry, max(0, min(end, spec.MaxTasks)-s.first-len(s.tasks)))...)
}

// list takes a master's word that there are at least so many tasks.
func (s *service) list(count int) {
	s.grow(count)
	s.listed = max(s.listed, count)
}

func (s *service) mark(ranges api.Ranges, as result) {
	for _, r := range ranges {
		for i := max(r[0]-s.first, 0); i <= min(r[1]-s.first, len(s.tasks)-1); i++ {
			s.tasks[i].result = as
		}
	}
}

// An entry is what a List remembers of a task. Its spooledRun is at offset, unless length is zero.
type entry struct {
	offset int64
	length int32
	runs   uint16
	result result
}

type spooledRun struct {
	index.Run
	// Container is a place in List.containers, or noContainer for a task that has only its input.
	Container int `json:"container"`
}

const noContainer = -1

// Close frees the temporary file.
func (l *List) Close() error { return l.spool.file.Close() }

func (l *List) store(e *entry, run spooledRun) {
	data, _ := json.Marshal(run) // Its times were read from JSON, so they have that form.
	e.offset, e.length = l.spool.size, int32(len(data))
	_, _ = l.spool.Write(data) // A failure comes back from every later load.
}

func (l *List) load(e entry) (spooledRun, error) {
	run := spooledRun{Container: noContainer}
	if e.length == 0 {
		return run, nil
	}
	data := make([]byte, e.length)
	section, err := l.spool.section(e.offset, int64(e.length))
	if err == nil {
		_, err = io.ReadFull(section, data)
	}
	if err != nil {
		return run, fmt.Errorf("keeping the tasks in a temporary file: %w", err)
	}
	return run, json.Unmarshal(data, &run)
}

// Each calls use with each task, by service and number. Once all have been passed, its error names
// what is missing from them.
func (l *List) Each(use func(*Task) error) error {
	var gone, noInput Names
	count := 0
	err := l.each(func(t *Task) error {
		if count++; t.logsAreGone() {
			gone.Add(t)
		}
		if t.Input == "" && l.services[t.Service].fromFile {
			noInput.Add(t)
		}
		return use(t)
	})
	if err != nil {
		return err
	}
	return errors.Join(
		gone.Err("the runs of these tasks are missing, because their logs are gone"),
		noInput.Err("the inputs of these tasks are missing from the master's logs"),
		l.gaps(count > 0),
	)
}

func (t *Task) logsAreGone() bool {
	return t.Container == nil && (t.State == Succeeded || t.State == Failed)
}

// gaps names the logs that could not be read, if they would have added to the answer. Without a
// master's record that is always so, because whole tasks may be missing.
func (l *List) gaps(matter bool) error {
	if matter || !l.recorded || l.mayLackTasks {
		return l.unread
	}
	return nil
}

func (l *List) each(use func(*Task) error) error {
	for _, name := range slices.Sorted(maps.Keys(l.services)) {
		s := l.services[name]
		for i, e := range s.tasks {
			number := s.first + i
			if !l.selection.hasNumber(number) || l.selection.Failed && e.result == succeeded {
				continue
			}
			// A task that was enqueued while the logs were being read can be missing from all of them.
			if e.runs == 0 && (!l.recorded || number >= s.listed && !l.ended) {
				continue
			}
			run, err := l.load(e)
			if err != nil {
				return err
			}
			t := &Task{Run: index.Run{Task: number, Input: run.Input}, Service: name, Runs: int(e.runs), FromTable: s.fromTable}
			// If the run that succeeded is not in the logs, no other may stand for it.
			if run.Container != noContainer && (run.Succeeded() || e.result != succeeded) {
				t.Run, t.Container = run.Run, &l.containers[run.Container]
			}
			if t.State = l.stateOf(t, e.result, s.saved); !l.selection.hasState(t.State) {
				continue
			}
			if err := use(t); err != nil {
				return err
			}
		}
	}
	return nil
}
