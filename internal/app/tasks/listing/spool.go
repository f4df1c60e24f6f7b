package listing

import (
	"bufio"
	"io"
	"os"

	"github.com/bobbin/bobbin/internal/tempfile"
)

// A spool is a temporary file that is appended to and read anywhere. It holds what would take too
// much memory.
type spool struct {
	file   *os.File
	writer *bufio.Writer
	size   int64
}

func newSpool() (*spool, error) {
	file, err := tempfile.New()
	if err != nil {
		return nil, err
	}
	return &spool{file: file, writer: bufio.NewWriterSize(file, 64<<10)}, nil
}

func (s *spool) Write(data []byte) (int, error) {
	n, err := s.writer.Write(data)
	s.size += int64(n)
	return n, err
}

// section returns a reader of what has been written. It fails if any write has.
func (s *spool) section(offset, length int64) (*io.SectionReader, error) {
	return io.NewSectionReader(s.file, offset, length), s.writer.Flush()
}
