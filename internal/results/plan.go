package results

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// none stands for no task.
const none = -1

// A plan says which of a service's earlier results a resume keeps.
type plan struct {
	// earlier is nil if the service had no results.
	earlier *index
	// source has, for each task, the earlier one whose result it gets, or none.
	source []int32
	// changes means that a later stage would not find what it found before.
	changes bool
	// staleAfter names the stage that makes this one run again although it has successes.
	staleAfter string
	incomplete int
}

func (p *plan) kept() (count int) {
	for _, source := range p.source {
		if source != none {
			count++
		}
	}
	return count
}

func (p *plan) keepNothing() {
	for task := range p.source {
		p.source[task] = none
	}
	p.changes = true
}

// A key is a task, with a hash of what it is matched by.
type key struct {
	hash [16]byte
	task int32
}

// keyOf hashes a task's input or, if it has none, its number. No input holds a zero byte.
func keyOf(task int, input []byte) key {
	if input == nil {
		input = binary.BigEndian.AppendUint32([]byte{0}, uint32(task))
	}
	sum := sha256.Sum256(input)
	return key{[16]byte(sum[:]), int32(task)}
}

// makePlans returns a plan for each service that the job or the earlier results have.
func makePlans(ctx context.Context, earlier *Reader, job Job) (map[string]*plan, error) {
	names, err := earlier.Services(ctx)
	if err != nil {
		return nil, err
	}
	plans := map[string]*plan{}
	for _, name := range slices.AppendSeq(names, maps.Keys(job.Services)) {
		if plans[name] == nil {
			if plans[name], err = makePlan(ctx, earlier, job, name); err != nil {
				return nil, err
			}
		}
	}
	// Each round takes staleness at least one stage further.
	for spreading := true; spreading; {
		spreading = false
		for _, name := range slices.Sorted(maps.Keys(job.Services)) {
			after, p := job.Services[name].After, plans[name]
			changed := slices.IndexFunc(after, func(stage string) bool { return plans[stage] != nil && plans[stage].changes })
			if changed >= 0 && (!p.changes || p.kept() > 0) {
				if spreading = true; p.kept() > 0 {
					p.staleAfter = after[changed]
				}
				p.keepNothing()
			}
		}
	}
	return plans, nil
}

func makePlan(ctx context.Context, earlier *Reader, job Job, name string) (*plan, error) {
	x, err := earlier.index(ctx, name)
	if err != nil {
		return nil, err
	}
	before, now := earlier.claim.Services[name], job.Services[name]
	p := &plan{earlier: x}
	var succeeded []key
	generations := map[int]bool{}
	err = x.each(ctx, earlier.check, func(task Task) error {
		switch task.State {
		case Succeeded:
			succeeded, generations[task.Generation] = append(succeeded, keyOf(task.Task, task.Input)), true
		case Incomplete:
			p.incomplete++
		case Failed, Unfinished:
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	wanted, err := keysOfInputs(now.Tasks, job.Inputs[name])
	if err != nil {
		return nil, fmt.Errorf("reading the inputs of %s: %w", name, err)
	}
	p.changes = !slices.Equal(succeeded, wanted)
	// A gang's members work together, so its results are good only as a whole.
	brokenGang := now.Gang && (p.changes || len(generations) > 1 || before.Tasks != now.Tasks)
	if p.source = matchTasks(succeeded, wanted); brokenGang || before.Open || now.Open {
		p.keepNothing()
	}
	return p, nil
}

func keysOfInputs(tasks int, inputs *io.SectionReader) ([]key, error) {
	keys := make([]key, tasks)
	var lines *bufio.Reader
	if inputs != nil {
		lines = bufio.NewReaderSize(io.NewSectionReader(inputs, 0, inputs.Size()), bufferSize)
	}
	for task := range keys {
		if lines == nil {
			keys[task] = keyOf(task, nil)
			continue
		}
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		keys[task] = keyOf(task, line[:len(line)-1])
	}
	return keys, nil
}

// matchTasks gives each wanted task a success with the same hash, if one is left. Wanted must be in order,
// and have every task. It overwrites both lists.
func matchTasks(succeeded, wanted []key) (source []int32) {
	source = slices.Repeat([]int32{none}, len(wanted))
	// Among repeated inputs, one that is in its place stays there.
	succeeded = slices.DeleteFunc(succeeded, func(k key) bool {
		inPlace := int(k.task) < len(wanted) && wanted[k.task] == k
		if inPlace {
			source[k.task] = k.task
		}
		return inPlace
	})
	wanted = slices.DeleteFunc(wanted, func(k key) bool { return source[k.task] != none })
	byHash := func(a, b key) int { return cmp.Or(bytes.Compare(a.hash[:], b.hash[:]), cmp.Compare(a.task, b.task)) }
	slices.SortFunc(succeeded, byHash)
	slices.SortFunc(wanted, byHash)
	for len(succeeded) > 0 && len(wanted) > 0 {
		order := bytes.Compare(succeeded[0].hash[:], wanted[0].hash[:])
		if order == 0 {
			source[wanted[0].task] = succeeded[0].task
		}
		if order <= 0 {
			succeeded = succeeded[1:]
		}
		if order >= 0 {
			wanted = wanted[1:]
		}
	}
	return source
}

// writeKept writes the records of the results that are kept, under their new numbers.
func (p *plan) writeKept(file io.Writer) error {
	records := newRecordWriter(file, false)
	for number, source := range p.source {
		if source == none {
			continue
		}
		task, err := p.earlier.task(int(source))
		if err != nil {
			return err
		}
		task.stored.Task, task.stored.Resumed = number, true
		if err := records.add(task.stored, nil); err != nil {
			return err
		}
	}
	return records.Flush()
}

// describe says what the resume does with a service.
func (p *plan) describe(name string, service Service) string {
	if p.staleAfter != "" {
		return fmt.Sprintf("Resuming: all of %s runs again, since it comes after %s, whose results change.", name, p.staleAfter)
	}
	unit := "tasks"
	if service.Instances {
		unit = "instances"
	}
	sentence := fmt.Sprintf("Resuming: %d of %d %s of %s have succeeded", p.kept(), len(p.source), unit, name)
	if p.incomplete > 0 {
		sentence += fmt.Sprintf(", not counting %d with missing files", p.incomplete)
	}
	return sentence + "."
}
