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
	// inputs may grow. For each service, listed counts the tasks that the file tells of.
	inputs map[string]*inputs.File
	listed map[string]int
}

// Create starts the file in a log folder. If the disk has no room for the inputs, it leaves them out.
// Each Flush adds the tasks by which taskInputs have grown.
func Create(folder string, header Header, taskInputs map[string]*inputs.File) (*Writer, error) {
	var size byteCount
	if err := writeInputs(&size, taskInputs); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, FileName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, inputs: taskInputs, listed: map[string]int{}}
	for service, lines := range taskInputs {
		w.listed[service] = lines.Len()
	}
	if json.NewEncoder(file).Encode(firstLine{header.version(), header, int64(size)}) != nil || writeInputs(file, taskInputs) != nil {
		if err := file.Truncate(0); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		w.add(firstLine{header.version(), header, 0})
	}
	return w, nil
}

func writeInputs(w io.Writer, taskInputs map[string]*inputs.File) error {
	lines := json.NewEncoder(w)
	for _, service := range slices.Sorted(maps.Keys(taskInputs)) {
		err := taskInputs[service].Batches(0, func(first int, batch []byte) error {
			return lines.Encode(Entry{Service: service, First: first, Inputs: batch})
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

// Path says where the file is.
func (w *Writer) Path() string { return w.file.Name() }

// Add queues an entry for the next Flush.
func (w *Writer) Add(entry Entry) { w.add(entry) }

func (w *Writer) add(line any) {
	_ = json.NewEncoder(&w.unwritten).Encode(line) // Both types of line have a JSON form, and a buffer takes any write.
}

// Flush writes what is queued. After a failure, the next call goes on from the same byte.
func (w *Writer) Flush() error {
	if err := w.writeQueued(); err != nil {
		return err
	}
	// New inputs are taken a batch at a time, so a full disk leaves no more than one batch in memory.
	for service, lines := range w.inputs {
		err := lines.Batches(w.listed[service], func(first int, batch []byte) error {
			entry := Entry{Service: service, First: first, Inputs: batch}
			w.listed[service] = entry.Count()
			w.add(entry)
			return w.writeQueued()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) writeQueued() error {
	_, err := w.unwritten.WriteTo(w.file)
	return err
}

// Close flushes the file and closes it.
func (w *Writer) Close() error { return errors.Join(w.Flush(), w.file.Close()) }
