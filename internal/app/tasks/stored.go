package tasks

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/jsonlines"
)

// A service's entries in the journal are, under tasks/SERVICE/:
//
//	header            a header
//	page/N            the states of pageSize tasks, in base64
//	worker/CONTAINER  a seat
const (
	pageSize      = 256
	storedVersion = 1
)

type header struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
}

func keyPrefix(service string) string { return "tasks/" + service + "/" }

func (b *book) page(n int) []state { return b.states[n*pageSize : min((n+1)*pageSize, len(b.states))] }

// takeChanges returns what the journal lacks. A result and the turn that brought
// it are written together, so a repeat after a restart is still seen as one.
func (b *book) takeChanges(prefix string) []journal.Change {
	var changes []journal.Change
	for n := range b.dirtyPages {
		changes = append(changes, journal.Set(prefix+"page/"+strconv.Itoa(n), b.page(n)))
	}
	for container := range b.dirtyWorkers {
		if key, worker := prefix+"worker/"+container, b.workers[container]; worker != nil {
			changes = append(changes, journal.Set(key, worker))
		} else {
			changes = append(changes, journal.Delete(key))
		}
	}
	clear(b.dirtyPages)
	clear(b.dirtyWorkers)
	return changes
}

// restore fills a new book from an earlier attempt's entries.
func (b *book) restore(prefix string, saved journal.Entries) (started time.Time, err error) {
	// Sorted, the header comes first, and pages before the workers that depend on them.
	for _, key := range slices.Sorted(maps.Keys(saved)) {
		rest, ours := strings.CutPrefix(key, prefix)
		if !ours {
			continue
		}
		switch kind, name, _ := strings.Cut(rest, "/"); kind {
		case "header":
			started, err = readHeader(saved[key])
		case "page":
			err = b.restorePage(name, saved[key])
		case "worker":
			err = b.restoreWorker(name, saved[key])
		}
		if err != nil {
			return started, fmt.Errorf("journal entry %s: %w", key, err)
		}
	}
	return started, nil
}

func readHeader(value json.RawMessage) (time.Time, error) {
	var h header
	if err := json.Unmarshal(value, &h); err != nil {
		return time.Time{}, err
	}
	return h.Started, jsonlines.CheckVersion(h.Version, storedVersion)
}

func (b *book) restorePage(name string, value json.RawMessage) error {
	var states []state
	if err := json.Unmarshal(value, &states); err != nil {
		return err
	}
	n, err := strconv.Atoi(name)
	if err != nil || n < 0 || n > len(b.states)/pageSize || len(states) != len(b.page(n)) {
		return fmt.Errorf("it is not a page of %d tasks", len(b.states))
	}
	copy(b.page(n), states)
	for _, s := range states {
		switch s {
		case succeeded:
			b.counts.succeeded++
		case failed:
			b.counts.failed++
		}
	}
	return nil
}

func (b *book) restoreWorker(container string, value json.RawMessage) error {
	worker := new(seat)
	if err := json.Unmarshal(value, worker); err != nil {
		return err
	}
	if worker.Task < 0 || worker.Task >= len(b.states) {
		return fmt.Errorf("there is no task %d", worker.Task)
	}
	b.workers[container] = worker
	if !b.settled(worker.Task) {
		b.holders[worker.Task] = container
	}
	return nil
}
