package agent

import (
	"os"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
)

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
	if err != nil {
		s.err = err
	}
	return n, err
}

// finish ends an unfinished line, so that the next task's output starts on its
// own. That newline is outside the span.
func (s *taskOutput) finish() error {
	if s.err == nil && s.midLine {
		_, s.err = s.file.WriteString("\n")
	}
	return s.err
}
