package am

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/records"
)

// The journal's entry under versionKey gives the version of the others: the Store's values and the
// records of containers.
const versionKey, storeVersion = "store version", 1

// journalWriter writes a master's journal in the background, on a goroutine that exists only while
// there is something to write. Changes that arrive during one write share the next.
type journalWriter struct {
	// file is nil for a master that has no next attempt, whose changes need go nowhere.
	file *journalfile.Journal
	// failed is told why the journal can no longer be written.
	failed  func(error)
	ctx     context.Context
	cancel  context.CancelFunc
	writing sync.WaitGroup

	mu      sync.Mutex
	running bool
	changes []journal.Change
	waiting []func(error)
	// refusal is why no more changes are taken.
	refusal error
}

// openJournal takes the journal over from earlier attempts, and returns what they left in it.
func (m *Master) openJournal(ctx context.Context) (saved journal.Entries, err error) {
	w := &journalWriter{failed: m.fail}
	// The journal's file is bound to the context that opens it, and must outlive the caller's.
	w.ctx, w.cancel = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, w.cancel)()
	switch m.journal = w; {
	case m.options.NoStore:
		w.refusal = records.Refusal(errors.ErrUnsupported, "the master has no store, since Options.NoStore is set")
		return nil, nil
	case m.hooks.folder == nil:
		return nil, nil
	}
	if w.file, saved, err = journalfile.Open(w.ctx, m.hooks.folder, int(m.ledger.attempt.Number), m.log); err != nil {
		return nil, asAttemptEnded(err)
	}
	if len(saved) == 0 {
		w.changes = []journal.Change{journal.Set(versionKey, storeVersion)}
	} else {
		var version int
		_ = json.Unmarshal(saved[versionKey], &version) // Anything but a number leaves a zero, which is refused.
		if err := jsonlines.CheckVersion(version, storeVersion); err != nil {
			return nil, fmt.Errorf("cannot read the store: %w", err)
		}
	}
	// This write, with no changes, makes what was taken over durable before anything rests on it.
	return saved, asAttemptEnded(w.file.Write(w.ctx))
}

func asAttemptEnded(err error) error {
	if errors.Is(err, journalfile.ErrFenced) {
		return fmt.Errorf("%w: %w", records.ErrAttemptEnded, err)
	}
	return err
}

// add queues changes, and never blocks. Unless it returns an error, done, if set, is called once
// they and all earlier changes are durable, or cannot be. Those calls are made in order, and never
// from within add.
func (w *journalWriter) add(changes []journal.Change, done func(error)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal != nil {
		return w.refusal
	}
	w.changes = append(w.changes, changes...)
	if done != nil {
		w.waiting = append(w.waiting, done)
	}
	if !w.running {
		w.running = true
		w.writing.Go(func() {
			for w.writeQueued() {
			}
		})
	}
	return nil
}

// writeQueued reports whether it found anything to do.
func (w *journalWriter) writeQueued() bool {
	w.mu.Lock()
	changes, waiting := w.changes, w.waiting
	found := len(changes)+len(waiting) > 0
	w.changes, w.waiting, w.running = nil, nil, found
	w.mu.Unlock()
	if !found {
		return false
	}
	var err error
	if w.file != nil {
		err = asAttemptEnded(w.file.Write(w.ctx, changes...))
	}
	if err != nil && w.ctx.Err() != nil {
		err = ErrClosed
	} else if err != nil {
		w.failed(err)
	}
	for _, done := range waiting {
		done(err)
	}
	return true
}

// close writes what is queued, for as long as the context lasts. It is safe to repeat.
func (w *journalWriter) close(ctx context.Context) {
	w.mu.Lock()
	w.refusal = ErrClosed
	w.mu.Unlock()
	defer context.AfterFunc(ctx, w.cancel)()
	w.writing.Wait()
	if w.file != nil {
		w.file.Close()
	}
	w.cancel()
}
