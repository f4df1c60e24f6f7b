package servicelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// Source is an application's logs. A logs.Application is one.
type Source interface {
	Containers(ctx context.Context) ([]logs.Container, error)
	Files(ctx context.Context, container logs.Container) ([]records.LogFile, error)
	Copy(ctx context.Context, w io.Writer, container logs.Container, file string, offset int64) error
}

// Log is one master's file.
type Log struct {
	Header
	source Source
	master logs.Container
	// These are the offsets at which the inputs and the entries start.
	inputsAt, entriesAt int64
	hasEntries          bool
}

// Open reads the header of a master's file. It returns nil if the master has written none, as when it
// is still starting or is the user's own program.
func Open(ctx context.Context, source Source, master logs.Container) (*Log, error) {
	l := &Log{source: source, master: master}
	files, err := source.Files(ctx, master)
	if errors.Is(err, records.ErrNotFound) {
		return nil, nil // If the master ever ran, the listing of containers has named this gap.
	}
	i := slices.IndexFunc(files, func(file records.LogFile) bool { return file.Name == FileName })
	if err != nil || i < 0 {
		return nil, l.explain(err)
	}
	content := Stream(ctx, source, master, FileName, 0)
	defer content.Close()
	var first firstLine
	lines := jsonlines.NewReader(content)
	if !lines.Next(&first) {
		return nil, l.explain(lines.Err())
	}
	if err := jsonlines.CheckVersion(first.Version, version); err != nil {
		return nil, l.explain(err)
	}
	l.Header, l.inputsAt, l.entriesAt = first.Header, int64(lines.Offset()), int64(lines.Offset())+first.InputBytes
	l.hasEntries = files[i].Size > l.entriesAt
	return l, nil
}

// Read calls found with each entry of each master among the containers, and returns their files. It
// goes on past a file that cannot be read, and names that in its error.
func Read(ctx context.Context, source Source, containers []logs.Container, found func(*Log, Entry)) ([]*Log, error) {
	var opened []*Log
	var problems []error
	for _, container := range containers {
		if !container.Master {
			continue
		}
		l, err := Open(ctx, source, container)
		if l != nil {
			opened, err = append(opened, l), l.entries(ctx, found)
		}
		problems = append(problems, err)
	}
	return opened, errors.Join(problems...)
}

func (l *Log) entries(ctx context.Context, found func(*Log, Entry)) error {
	if !l.hasEntries {
		return nil
	}
	content := Stream(ctx, l.source, l.master, FileName, l.entriesAt)
	defer content.Close()
	lines := jsonlines.NewReader(content)
	for entry := (Entry{}); lines.Next(&entry); entry = (Entry{}) {
		found(l, entry)
	}
	return l.explain(lines.Err())
}

// Inputs calls found with each task's input. Some are missing if the master died as it wrote them,
// or its disk was full.
func (l *Log) Inputs(ctx context.Context, found func(service string, task int, input []byte)) error {
	content := Stream(ctx, l.source, l.master, FileName, l.inputsAt)
	defer content.Close()
	length := l.entriesAt - l.inputsAt
	if l.isOpen() {
		length = math.MaxInt64 // Those of enqueued tasks are among the entries.
	}
	lines := jsonlines.NewReader(io.LimitReader(content, length))
	for line := (Entry{}); lines.Next(&line); line = (Entry{}) {
		task := line.First
		for input := range bytes.Lines(line.Inputs) {
			found(line.Service, task, input[:len(input)-1])
			task++
		}
	}
	return l.explain(lines.Err())
}

func (l *Log) explain(err error) error {
	if err != nil {
		return fmt.Errorf("cannot read %s of %s: %w", FileName, l.master, err)
	}
	return nil
}

// Stream returns a reader of one of a container's log files, from offset to its present end.
func Stream(ctx context.Context, source Source, container logs.Container, file string, offset int64) io.ReadCloser {
	reader, writer := io.Pipe()
	s := stream{reader, make(chan struct{})}
	go func() {
		defer close(s.copied)
		writer.CloseWithError(source.Copy(ctx, writer, container, file, offset))
	}()
	return s
}

type stream struct {
	*io.PipeReader
	copied chan struct{}
}

func (s stream) Close() error {
	err := s.PipeReader.Close()
	<-s.copied
	return err
}
