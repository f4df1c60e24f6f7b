package index

import (
	"fmt"

	"github.com/segmentio/encoding/json" // It is several times as fast, and this reads two lines for every task.

	"github.com/bobbin/bobbin/internal/jsonlines"
)

// A Decoder reads an index a line at a time, for a reader that follows the file as it grows. The zero
// value is ready for the first line.
type Decoder struct {
	// Service is the worker's, once the first line has been read.
	Service string
	// Latest is the run that the last line belongs to. It has an Exit if that line was its end.
	Latest *Run
}

// Line takes the next whole line.
func (d *Decoder) Line(line []byte) (err error) {
	if d.Service == "" {
		var head header
		if err = json.Unmarshal(line, &head); err == nil {
			err = jsonlines.CheckVersion(head.Version, version)
		}
		d.Service = head.Service
	} else {
		var run Run
		if d.Latest != nil && d.Latest.Exit == nil {
			run = *d.Latest // The second line of a run adds to the first.
		}
		if err = json.Unmarshal(line, &run); err == nil {
			d.Latest = &run
		}
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", FileName, err)
	}
	return nil
}
