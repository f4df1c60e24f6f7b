package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// A follower is the reading position in one container's logs.
type follower struct {
	container *Container
	files     []*fileFollower
	byName    map[string]*fileFollower
	// old means that the container was there when the stream began.
	old bool
	// skipOld means that only the last lines of the existing output are wanted, and their start has
	// yet to be found.
	skipOld    bool
	due        time.Time
	interval   time.Duration
	hasWritten bool
	endSeen    time.Time
	outage     outage
	done       bool

	// These describe the poll of the current round. If last is set, the container will write no
	// more.
	last    bool
	onNode  nodeListing
	listing []records.LogFile
	err     error
}

// A fileFollower is the reading position in one file.
type fileFollower struct {
	name   string
	offset int64
	// uploaded is how many uploaded parts came before the node's file when it was last read.
	uploaded int
	wasRead  bool
	// rotated is nil unless the file is rotated, when offset counts from the start of the whole log.
	rotated *rotatedPosition
	lines   lineCutter
}

func (s *stream) newFollower(container *Container, first bool) *follower {
	f := &follower{
		container: container, byName: make(map[string]*fileFollower), interval: s.pace.shortest,
		old: first, skipOld: first && s.options.TailLines > 0,
	}
	if !first {
		s.schedule(f) // most short containers then need one poll in all
	}
	return f
}

// schedule sets the time of a container's next poll.
func (s *stream) schedule(f *follower) {
	f.due = time.Now().Add(min(max(f.interval, s.crowded(f)), s.longestPause(f)))
}

// crowded returns a container's least interval. The more containers are followed, the longer each waits.
func (s *stream) crowded(f *follower) time.Duration {
	slowest := slowestSilentPoll
	if f.hasWritten {
		slowest = s.pace.longest
	}
	return min(time.Duration(len(s.active))*s.pace.perContainer, slowest)
}

// poll asks a container's node for its files.
func (s *stream) poll(ctx context.Context, f *follower) {
	f.onNode = s.app.askNode(ctx, s.report, f.container.Container)
	// A node reads the names before the sizes, so one listing can show a worker's first output and
	// still lack the index that was created before it.
	output, _ := sizeOf(f.onNode.files, Stdout)
	index, _ := sizeOf(f.onNode.files, TaskIndexFile)
	if s.options.TaskIndex && output > 0 && index == 0 && !f.container.Ended && !f.hasRead(Stdout) {
		f.onNode = s.app.askNode(ctx, s.report, f.container.Container)
	}
}

func (f *follower) hasRead(name string) bool {
	return f.byName[name] != nil && f.byName[name].offset > 0
}

// deliver writes what the poll found to be new. It fails only if the stream must end.
func (s *stream) deliver(ctx context.Context, f *follower) (grew bool, err error) {
	var failure error
	f.listing, failure = s.app.addUploads(ctx, s.report, *f.container, f.onNode)
	for _, file := range s.wanted(f.listing) {
		advanced, err := s.deliverFile(ctx, f, file)
		if unwritable, ok := errors.AsType[writeError](err); ok || ctx.Err() != nil {
			return false, cmp.Or(unwritable.error, ctx.Err())
		}
		grew, failure = grew || advanced, cmp.Or(failure, err)
		if errors.Is(err, records.ErrUnavailable) || (err != nil && file.Name == TaskIndexFile) {
			break
		}
	}
	f.skipOld = f.skipOld && errors.Is(failure, records.ErrUnavailable)
	if f.interval = min(2*f.interval, s.pace.longest); grew {
		f.interval, f.hasWritten, f.outage = s.pace.shortest, true, outage{}
	}
	f.err = failure
	f.outage.note(failure)
	if s.schedule(f); !f.last {
		return grew, nil
	}
	if f.container.launch != notLaunched && !s.superseded(ctx, f.container, failure) && s.worthWaiting(f.outage, f.container, failure) {
		f.due = time.Now().Add(s.retryPause(f.outage))
		return grew, nil
	}
	if failure != nil && f.listing == nil {
		if err := s.deliverUploaded(ctx, f); err != nil {
			return false, err
		}
	}
	return grew, s.finish(ctx, f)
}

// wanted picks the files to deliver. They are in the order of Options.Files, or else stdout, stderr
// and the rest by name.
func (s *stream) wanted(listing []records.LogFile) []records.LogFile {
	order, sizes := s.options.Files, sizesOf(listing)
	if order == nil {
		order = []string{Stdout, Stderr}
		for name := range sizes {
			if !IsOwnFile(name) && name != Stdout && name != Stderr {
				order = append(order, name)
			}
		}
		slices.Sort(order[2:])
	}
	if merged := mergedOutput(listing); merged != "" && slices.Contains(order, Stdout) && !slices.Contains(order, merged) {
		order = append(slices.Clone(order), merged)
	}
	if s.options.TaskIndex {
		order = append([]string{TaskIndexFile}, order...)
	}
	var files []records.LogFile
	for _, name := range order {
		if size, exists := sizes[name]; exists {
			files = append(files, records.LogFile{Name: name, Size: size})
		}
	}
	return files
}

func (s *stream) deliverFile(ctx context.Context, f *follower, file records.LogFile) (advanced bool, err error) {
	if log := s.rotatedLog(f, file.Name); log != nil {
		return s.deliverRotated(ctx, f, log)
	}
	known, err := s.followFile(f, file.Name, func() (int64, error) {
		return s.app.tailOffset(ctx, s.report, f.container.Container, file, s.options.TailLines)
	})
	if err != nil {
		return false, err
	}
	s.passUploadedFile(f, known)
	if file.Size < known.offset {
		if err := known.lines.flush(); err != nil {
			return false, writeError{err}
		}
		s.options.Missing(fmt.Errorf("%s of %s was truncated: reading it again from the start", file.Name, f.container))
		known.offset = 0
	}
	before := known.offset
	if file.Size > before {
		known.lines.complete = f.last
		err = s.copyPatiently(ctx, f.container, known, func() (int64, error) {
			return s.app.copy(ctx, &known.lines, s.report, f.container.Container, file.Name, known.offset)
		})
	}
	if err == nil && known.offset < file.Size {
		err = fmt.Errorf("%s ends after %d of its %d bytes", file.Name, known.offset, file.Size)
	}
	return known.offset > before, s.endDelivery(f, known, err)
}

// endDelivery delivers what is held of a line that cannot wait, and otherwise returns the reading's error.
func (s *stream) endDelivery(f *follower, file *fileFollower, err error) error {
	if _, unwritable := errors.AsType[writeError](err); !unwritable && (file.lines.midLine || (err == nil && f.last)) {
		if err := file.lines.flush(); err != nil {
			return writeError{err}
		}
	}
	return err
}

// passUploadedFile mends the position in a file that its node has uploaded and deleted. What the file
// gained between the two may have been delivered, but is in no part, and so must not count.
func (s *stream) passUploadedFile(f *follower, file *fileFollower) {
	v, _ := s.app.viewOf(f.container.ID)
	uploaded := v.uploaded[file.name]
	if len(uploaded) > file.uploaded && file.wasRead && s.app.aggregated.rolling.Load() {
		file.offset = min(file.offset, uploaded[:file.uploaded+1].size())
	}
	file.uploaded, file.wasRead = len(uploaded), true
}

// followFile returns the reading position in a file, which it sets up if the file is new. Tail finds
// where its last lines start.
func (s *stream) followFile(f *follower, name string, tail func() (int64, error)) (known *fileFollower, err error) {
	if known = f.byName[name]; known != nil {
		return known, nil
	}
	merged := name == mergedOutput(f.listing)
	known = &fileFollower{name: name, lines: lineCutter{held: s.budget.NewQueue(), emit: func(data []byte, more bool) error {
		return s.options.Write(Chunk{Container: *f.container, File: name, Merged: merged, Data: data, More: more})
	}}}
	if f.skipOld {
		if known.offset, err = tail(); err != nil {
			return nil, err
		}
	}
	f.files, f.byName[name] = append(f.files, known), known
	return known, nil
}

// copyPatiently moves a file's offset to where read gets. If the node goes away in the middle of a line
// whose start has been delivered, every other file has to wait for it.
func (s *stream) copyPatiently(ctx context.Context, container *Container, file *fileFollower, read func() (int64, error)) error {
	return retry.Policy{
		First: silentNodePause, Longest: silentNodePause, For: nodePatience,
		While:  func(err error) bool { return file.lines.midLine && errors.Is(err, records.ErrUnavailable) },
		Notify: func(err error) { s.announce(waitForNode(container, err)) },
	}.Do(ctx, func() (err error) {
		file.offset, err = read()
		return err
	})
}

// finish ends the following of a container. It delivers any unfinished last lines, and reports the
// logs that could not be read.
func (s *stream) finish(ctx context.Context, f *follower) error {
	f.done = true
	for _, file := range f.files {
		if err := file.lines.flush(); err != nil {
			return err
		}
	}
	missing := cmp.Or(s.missing(f, f.err), s.app.doubt(f.container))
	if err := s.hiddenSubfolders(ctx, f); err != nil {
		s.options.Missing(err)
	}
	if missing != nil {
		s.lost = append(s.lost, lostLogs{f.container, missing})
	}
	if s.options.Done == nil {
		return nil
	}
	return s.options.Done(*f.container, missing == nil)
}
