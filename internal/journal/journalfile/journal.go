// Package journalfile keeps a master's journal in the application's staging folder, where the next
// attempt can find it. Changes are written in batches, each of which survives a crash whole or not
// at all. The journal is fenced: once a later attempt has opened it, an earlier one's writes fail.
package journalfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

const (
	// A segment is replaced once it holds compactRatio times what it began
	// with, so rewriting costs a constant amount per byte of change.
	compactRatio    = 4
	minCompactBytes = 1 << 20
)

// ErrFenced means that a later attempt has taken over.
var ErrFenced = errors.New("a later attempt has taken over the journal")

// Folder is what the journal needs of a staging folder.
type Folder interface {
	List(ctx context.Context) ([]fs.FileInfo, error)
	Create(ctx context.Context, name string) (staging.Writer, error)
	Open(ctx context.Context, name string) (staging.Reader, error)
	Seal(ctx context.Context, name string) error
	Remove(ctx context.Context, name string) error
}

// Journal is one attempt's journal. One goroutine writes it, which gives all changes one order.
type Journal struct {
	logger hclog.Logger
	log    *segmentLog
	// entries is the whole content, with which each new segment begins.
	entries journal.Entries
	// failure is why a write failed. No later batch may follow one that is in doubt.
	failure error
}

// Open takes over an application's journal for an attempt, and returns what
// earlier attempts made durable. From then on their writes fail. It waits out an outage of the
// filesystem.
func Open(ctx context.Context, folder Folder, attempt int, logger hclog.Logger) (*Journal, journal.Entries, error) {
	log, saved := &segmentLog{folder: folder, id: segmentID{attempt: attempt}}, journal.Entries{}
	if attempt > 1 { // The first has nothing to read, and so starts without waiting.
		err := waitOut(logger, "cannot read the journal; trying again", retry.Is(records.ErrUnavailable)).Do(ctx, func() (err error) {
			saved, err = log.takeOver(ctx)
			return err
		})
		if err != nil {
			log.close()
			return nil, nil, fmt.Errorf("reading the journal: %w", err)
		}
	}
	return &Journal{logger: logger, log: log, entries: maps.Clone(saved)}, saved, nil
}

func waitOut(logger hclog.Logger, warning string, mayPass func(error) bool) retry.Policy {
	policy := retry.WaitOut(mayPass)
	policy.Notify = func(err error) { logger.Warn(warning, "error", err) }
	return policy
}

// Write returns once the changes are durable, and keeps trying for retry.Outage. After an error, a
// later attempt finds either all of them or none, and every later Write fails too.
func (j *Journal) Write(ctx context.Context, changes ...journal.Change) error {
	// What was taken over may include a write that its attempt saw fail, and is about to remove. So
	// it is written anew before anything rests on it, even if nothing has changed.
	if len(changes) == 0 && !j.log.awaitsSnapshot() || j.failure != nil {
		return j.failure
	}
	batch := make(journal.Entries, len(changes))
	for _, change := range changes {
		batch[change.Key] = change.Value
	}
	j.entries.Apply(batch)
	if j.log.takesMore() {
		err := j.log.append(batch)
		if err == nil {
			return nil
		}
		j.logger.Warn("cannot append to the journal; starting a new segment", "error", err)
	}
	// A segment that has failed once is of no more use, so each try starts a new one.
	policy := waitOut(j.logger, "cannot write the journal; trying again", func(err error) bool {
		return !errors.Is(err, ErrFenced) && !errors.Is(err, fs.ErrNotExist)
	})
	if err := policy.Do(ctx, func() error { return j.log.rollOver(ctx, j.entries) }); err != nil {
		j.failure = fmt.Errorf("writing the journal: %w", err)
	}
	return j.failure
}

// Close closes the journal's file.
func (j *Journal) Close() { j.log.close() }
