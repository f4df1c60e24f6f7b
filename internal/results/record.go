package results

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"time"
)

// The names under which a run's output is saved.
const stdoutName, stderrName = "stdout", "stderr"

// Record is how one run of a task ended.
type Record struct {
	Service string `json:"service"`
	Task    int    `json:"task"`
	// Input is the task's line, as bytes because file names need not be UTF-8.
	Input    []byte `json:"input,omitempty"`
	Exit     int    `json:"exit"`
	TimedOut bool   `json:"timedOut,omitempty"`
	// Generation counts the restarts of a gang that restarts together. A later one replaces an earlier.
	Generation int       `json:"generation,omitempty"`
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended"`
	Node       string    `json:"node,omitempty"`
	Container  string    `json:"container,omitempty"`
}

// Succeeded reports whether the run did its task.
func (r Record) Succeeded() bool { return r.Exit == 0 && !r.TimedOut }

// folder returns where the task's files belong, within the folder of results.
func (r Record) folder() string { return path.Join(r.Service, strconv.Itoa(r.Task)) }

// Run is what there is to save of one run. Of one that failed, only the Record is saved.
type Run struct {
	Record
	// Each of these may be nil.
	Files          *Gathered
	Stdout, Stderr *io.SectionReader
}

// File is one entry in the folder of a task.
type File struct {
	// Name is a path with slashes.
	Name       string `json:"name"`
	Size       int64  `json:"size,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	// EmptyFolder marks the one kind of folder that no file's name implies.
	EmptyFolder bool `json:"emptyFolder,omitempty"`
}

// storedRecord is a line in a file of records.
type storedRecord struct {
	Record
	Files []File `json:"files,omitempty"`
	// Saved is when the line was written, in Unix nanoseconds.
	Saved int64 `json:"saved"`
	// Late means that another run's files were in the task's folder first. Files then lists those.
	Late bool `json:"late,omitempty"`
	// Resumed means that an earlier application made the run.
	Resumed bool `json:"resumed,omitempty"`
}

// size returns the bytes in all of the run's files.
func (r storedRecord) size() (total int64) {
	for _, file := range r.Files {
		total += file.Size
	}
	return total
}

// maxTask is above the number of any task. It keeps a damaged record from taking all memory.
const maxTask = 1 << 24

// check refuses a record that would have its reader write outside the task's folder.
func (r storedRecord) check() error {
	if r.Task < 0 || r.Task > maxTask {
		return fmt.Errorf("%d is not the number of a task", r.Task)
	}
	for _, file := range r.Files {
		if !fs.ValidPath(file.Name) || !filepath.IsLocal(file.Name) || file.Size < 0 {
			return fmt.Errorf("task %d cannot have a file %q of %d bytes", r.Task, file.Name, file.Size)
		}
	}
	return nil
}

// contents is called for each file of a run in turn, by its index, and writes that file's bytes.
type contents func(index int, to io.Writer) error

// stored returns the run's record, and the contents of the files that this lists.
func (r Run) stored() (storedRecord, contents) {
	record := storedRecord{Record: r.Record}
	if !r.Succeeded() {
		return record, nil
	}
	if r.Files != nil {
		record.Files = append(record.Files, r.Files.files...)
	}
	for _, output := range []struct {
		name string
		text *io.SectionReader
	}{{stdoutName, r.Stdout}, {stderrName, r.Stderr}} {
		if output.text != nil && output.text.Size() > 0 {
			record.Files = append(record.Files, File{Name: output.name, Size: output.text.Size()})
		}
	}
	return record, func(index int, to io.Writer) error {
		switch file := record.Files[index]; file.Name {
		case stdoutName:
			return copyFile(to, io.NewSectionReader(r.Stdout, 0, file.Size), file)
		case stderrName:
			return copyFile(to, io.NewSectionReader(r.Stderr, 0, file.Size), file)
		}
		return r.Files.copyTo(to, index)
	}
}

// copyFile copies exactly as many bytes as the file is recorded to have.
func copyFile(to io.Writer, from io.Reader, file File) error {
	if file.Size == 0 {
		return nil
	}
	copied, err := io.Copy(to, io.LimitReader(from, file.Size))
	if err == nil && copied < file.Size {
		return notWhole{fmt.Sprintf("%s has only %d of its %d bytes", file.Name, copied, file.Size)}
	}
	return err
}

// notWhole says how a task's files differ from its record.
type notWhole struct{ how string }

func (e notWhole) Error() string { return e.how }
