// Package journalfile keeps a master's state where the next attempt can find it: a
// map from keys to JSON values, written in atomic batches to the application's
// staging folder, and fenced so that only the latest attempt's writes count.
package journalfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/staging"
)

const (
	// A segment is replaced once it holds compactRatio times what it began
	// with, so rewriting costs a constant amount per byte of change.
	compactRatio    = 4
	minCompactBytes = 8 << 20

	writeTries = 6
	retryWait  = 250 * time.Millisecond
)

var (
	// ErrFenced means that a later attempt has taken over.
	ErrFenced = errors.New("a later attempt has taken over the journal")
	// ErrClosed is the error of a write after Close.
	ErrClosed = errors.New("the journal is closed")
)

// Folder is what the journal needs of a staging folder.
type Folder interface {
	List(ctx context.Context) ([]fs.FileInfo, error)
	Create(ctx context.Context, name string) (staging.Writer, error)
	Open(ctx context.Context, name string) (staging.Reader, error)
	Seal(ctx context.Context, name string) error
	Remove(ctx context.Context, name string) error
}

// Batch is changes that become durable together.
type Batch struct {
	changes journal.Entries
	done    chan struct{}
	err     error
}

func newBatch() *Batch { return &Batch{changes: journal.Entries{}, done: make(chan struct{})} }

// Wait returns nil once the batch, and every one before it, is durable.
func (b *Batch) Wait(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *Batch) settle(err error) {
	b.changes, b.err = nil, err
	close(b.done)
}

// Journal is one attempt's journal. It is safe for concurrent use.
type Journal struct {
	logger  hclog.Logger
	wake    chan struct{}
	cancel  context.CancelCauseFunc
	stopped chan struct{}

	// Only the writing goroutine uses these.
	log     *segmentLog
	entries journal.Entries

	mu sync.Mutex
	// open gathers changes while latest, if that is another batch, is written.
	open, latest *Batch
	err          error
}

// Open takes over an application's journal for an attempt, and returns what
// earlier attempts made durable. From then on their writes fail.
func Open(ctx context.Context, folder Folder, attempt int, logger hclog.Logger) (*Journal, journal.Entries, error) {
	log, saved := &segmentLog{folder: folder, id: segmentID{attempt: attempt}}, journal.Entries{}
	if attempt > 1 { // The first has nothing to read, and so starts without waiting.
		var err error
		if saved, err = log.takeOver(ctx); err != nil {
			log.close()
			return nil, nil, fmt.Errorf("reading the journal: %w", err)
		}
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	j := &Journal{
		logger: logger, wake: make(chan struct{}, 1), cancel: cancel, stopped: make(chan struct{}),
		log: log, entries: maps.Clone(saved), open: newBatch(),
	}
	j.latest = j.open
	j.wake <- struct{}{} // The first snapshot is written while the master waits for grants.
	go j.run(ctx)
	return j, saved, nil
}

// Write queues changes, to be made durable all or none, and returns at once.
// With no changes it returns the batch that holds the last ones.
func (j *Journal) Write(changes ...journal.Change) *Batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(changes) == 0 || j.err != nil {
		return j.latest
	}
	for _, change := range changes {
		j.open.changes[change.Key] = change.Value
	}
	j.latest = j.open
	select {
	case j.wake <- struct{}{}:
	default:
	}
	return j.open
}

// Stopped is closed once the journal takes no more writes. Err says why.
func (j *Journal) Stopped() <-chan struct{} { return j.stopped }

// Err returns why the journal has stopped, or nil.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// Close stops the journal. Batches that are not yet being written fail.
func (j *Journal) Close() {
	j.cancel(ErrClosed)
	<-j.stopped
}

func (j *Journal) run(ctx context.Context) {
	defer close(j.stopped)
	defer j.log.close()
	var err error
	for err == nil {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-j.wake:
			j.mu.Lock()
			batch := j.open
			j.open = newBatch()
			j.mu.Unlock()
			err = j.commit(ctx, batch.changes)
			batch.settle(err)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err, j.latest = err, j.open
	j.open.settle(err)
}

// commit makes changes durable. A segment that has failed once is of no more
// use, so each further try starts a new one.
func (j *Journal) commit(ctx context.Context, changes journal.Entries) error {
	j.entries.Apply(changes)
	if j.log.takesMore() {
		err := j.log.append(changes)
		if err == nil {
			return nil
		}
		j.logger.Warn("cannot append to the journal; starting a new segment", "error", err)
	}
	for try := 1; ; try++ {
		err := j.log.rollOver(ctx, j.entries)
		if err == nil || errors.Is(err, ErrFenced) {
			return err
		}
		if try == writeTries || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("writing the journal: %w", err)
		}
		j.logger.Warn("cannot write the journal; trying again", "error", err)
		if err := clock.Sleep(ctx, retryWait<<try); err != nil {
			return err
		}
	}
}
