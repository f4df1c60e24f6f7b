package servicelog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
)

// Writer appends to the file. It never syncs, since a log need only outlive its process. It is not
// safe for concurrent use.
type Writer struct {
	file *os.File
	// unwritten holds the lines that wait for Flush, and those that a full disk has refused.
	unwritten bytes.Buffer
}

// Create starts the file in a log folder. If the disk has no room for the inputs, it leaves them out.
func Create(folder string, header Header, taskInputs map[string]*inputs.File) (*Writer, error) {
	var size byteCount
	if err := writeInputs(&size, taskInputs); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, FileName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file}
	if json.NewEncoder(file).Encode(firstLine{version, header, int64(size)}) != nil || writeInputs(file, taskInputs) != nil {
		if err := file.Truncate(0); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		w.add(firstLine{version, header, 0})
	}
	return w, nil
}

func writeInputs(w io.Writer, taskInputs map[string]*inputs.File) error {
	lines := json.NewEncoder(w)
	for _, service := range slices.Sorted(maps.Keys(taskInputs)) {
		err := taskInputs[service].Batches(func(first int, batch []byte) error {
			return lines.Encode(inputsLine{service, first, batch})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type byteCount int64

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

// Add queues an entry for the next Flush.
func (w *Writer) Add(entry Entry) { w.add(entry) }

func (w *Writer) add(line any) {
	_ = json.NewEncoder(&w.unwritten).Encode(line) // Both types of line have a JSON form, and a buffer takes any write.
}

// Flush writes what is queued. After a failure, the next call goes on from the same byte.
func (w *Writer) Flush() error {
	_, err := w.unwritten.WriteTo(w.file)
	return err
}

// Close flushes the file and closes it.
func (w *Writer) Close() error { return errors.Join(w.Flush(), w.file.Close()) }
