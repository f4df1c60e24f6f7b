package enqueued

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// A file is JSON lines: a header, and then each Batch. It counts only once the journal names it. Its name
// holds the attempt's number, so a master that has been replaced cannot touch the files of its successor.
const (
	version  = 1
	fileName = "enqueued-%06d-%06d.jsonl"
)

// writeFile makes the batches durable in a new file, and returns its name.
func (s *Store) writeFile(ctx context.Context, batches []journal.Change) (name string, err error) {
	folderExists := func(err error) bool { return !errors.Is(err, fs.ErrNotExist) }
	err = s.waitOut("cannot save the enqueued tasks", folderExists).Do(ctx, func() error {
		s.files++
		name = fmt.Sprintf(fileName, s.options.Attempt, s.files)
		err := s.writeOnce(ctx, name, batches)
		if err != nil {
			_ = s.options.Folder.Remove(ctx, name) // At worst it goes with the folder.
		}
		return err
	})
	return name, err
}

func (s *Store) writeOnce(ctx context.Context, name string, batches []journal.Change) error {
	file, err := s.options.Folder.Create(ctx, name)
	if err != nil {
		return err
	}
	lines := bufio.NewWriterSize(file, 64<<10) // It keeps its first error for Flush.
	fmt.Fprintf(lines, "{\"version\":%d}\n", version)
	for _, batch := range batches {
		_, _ = lines.Write(batch.Value)
		_ = lines.WriteByte('\n')
	}
	if err = lines.Flush(); err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// readFile returns the batches of the file that an entry names.
func (s *Store) readFile(ctx context.Context, named entry) (batches []Batch, err error) {
	err = s.waitOut("cannot read the enqueued tasks", retry.Is(records.ErrUnavailable)).Do(ctx, func() error {
		batches, err = s.readOnce(ctx, named.File)
		return err
	})
	if err == nil && len(batches) != named.Batches {
		return nil, fmt.Errorf("it has %d of its %d lines of inputs", len(batches), named.Batches)
	}
	return batches, err
}

func (s *Store) readOnce(ctx context.Context, name string) (batches []Batch, _ error) {
	file, err := s.options.Folder.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header struct{ Version int }
	lines := jsonlines.NewReader(file)
	if lines.Next(&header) {
		if err := jsonlines.CheckVersion(header.Version, version); err != nil {
			return nil, err
		}
	}
	for batch := (Batch{}); lines.Next(&batch); batch = (Batch{}) {
		batches = append(batches, batch)
	}
	return batches, lines.Err()
}
