package tasks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/jsonlines"
)

// A service's entries in the journal are, under tasks/SERVICE/:
//
//	header            a header
//	page/N            the states of pageSize tasks, in base64
//	worker/CONTAINER  a workerRecord
//
// In version 1 no task is resumed or enqueued, and a worker has one task.
const (
	pageSize      = 256
	storedVersion = 2
)

type header struct {
	Version int `json:"version"`
	// Started is when the first task was handed out.
	Started time.Time `json:"started"`
	// Enqueued counts the tasks that have been added to those of the spec, and EnqueuedBytes their inputs.
	Enqueued      int   `json:"enqueued,omitempty"`
	EnqueuedBytes int64 `json:"enqueuedBytes,omitempty"`
	Closed        bool  `json:"closed,omitempty"`
	// FailedExit is the exit status of the first task that failed for good.
	FailedExit int `json:"failedExit,omitempty"`
	// Copies counts the second runs that stragglers have been given.
	Copies int `json:"copies,omitempty"`
	// Typical is the median time of a successful run, if the service speculates.
	Typical time.Duration `json:"typical,omitempty"`
}

func (q *Queue) keyPrefix() string { return "tasks/" + q.service + "/" }

func (q *Queue) page(n int) []state { return q.states[n*pageSize : min((n+1)*pageSize, len(q.states))] }

// TakeChanges returns what has changed since its last call, for the journal. The caller must write
// it as one batch: a result and the turn that brought it belong together, or a later attempt would
// count the result again when the worker repeats that turn.
func (q *Queue) TakeChanges() []journal.Change {
	var changes []journal.Change
	prefix := q.keyPrefix()
	if q.Typical = q.typical(); q.header != q.takenHeader {
		q.Version = storedVersion
		changes, q.takenHeader = append(changes, journal.Set(prefix+"header", q.header)), q.header
	}
	for n := range q.dirtyPages {
		changes = append(changes, journal.Set(prefix+"page/"+strconv.Itoa(n), q.page(n)))
	}
	for container := range q.dirtyWorkers {
		if key, w := prefix+"worker/"+container, q.workers[container]; w != nil {
			changes, q.writing[w] = append(changes, journal.Set(key, w.workerRecord)), w.workerRecord
		} else {
			changes = append(changes, journal.Delete(key))
		}
	}
	clear(q.dirtyPages)
	clear(q.dirtyWorkers)
	return changes
}

// Committed says that the changes last taken are in the journal.
func (q *Queue) Committed() {
	for w, written := range q.writing {
		// If the mark has been taken off since and put back, the next write has it too.
		w.saved, w.aheadSaved = written.Turn, written.Ahead && w.Ahead
	}
	clear(q.writing)
	q.durable = q.rules.Count + q.takenHeader.Enqueued
}

// restore fills a new queue from an earlier attempt's entries.
func (q *Queue) restore(saved journal.Entries) error {
	// In order of key, the header comes first, and pages before the workers that depend on them.
	err := saved.Restore(q.keyPrefix(), func(name string, value json.RawMessage) (err error) {
		switch kind, rest, _ := strings.Cut(name, "/"); kind {
		case "header":
			err = q.restoreHeader(value)
		case "page":
			err = q.restorePage(rest, value)
		case "worker":
			err = q.restoreWorker(rest, value)
		}
		return err
	})
	q.durable = len(q.states)
	q.counts = counts{
		resumed: bytes.Count(q.states, []state{resumed}), succeeded: bytes.Count(q.states, []state{succeeded}),
		failed: bytes.Count(q.states, []state{failed}),
	}
	for task := 0; len(q.firstFailed) < min(q.counts.failed, api.KeptFailures); task++ {
		if q.states[task] == failed {
			q.firstFailed = append(q.firstFailed, task)
		}
	}
	return err
}

func (q *Queue) restoreHeader(value json.RawMessage) error {
	if err := json.Unmarshal(value, &q.header); err != nil {
		return err
	}
	if q.Enqueued < 0 || q.Enqueued > spec.MaxTasks {
		return fmt.Errorf("no queue has %d tasks", q.Enqueued)
	}
	q.states, q.takenHeader = append(q.states, make([]state, q.Enqueued)...), q.header
	return jsonlines.CheckVersion(q.Version, storedVersion)
}

func (q *Queue) restorePage(name string, value json.RawMessage) error {
	var states []state
	if err := json.Unmarshal(value, &states); err != nil {
		return err
	}
	// A page is not written again for tasks that are only added to it.
	n, err := strconv.Atoi(name)
	if err != nil || n < 0 || n > len(q.states)/pageSize || len(states) > len(q.page(n)) || len(states) < len(q.page(n))-q.Enqueued {
		return fmt.Errorf("it is not a page of %d tasks", len(q.states))
	}
	copy(q.page(n), states)
	return nil
}

func (q *Queue) restoreWorker(container string, value json.RawMessage) error {
	const noTask = -1
	stored := struct {
		workerRecord
		Task int `json:"task"` // This is version 1's.
	}{Task: noTask}
	if err := json.Unmarshal(value, &stored); err != nil {
		return err
	}
	if stored.Task != noTask {
		stored.Tasks = []int{stored.Task}
	}
	w := &worker{workerRecord: stored.workerRecord, container: container, saved: stored.Turn, aheadSaved: stored.Ahead}
	if err := q.checkTasks(slices.Concat(w.Tasks, w.Saving)); err != nil {
		return err
	}
	if q.workers[container] = w; w.Ahead {
		q.awaited[w] = true
	}
	q.countHeld(w, +1)
	return nil
}
