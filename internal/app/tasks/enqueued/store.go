// Package enqueued keeps the inputs of tasks that are added to an open queue, so that they outlive the master.
//
// A step's new inputs go into that step's journal batch, and so cost no write of their own. But the
// journal holds all its content in memory. So once enough have gathered there, they are written to a file
// in the staging folder, and one entry that names the file takes their place. Workers are served from a
// local copy of all the inputs, which each attempt makes anew.
package enqueued

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
)

const (
	// keyPrefix, then a number that gives their order, is where the journal keeps each entry.
	keyPrefix = "enqueued/"

	// The inputs in the journal move to a file when they reach either limit.
	maxJournalledBytes   = 1 << 20
	maxJournalledBatches = 4096
)

// A Batch is the inputs of consecutive tasks.
type Batch struct {
	Service string   `json:"service,omitempty"`
	First   int      `json:"first,omitempty"`
	Inputs  []string `json:"inputs,omitempty"`
}

// An entry of the journal is either a batch, or the name of a file and the number of batches in it.
type entry struct {
	Batch
	File    string `json:"file,omitempty"`
	Batches int    `json:"batches,omitempty"`
}

// Folder is what a Store needs of the staging folder.
type Folder interface {
	Create(ctx context.Context, name string) (staging.Writer, error)
	Open(ctx context.Context, name string) (staging.Reader, error)
	Remove(ctx context.Context, name string) error
}

// Options say where one attempt keeps the inputs.
type Options struct {
	Folder  Folder
	Attempt int
	// Local is the folder for the local copies.
	Local string
	// Queues has each service whose queue is open, with the inputs that were shipped for it, if any.
	Queues map[string]*inputs.File
	// MaxBatches, if set, lowers the number of batches at which they leave the journal.
	MaxBatches int
	Logger     hclog.Logger
}

// Store is one attempt's store. Only the goroutine that writes the journal may call it.
type Store struct {
	options Options
	copies  map[string]*inputs.File
	// journalled has the batches that are in the journal, oldest first, and next numbers the next entry.
	journalled []journal.Change
	bytes      int
	next       int
	// files counts those that this attempt has begun.
	files int
}

// Open restores what earlier attempts have saved. Close it after use.
func Open(ctx context.Context, options Options, saved journal.Entries) (*Store, error) {
	if options.MaxBatches == 0 {
		options.MaxBatches = maxJournalledBatches
	}
	s := &Store{options: options, copies: map[string]*inputs.File{}}
	err := s.copyShipped(ctx)
	if err == nil {
		err = saved.Restore(keyPrefix, func(number string, value json.RawMessage) error { return s.restore(ctx, number, value) })
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("restoring the enqueued tasks: %w", err)
	}
	return s, nil
}

func (s *Store) copyShipped(ctx context.Context) error {
	for service, shipped := range s.options.Queues {
		local, err := inputs.Create(s.options.Local)
		if err != nil {
			return err
		}
		if s.copies[service] = local; shipped == nil {
			continue
		}
		if err := shipped.Batches(0, func(_ int, lines []byte) error { return s.appendLines(ctx, local, lines) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) restore(ctx context.Context, number string, value json.RawMessage) error {
	var saved entry
	n, err := strconv.Atoi(number)
	if err := errors.Join(err, json.Unmarshal(value, &saved)); err != nil {
		return err
	}
	if s.next = n + 1; saved.File == "" {
		s.hold(journal.Change{Key: keyPrefix + number, Value: value})
		return s.Append(ctx, saved.Batch)
	}
	batches, err := s.readFile(ctx, saved)
	if err != nil {
		return fmt.Errorf("%s: %w", saved.File, err)
	}
	return s.Append(ctx, batches...)
}

func (s *Store) hold(change journal.Change) {
	s.journalled, s.bytes = append(s.journalled, change), s.bytes+len(change.Value)
}

// Inputs returns, by service, all the inputs of the open queues. They grow with each Append.
func (s *Store) Inputs() map[string]*inputs.File { return maps.Clone(s.copies) }

// Changes returns what makes a step's batches durable, once it is written to the journal with that step.
// After an error here or from that write, the store is of no more use.
func (s *Store) Changes(ctx context.Context, batches ...Batch) ([]journal.Change, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	written := len(s.journalled)
	for _, batch := range batches {
		s.hold(journal.Set(fmt.Sprintf("%s%010d", keyPrefix, s.next), batch))
		s.next++
	}
	if s.bytes < maxJournalledBytes && len(s.journalled) < s.options.MaxBatches {
		return slices.Clone(s.journalled[written:]), nil
	}
	name, err := s.writeFile(ctx, s.journalled)
	if err != nil {
		return nil, fmt.Errorf("saving the enqueued tasks: %w", err)
	}
	// The file takes the key of its first batch, and so keeps its place in the order.
	changes := []journal.Change{journal.Set(s.journalled[0].Key, entry{File: name, Batches: len(s.journalled)})}
	for _, moved := range s.journalled[1:max(written, 1)] {
		changes = append(changes, journal.Delete(moved.Key))
	}
	s.journalled, s.bytes = nil, 0
	return changes, nil
}

// Append adds batches that are durable to the local copies.
func (s *Store) Append(ctx context.Context, batches ...Batch) error {
	for _, batch := range batches {
		local := s.copies[batch.Service]
		if local == nil || local.Len() != batch.First {
			return fmt.Errorf("the inputs from task %d of service %q on do not follow those before them", batch.First, batch.Service)
		}
		if err := s.appendLines(ctx, local, []byte(strings.Join(batch.Inputs, "\n")+"\n")); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) appendLines(ctx context.Context, local *inputs.File, lines []byte) error {
	return s.waitOut("cannot write the tasks' inputs to this node's disk", nil).Do(ctx, func() error { return local.Append(lines) })
}

func (s *Store) waitOut(problem string, mayPass func(error) bool) retry.Policy {
	policy := retry.WaitOut(mayPass)
	policy.Notify = func(err error) { s.options.Logger.Warn(problem+"; trying again", "error", err) }
	return policy
}

// Close frees the local copies.
func (s *Store) Close() {
	for _, local := range s.copies {
		_ = local.Close() // Nothing depends on its content any more.
	}
}
