package tasks

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/jsonlines"
)

// A service's entries in the journal are, under tasks/SERVICE/:
//
//	header            a header
//	page/N            the states of pageSize tasks, in base64
//	worker/CONTAINER  a worker
const (
	pageSize      = 256
	storedVersion = 1
)

type header struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
}

func (q *Queue) keyPrefix() string { return "tasks/" + q.service + "/" }

func (q *Queue) page(n int) []state { return q.states[n*pageSize : min((n+1)*pageSize, len(q.states))] }

// TakeChanges returns what has changed since its last call, for the journal. The caller must write
// it as one batch: a result and the turn that brought it belong together, or a later attempt would
// count the result again when the worker repeats that turn.
func (q *Queue) TakeChanges() []journal.Change {
	var changes []journal.Change
	prefix := q.keyPrefix()
	if q.dirtyHeader {
		changes = append(changes, journal.Set(prefix+"header", header{storedVersion, q.started}))
	}
	for n := range q.dirtyPages {
		changes = append(changes, journal.Set(prefix+"page/"+strconv.Itoa(n), q.page(n)))
	}
	for container := range q.dirtyWorkers {
		if key, w := prefix+"worker/"+container, q.workers[container]; w != nil {
			changes, q.writing[w] = append(changes, journal.Set(key, w)), w.Turn
		} else {
			changes = append(changes, journal.Delete(key))
		}
	}
	q.dirtyHeader = false
	clear(q.dirtyPages)
	clear(q.dirtyWorkers)
	return changes
}

// Committed says that the changes last taken are in the journal.
func (q *Queue) Committed() {
	for w, turn := range q.writing {
		w.saved = turn
	}
	clear(q.writing)
}

// restore fills a new queue from an earlier attempt's entries.
func (q *Queue) restore(saved journal.Entries) error {
	// In order of key, the header comes first, and pages before the workers that depend on them.
	return saved.Restore(q.keyPrefix(), func(name string, value json.RawMessage) (err error) {
		switch kind, rest, _ := strings.Cut(name, "/"); kind {
		case "header":
			q.started, err = readHeader(value)
		case "page":
			err = q.restorePage(rest, value)
		case "worker":
			err = q.restoreWorker(rest, value)
		}
		return err
	})
}

func readHeader(value json.RawMessage) (time.Time, error) {
	var h header
	if err := json.Unmarshal(value, &h); err != nil {
		return time.Time{}, err
	}
	return h.Started, jsonlines.CheckVersion(h.Version, storedVersion)
}

func (q *Queue) restorePage(name string, value json.RawMessage) error {
	var states []state
	if err := json.Unmarshal(value, &states); err != nil {
		return err
	}
	n, err := strconv.Atoi(name)
	if err != nil || n < 0 || n > len(q.states)/pageSize || len(states) != len(q.page(n)) {
		return fmt.Errorf("it is not a page of %d tasks", len(q.states))
	}
	copy(q.page(n), states)
	for _, s := range states {
		switch s {
		case succeeded:
			q.counts.succeeded++
		case failed:
			q.counts.failed++
		}
	}
	return nil
}

func (q *Queue) restoreWorker(container string, value json.RawMessage) error {
	w := new(worker)
	if err := json.Unmarshal(value, w); err != nil {
		return err
	}
	if w.Task < noTask || w.Task >= len(q.states) {
		return fmt.Errorf("there is no task %d", w.Task)
	}
	q.workers[container], w.saved = w, w.Turn
	if w.Ahead {
		q.awaited[container] = true
	}
	if w.Task != noTask && !q.finished(w.Task) {
		q.holders[w.Task] = container
	}
	return nil
}
