package logs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

const (
	maxHeldLine = 1 << 20
	// lastPollTries is how often a follower asks an unreachable node for an
	// ended container's last output, in case the node is only restarting.
	lastPollTries = 3
)

// A follower is the reading position in one container's logs.
type follower struct {
	container *Container
	files     []*fileFollower
	// skipOld means that only the last lines of the existing output are wanted, and their start has
	// yet to be found.
	skipOld    bool
	due        time.Time
	interval   time.Duration
	hasWritten bool
	endSeen    time.Time
	failures   int // of last polls
	done       bool

	// These describe the poll of the current round. If last is set, the container will write no
	// more.
	last    bool
	listing []records.LogFile
	err     error
}

// A fileFollower cuts one file into chunks of whole lines.
type fileFollower struct {
	name   string
	offset int64
	held   []byte // read, but not yet delivered: the start of a line
	emit   func([]byte) error
}

func (s *stream) newFollower(container *Container, first bool) *follower {
	f := &follower{container: container, interval: s.pace.shortest, skipOld: first && s.options.TailLines > 0}
	if !first {
		s.schedule(f) // most short containers then need one poll in all
	}
	return f
}

// schedule sets the time of a container's next poll. The more containers are followed, the longer
// each waits.
func (s *stream) schedule(f *follower) {
	slowest := slowestSilentPoll
	if f.hasWritten {
		slowest = s.pace.longest
	}
	crowded := min(time.Duration(len(s.active))*s.pace.perContainer, slowest)
	f.due = time.Now().Add(max(f.interval, crowded))
}

// deliver writes what the poll found to be new. It fails only if the stream must end.
func (s *stream) deliver(ctx context.Context, f *follower) (grew bool, err error) {
	failure := f.err
	for _, file := range s.wanted(f.listing) {
		advanced, err := s.deliverFile(ctx, f, file)
		if unwritable, ok := errors.AsType[writeError](err); ok || ctx.Err() != nil {
			return false, cmp.Or(unwritable.error, ctx.Err())
		}
		grew, failure = grew || advanced, cmp.Or(failure, err)
	}
	f.skipOld = f.skipOld && errors.Is(failure, records.ErrUnavailable)
	if f.interval = min(2*f.interval, s.pace.longest); grew {
		f.interval, f.hasWritten = s.pace.shortest, true
	}
	s.schedule(f)
	if !f.last {
		return grew, nil
	}
	if f.failures++; s.options.Follow && errors.Is(failure, records.ErrUnavailable) && f.failures < lastPollTries {
		f.due = time.Now().Add(silentNodePause)
		return grew, nil
	}
	return grew, s.finish(f, failure)
}

// wanted picks the files to deliver. They are in the order of Options.Files, or else stdout, stderr
// and the rest by name.
func (s *stream) wanted(listing []records.LogFile) []records.LogFile {
	order := s.options.Files
	if order == nil {
		order = []string{"stdout", "stderr"}
		for _, file := range listing {
			if !IsOwnFile(file.Name) && !slices.Contains(order, file.Name) {
				order = append(order, file.Name)
			}
		}
		slices.Sort(order[2:])
	}
	var files []records.LogFile
	for _, name := range order {
		if size, exists := sizeOf(listing, name); exists {
			files = append(files, records.LogFile{Name: name, Size: size})
		}
	}
	return files
}

func (s *stream) deliverFile(ctx context.Context, f *follower, file records.LogFile) (advanced bool, err error) {
	i := slices.IndexFunc(f.files, func(known *fileFollower) bool { return known.name == file.Name })
	if i < 0 {
		next := &fileFollower{name: file.Name, emit: func(data []byte) error {
			return s.options.Write(Chunk{Container: *f.container, File: file.Name, Data: data})
		}}
		if f.skipOld && file.Size > 0 {
			if next.offset, err = s.app.tailOffset(ctx, s.report, f.container.Container, file, s.options.TailLines); err != nil {
				return false, err
			}
		}
		i, f.files = len(f.files), append(f.files, next)
	}
	known := f.files[i]
	if file.Size < known.offset {
		s.options.Missing(fmt.Errorf("%s of %s was truncated: reading it again from the start", file.Name, f.container))
		known.offset = 0
	}
	before := known.offset
	if file.Size > before {
		known.offset, err = s.app.copy(ctx, known, s.report, f.container.Container, file.Name, before)
	}
	if err == nil && f.last {
		if err = known.flush(); err != nil {
			err = writeError{err}
		}
	}
	return known.offset > before, err
}

// finish ends the following of a container. It delivers any unfinished last lines, and reports the
// logs that could not be read.
func (s *stream) finish(f *follower, failure error) error {
	f.done = true
	for _, file := range f.files {
		if err := file.flush(); err != nil {
			return err
		}
	}
	// A grant that never ran has no logs to miss, nor has one that is still starting.
	unstarted := !f.container.launched || !f.container.Ended
	switch {
	case errors.Is(failure, records.ErrNotFound) && unstarted && len(f.files) == 0:
	case failure != nil:
		s.options.Missing(fmt.Errorf("logs of %s on %s are missing: %w", f.container, f.container.Node, failure))
	case len(f.files) > 0:
		for _, file := range f.files {
			if _, exists := sizeOf(f.listing, file.name); !exists {
				s.options.Missing(fmt.Errorf("%s of %s may be cut short: %s no longer has it", file.name, f.container, f.container.Node))
			}
		}
	case len(f.listing) > 0:
		var names []string
		for _, file := range f.listing {
			names = append(names, file.Name)
		}
		s.options.Missing(fmt.Errorf("%s has no %s: its log files are %s", f.container, strings.Join(s.options.Files, " or "), strings.Join(names, ", ")))
	case f.container.Exit >= 0:
		s.options.Missing(fmt.Errorf("logs of %s are missing: %s no longer has them", f.container, f.container.Node))
	}
	return nil
}

func (f *fileFollower) Write(p []byte) (int, error) {
	whole := bytes.LastIndexByte(p, '\n') + 1
	if whole > 0 {
		f.held = append(f.held, p[:whole]...)
		if err := f.flush(); err != nil {
			return 0, err
		}
	}
	if f.held = append(f.held, p[whole:]...); len(f.held) > maxHeldLine {
		return len(p), f.flush()
	}
	return len(p), nil
}

// flush delivers what is held. It drops the buffer instead of reusing it, since thousands of files
// may be followed at once.
func (f *fileFollower) flush() error {
	data := f.held
	if f.held = nil; len(data) == 0 {
		return nil
	}
	return f.emit(data)
}
