package results

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/jsonlines"
)

// A file of records is a header and then a storedRecord for each run, each as a line of JSON. In a
// pack, a record's line is followed by the bytes of its files, and then by a checksum of both. A file
// is only ever appended to, so a last run that is not all there was never reported as saved.

const bufferSize = 64 << 10

var checksumTable = crc32.MakeTable(crc32.Castagnoli)

type header struct {
	Version int  `json:"version"`
	Pack    bool `json:"pack,omitempty"`
}

// A recordWriter writes a file of records. After an error it is of no further use.
type recordWriter struct {
	*bufio.Writer
	pack bool
}

func newRecordWriter(file io.Writer, pack bool) recordWriter {
	w := recordWriter{bufio.NewWriterSize(file, bufferSize), pack}
	_ = json.NewEncoder(w).Encode(header{version, pack}) // It fits in the buffer.
	return w
}

// add needs the contents only for a pack.
func (w recordWriter) add(record storedRecord, write contents) error {
	if !w.pack {
		return json.NewEncoder(w).Encode(record)
	}
	checksum := crc32.New(checksumTable)
	summed := io.MultiWriter(w, checksum)
	if err := json.NewEncoder(summed).Encode(record); err != nil {
		return err
	}
	for i := range record.Files {
		if err := write(i, summed); err != nil {
			return err
		}
	}
	_, err := w.Write(checksum.Sum(nil))
	return err
}

// A recordReader goes through a file of records from its start.
type recordReader struct {
	header
	file  filesystem.Reader
	input *bufio.Reader
	// line is the current record's, and end is where its run ends in the file. Unread is how much of that
	// run has yet to be taken from input.
	line        []byte
	end, unread int64
}

// scanRecords calls use for each run that is all there.
func scanRecords(ctx context.Context, t tree, name string, use func(storedRecord, *recordReader) error) error {
	file, err := t.files.Open(ctx, t.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	r := &recordReader{file: file, input: bufio.NewReaderSize(file, bufferSize)}
	if err = r.readLine(); err == nil {
		err = cmp.Or(json.Unmarshal(r.line, &r.header), jsonlines.CheckVersion(r.Version, version))
	}
	for err == nil {
		var record storedRecord
		if record, err = r.next(); err == nil {
			if err := cmp.Or(context.Cause(ctx), use(record, r)); err != nil {
				return err
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading %s: %w", t.sub(name), err)
	}
	return nil
}

// readLine moves past the current run, and reads the line that follows it.
func (r *recordReader) readLine() (err error) {
	if r.unread <= bufferSize {
		_, err = r.input.Discard(int(r.unread))
	} else {
		_, err = r.file.Seek(r.end, io.SeekStart)
		r.input.Reset(r.file)
	}
	if err == nil {
		r.line, err = r.input.ReadBytes('\n')
	}
	r.end, r.unread = r.end+int64(len(r.line)), 0
	return err
}

func (r *recordReader) next() (record storedRecord, err error) {
	if err := r.readLine(); err != nil {
		return record, err
	}
	if err := cmp.Or(json.Unmarshal(r.line, &record), record.check()); err != nil {
		return record, fmt.Errorf("the record that ends at byte %d is damaged: %w", r.end, err)
	}
	if r.Pack {
		r.unread = record.size() + crc32.Size
	}
	if r.end += r.unread; r.end > r.file.Size() {
		return record, io.EOF
	}
	return record, nil
}

// Read takes bytes of the current run.
func (r *recordReader) Read(data []byte) (int, error) {
	n, err := r.input.Read(data)
	r.unread -= int64(n)
	return n, err
}

// contents returns those of a pack's current run. The last file fails if any of the run is damaged.
func (r *recordReader) contents(record storedRecord) contents {
	checksum := crc32.New(checksumTable)
	checksum.Write(r.line)
	return func(index int, to io.Writer) error {
		if err := copyFile(to, io.TeeReader(r, checksum), record.Files[index]); err != nil || index < len(record.Files)-1 {
			return err
		}
		var stored uint32
		if err := binary.Read(r, binary.BigEndian, &stored); err != nil || stored == checksum.Sum32() {
			return err
		}
		return notWhole{"its files do not match their checksum"}
	}
}
