package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/proctree"
)

// logFolder returns the folder with the container's stdout and stderr. A node may give a container
// several log folders, of which one has the files.
func logFolder() (folder string, err error) {
	for folder = range strings.SplitSeq(os.Getenv("LOG_DIRS"), ",") {
		if _, err = os.Stat(filepath.Join(folder, "stdout")); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return folder, err
}

// openLogs opens the container's log files. A worker's own stdout and stderr are pipes to them,
// which cannot tell where in a file a task's output lies.
func openLogs() (folder string, stdout, stderr *os.File, err error) {
	const flags = os.O_RDWR | os.O_APPEND
	if folder, err = logFolder(); err == nil {
		stdout, err = os.OpenFile(filepath.Join(folder, "stdout"), flags, 0)
	}
	if err == nil {
		if stderr, err = os.OpenFile(filepath.Join(folder, "stderr"), flags, 0); err == nil {
			return folder, stdout, stderr, nil
		}
		stdout.Close()
	}
	return "", nil, nil, fmt.Errorf("open the container's log files: %w", err)
}

// A taskOutput appends what one task writes to a log file, and keeps the Span that it takes there.
type taskOutput struct {
	index.Span
	file    *os.File
	midLine bool
	err     error
}

func newTaskOutput(file *os.File) *taskOutput {
	info, err := file.Stat()
	if err != nil {
		return &taskOutput{err: err}
	}
	return &taskOutput{file: file, Span: index.Span{Offset: info.Size()}}
}

func (s *taskOutput) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	if n > 0 {
		s.Length, s.midLine = s.Length+int64(n), data[n-1] != '\n'
	}
	return n, err
}

// written returns a reader of what the task wrote.
func (s *taskOutput) written() *io.SectionReader {
	return io.NewSectionReader(s.file, s.Offset, s.Length)
}

// note adds a line of the worker's own to the task's output.
func (s *taskOutput) note(ctx context.Context, line string) error {
	if s.midLine {
		line = "\n" + line
	}
	_, err := fmt.Fprintln(proctree.Patient(ctx, s), line)
	return err
}

// finish ends an unfinished line, so that the next task's output starts on its
// own. That newline is outside the span.
func (s *taskOutput) finish(ctx context.Context) (err error) {
	if s.midLine {
		_, err = fmt.Fprintln(proctree.Patient(ctx, s.file))
	}
	return err
}
