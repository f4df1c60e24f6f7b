package results

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// State is where a task stands in the record.
type State string

// The states.
const (
	Succeeded State = "succeeded"
	Failed    State = "failed"
	// Unfinished is a task of which no run has been recorded.
	Unfinished State = "unfinished"
	// Incomplete is a success whose files are no longer as they were saved.
	Incomplete State = "incomplete"
)

// Task is the run that counts for a task: its first success, or else its latest failure. Of one that
// is Unfinished, the Record has only Service, Task and Input.
type Task struct {
	Record
	State State
	// Resumed means that an earlier application made the run.
	Resumed bool
	// Missing says what is wrong with one that is Incomplete.
	Missing string

	stored storedRecord
	// packed means that its files are in a pack, and not in the folder.
	packed bool
}

// A rank orders the runs of a task. HDFS lets a rename replace a folder that is empty, so a success
// with no files gives way to one that has some.
type rank uint8

const (
	rankNone rank = iota
	rankFailure
	rankEmpty
	rankLate
	rankFirst
)

// A choice is the best run of a task that has been read so far.
type choice struct {
	saved int64
	// offset and length give its line in the reader's spool, and file its index in index.files.
	offset                   int64
	length, file, generation int32
	rank                     rank
}

func choiceOf(record storedRecord, packed bool) choice {
	c := choice{saved: record.Saved, generation: int32(record.Generation), rank: rankFirst}
	switch {
	case !record.Succeeded():
		c.rank = rankFailure
	case packed:
	case len(record.Files) == 0:
		c.rank = rankEmpty
	case record.Late:
		c.rank = rankLate
	}
	return c
}

func (c choice) beats(other choice) bool {
	byTime := cmp.Compare(other.saved, c.saved)
	if c.rank == rankFailure {
		byTime = -byTime
	}
	return cmp.Or(cmp.Compare(c.generation, other.generation), cmp.Compare(c.rank, other.rank), byTime) > 0
}

// An index has the run that counts for each of a service's tasks. Only a choice for each is in memory.
type index struct {
	reader  *Reader
	service string
	// folder holds the service's files of records, and isPack says which of them are packs.
	folder  tree
	files   []string
	isPack  []bool
	choices []choice
}

func (r *Reader) index(ctx context.Context, service string) (*index, error) {
	x := &index{reader: r, service: service, folder: r.records.sub(recordsFolder, service)}
	err := x.folder.eachName(ctx, func(name string) {
		if !strings.HasPrefix(name, unfinishedPrefix) && name[0] != '.' {
			x.files = append(x.files, name)
		}
	})
	if err = cmp.Or(err, x.seal(ctx)); err != nil {
		return nil, err
	}
	slices.Sort(x.files) // Of two runs that are otherwise equal, all readers then meet the same one first.
	x.isPack, x.choices = make([]bool, len(x.files)), make([]choice, min(max(r.claim.Services[service].Tasks, 0), maxTask))
	for i, name := range x.files {
		if err := scanRecords(ctx, x.folder, name, func(record storedRecord, from *recordReader) error { return x.add(i, record, from) }); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// seal is needless on a local filesystem, where a reader sees all that has been written.
func (x *index) seal(ctx context.Context) error {
	if !x.reader.seals || x.folder.local {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(16 * parallelCalls) // Each mostly waits.
	for _, name := range x.files {
		group.Go(func() error { return unless(x.folder.files.Seal(ctx, x.folder.path(name)), fs.ErrPermission) })
	}
	return group.Wait()
}

func (x *index) add(file int, record storedRecord, from *recordReader) (err error) {
	if record.Service != x.service {
		return fmt.Errorf("%s is damaged: it has a record of the service %q", x.folder.sub(x.files[file]), record.Service)
	}
	x.isPack[file] = from.Pack
	if more := record.Task + 1 - len(x.choices); more > 0 {
		x.choices = append(x.choices, make([]choice, more)...)
	}
	if c := choiceOf(record, from.Pack); c.beats(x.choices[record.Task]) {
		c.file, c.length = int32(file), int32(len(from.line))
		c.offset, err = x.reader.keep(from.line)
		x.choices[record.Task] = c
	}
	return err
}

// task returns the run that counts. It has the input only if a run was recorded.
func (x *index) task(number int) (Task, error) {
	c := x.choices[number]
	if c.rank == rankNone {
		return Task{Record: Record{Service: x.service, Task: number}, State: Unfinished}, nil
	}
	task, line := Task{State: Failed, packed: x.isPack[c.file]}, make([]byte, c.length)
	if _, err := x.reader.spool.ReadAt(line, c.offset); err != nil {
		return task, err
	}
	err := json.Unmarshal(line, &task.stored)
	if task.Record, task.Resumed = task.stored.Record, task.stored.Resumed; task.Succeeded() {
		task.State = Succeeded
	}
	return task, err
}

// each calls work for each success, several at once, and then use for each task in order. A task
// for which work returns a notWhole is Incomplete.
func (x *index) each(ctx context.Context, work func(context.Context, Task) error, use func(Task) error) error {
	const batchSize = 16 * parallelCalls
	inputs, err := x.openInputs(ctx)
	if err != nil {
		return err
	}
	defer inputs.Close()
	lines := bufio.NewReaderSize(inputs, bufferSize)
	for first := 0; first < len(x.choices); first += batchSize {
		batch := make([]Task, min(batchSize, len(x.choices)-first))
		for i := range batch {
			if batch[i], err = x.task(first + i); err != nil {
				return err
			}
			if line, err := lines.ReadBytes('\n'); err == nil {
				batch[i].Input = line[:len(line)-1]
			} else if !errors.Is(err, io.EOF) {
				return err
			}
		}
		if err := cmp.Or(context.Cause(ctx), workOn(ctx, batch, work)); err != nil {
			return err
		}
		for _, task := range batch {
			if err := use(task); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *index) openInputs(ctx context.Context) (io.ReadCloser, error) {
	if !x.reader.claim.Services[x.service].HasInputs {
		return io.NopCloser(bytes.NewReader(nil)), nil
	}
	records := x.reader.records
	return records.files.Open(ctx, records.path(path.Join(inputsFolder, x.service)))
}

func workOn(ctx context.Context, batch []Task, work func(context.Context, Task) error) error {
	var group errgroup.Group
	for share := range slices.Chunk(batch, (len(batch)+parallelCalls-1)/parallelCalls) {
		group.Go(func() error {
			for i, task := range share {
				if task.State != Succeeded {
					continue
				}
				err := work(ctx, task)
				if missing, is := errors.AsType[notWhole](err); is {
					share[i].State, share[i].Missing = Incomplete, missing.how
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
