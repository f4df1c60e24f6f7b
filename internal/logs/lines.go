package logs

import (
	"bytes"

	"github.com/bobbin/bobbin/internal/logs/spool"
)

// MaxChunk is about the most that one Chunk holds.
const MaxChunk = 1 << 20

// A lineCutter is a writer that cuts one file into chunks of whole lines.
type lineCutter struct {
	// held is the start of a line.
	held *spool.Queue
	emit func(data []byte, more bool) error
	// complete means that the file will not grow. A long line then need not be held until its end
	// has been read, since waiting for that delays no other file for long.
	complete bool
	// midLine means that part of a line has been emitted, so nothing else may be until its end.
	midLine bool
}

func (c *lineCutter) Write(p []byte) (int, error) {
	whole := bytes.LastIndexByte(p, '\n') + 1
	if err := c.emitLines(p[:whole]); err != nil {
		return 0, err
	}
	if _, err := c.held.Write(p[whole:]); err != nil {
		return 0, err
	}
	if c.complete {
		return len(p), c.emitDownTo(MaxChunk)
	}
	return len(p), nil
}

// emitLines emits the line that is held, which the first of these ends, and then the others. It copies them
// only if they are too many for a chunk, since a copy of all the output would keep the garbage collector behind.
func (c *lineCutter) emitLines(lines []byte) error {
	copied := 0
	if len(lines) > MaxChunk {
		copied = len(lines)
	} else if c.held.Len() > 0 {
		copied = bytes.IndexByte(lines, '\n') + 1
	}
	if copied > 0 {
		if _, err := c.held.Write(lines[:copied]); err != nil {
			return err
		}
		if err := c.flush(); err != nil {
			return err
		}
	}
	if copied == len(lines) {
		return nil
	}
	return c.emit(lines[copied:], false)
}

// flush emits all that is held.
func (c *lineCutter) flush() error { return c.emitDownTo(0) }

func (c *lineCutter) emitDownTo(size int64) error {
	for c.held.Len() > size {
		data, err := c.held.Next(MaxChunk)
		if err != nil {
			return err
		}
		c.midLine = c.held.Len() > 0
		if err := c.emit(data, c.midLine); err != nil {
			return err
		}
	}
	return nil
}
