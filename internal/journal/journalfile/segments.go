package journalfile

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/staging"
)

// A segment is a file of JSON lines: a header, a snapshot of every entry, and
// then one line for each batch, in which null deletes a key. The newest segment
// with a whole snapshot is the journal.
const (
	version     = 1
	segmentName = "journal-%06d-%06d.jsonl"
)

type header struct {
	Version int `json:"version"`
}

type segmentID struct{ attempt, number int }

func (id segmentID) String() string { return fmt.Sprintf(segmentName, id.attempt, id.number) }

// segmentLog is one attempt's succession of segments.
//
// An attempt that has been replaced may still be running, and its writes must not count. That rests
// on the order of operations. A new attempt creates its segment, and only then lists and seals the
// others. An old attempt reports a write as durable only if it afterwards finds its segment unsealed,
// or, for a new segment, finds no segment of a later attempt. So either the new attempt reads the
// write, or the old one reports that it failed.
type segmentLog struct {
	folder Folder
	id     segmentID
	file   staging.Writer
	// snapshot and size count the bytes of the file's snapshot and of all its lines. Both are zero
	// until the snapshot is written.
	snapshot, size int
	// unused lists the segments that were begun since the last that became the journal.
	unused []segmentID
}

// takeOver fences earlier attempts and reads what they left.
func (l *segmentLog) takeOver(ctx context.Context) (journal.Entries, error) {
	if err := l.begin(ctx); err != nil {
		return nil, err
	}
	older, err := l.older(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range older {
		if err := l.folder.Seal(ctx, id.String()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, id := range older {
		if entries, err := l.read(ctx, id); entries != nil || err != nil {
			return entries, err
		}
	}
	return journal.Entries{}, nil
}

// awaitsSnapshot reports whether the present segment is open and empty, as takeOver leaves it.
func (l *segmentLog) awaitsSnapshot() bool { return l.file != nil && l.size == 0 }

// begin provides an empty segment, and removes those that failed tries have left. It removes them
// second, because an earlier attempt must find a segment of this one at every moment.
func (l *segmentLog) begin(ctx context.Context) error {
	if l.awaitsSnapshot() {
		return nil
	}
	l.close()
	l.id.number++
	l.unused = append(l.unused, l.id) // Even a Create that fails may have made the file.
	file, err := l.folder.Create(ctx, l.id.String())
	if err != nil {
		return err
	}
	l.file = file
	l.unused = slices.DeleteFunc(l.unused, func(id segmentID) bool {
		return id != l.id && l.folder.Remove(ctx, id.String()) == nil
	})
	return nil
}

// older returns the segments before the present one, newest first, or ErrFenced.
func (l *segmentLog) older(ctx context.Context) ([]segmentID, error) {
	files, err := l.folder.List(ctx)
	if err != nil {
		return nil, err
	}
	var ids []segmentID
	for _, file := range files {
		var id segmentID
		if _, err := fmt.Sscanf(file.Name(), "journal-%d-%d.jsonl", &id.attempt, &id.number); err != nil || id == l.id {
			continue
		}
		if id.attempt > l.id.attempt {
			return nil, ErrFenced
		}
		ids = append(ids, id)
	}
	slices.SortFunc(ids, func(a, b segmentID) int { return cmp.Or(b.attempt-a.attempt, b.number-a.number) })
	return ids, nil
}

// read returns a segment's entries, or nil if its snapshot is not whole.
func (l *segmentLog) read(ctx context.Context, id segmentID) (journal.Entries, error) {
	file, err := l.folder.Open(ctx, id.String())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	return entries, nil
}

func decode(file io.Reader) (journal.Entries, error) {
	lines := jsonlines.NewReader(file)
	var head header
	if !lines.Next(&head) {
		return nil, lines.Err()
	}
	if err := jsonlines.CheckVersion(head.Version, version); err != nil {
		return nil, err
	}
	var entries journal.Entries
	// Each line gets a new map. One that had held the snapshot would stay that large, and as slow to go through.
	for changes := journal.Entries(nil); lines.Next(&changes); changes = nil {
		if entries == nil {
			entries = make(journal.Entries, len(changes))
		}
		entries.Apply(changes)
	}
	return entries, lines.Err()
}

// takesMore reports whether there is a segment to append to, which is not yet due to be replaced.
func (l *segmentLog) takesMore() bool {
	return l.size > 0 && l.size < max(minCompactBytes, compactRatio*l.snapshot)
}

// rollOver starts a segment with a snapshot, and removes those before it.
func (l *segmentLog) rollOver(ctx context.Context, entries journal.Entries) error {
	if err := l.begin(ctx); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(l.file, "{\"version\":%d}\n", version); err != nil {
		l.close()
		return err
	}
	if err := l.append(entries); err != nil {
		return err
	}
	l.snapshot = l.size
	older, err := l.older(ctx)
	if err != nil {
		return err
	}
	l.unused = nil
	for _, id := range older {
		_ = l.folder.Remove(ctx, id.String()) // If this fails, the file is removed with the staging folder.
	}
	return nil
}

// append writes one line and syncs it. It streams, since a snapshot is large.
func (l *segmentLog) append(changes journal.Entries) error {
	// A bufio.Writer keeps its first error for Flush.
	line, separator := bufio.NewWriterSize(l.file, 32<<10), ""
	_ = line.WriteByte('{')
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		quoted, _ := json.Marshal(key) // A string always encodes.
		value := changes[key]
		if value == nil {
			value = json.RawMessage("null")
		}
		n, _ := fmt.Fprintf(line, "%s%s:%s", separator, quoted, []byte(value))
		l.size, separator = l.size+n, ","
	}
	n, _ := line.WriteString("}\n")
	l.size += n
	err := line.Flush()
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil {
		l.close()
	}
	return err
}

func (l *segmentLog) close() {
	if l.file != nil {
		_ = l.file.Close() // All that counts has been synced.
	}
	l.file, l.snapshot, l.size = nil, 0, 0
}
