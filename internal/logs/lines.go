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
	if whole > 0 {
		if _, err := c.held.Write(p[:whole]); err != nil {
			return 0, err
		}
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	if _, err := c.held.Write(p[whole:]); err != nil {
		return 0, err
	}
	if c.complete {
		return len(p), c.emitDownTo(MaxChunk)
	}
	return len(p), nil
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
