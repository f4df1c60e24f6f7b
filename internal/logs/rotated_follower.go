package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// hurryFactor is how many times faster than usual a container may be polled while its files fill fast.
const hurryFactor = 10

// A rotatedPosition is what a fileFollower knows of a rotated log, beside its offset.
type rotatedPosition struct {
	// What is in no file before past had gone when the stream began, and so is no fault of the reader's.
	past int64
	// begun means that some of the log has been read.
	begun bool
	// away counts the bytes of past gaps that have yet to be told of, and awayEnd is where the last ends.
	away, awayEnd int64

	// newest is the start of the latest file, which was first seen at rotatedAt.
	newest    int64
	rotatedAt time.Time
	// fillTime is how long a file lately took to fill, or zero if none has.
	fillTime time.Duration
}

// rotatedLog returns the log of that name as the poll found it, or nil if it is not rotated.
func (s *stream) rotatedLog(f *follower, name string) *rotatedLog {
	log := s.app.openRotated(s.report, *f.container, f.onNode, name, f.last && (f.container.Ended || s.report.State.Ended()))
	if known := f.byName[name]; !log.rotated && known != nil && known.rotated != nil {
		log.rotated = true
		log.arrange()
	}
	if !log.rotated {
		return nil
	}
	return log
}

// deliverRotated is deliverFile for a rotated log.
func (s *stream) deliverRotated(ctx context.Context, f *follower, log *rotatedLog) (advanced bool, err error) {
	endErr := log.findEnd(ctx)
	known, err := s.followFile(f, log.name, func() (int64, error) { return log.tailOffset(ctx, s.options.TailLines) })
	if err != nil {
		return false, err
	}
	if known.rotated == nil {
		known.rotated = &rotatedPosition{begun: known.offset > 0 && !f.skipOld}
		if f.old && !known.rotated.begun {
			known.rotated.past = log.oldestOnNode()
		}
	}
	known.rotated.notePace(log)
	before, until := known.offset, log.size
	known.lines.complete = f.last
	for restarts := 0; err == nil && known.offset < until; {
		start := known.offset
		err = s.copyPatiently(ctx, f.container, known, func() (int64, error) { return log.copy(ctx, &known.lines, known.offset, until) })
		known.rotated.begun = known.rotated.begun || known.offset > start
		if gap, is := errors.AsType[*Gap](err); is {
			err = s.passGap(f, known, gap)
			// All that was listed may have gone in the meantime, and a reader still wants the latest output.
			if !known.rotated.begun && restarts < maxMisses {
				until, restarts = log.size, restarts+1
			}
		}
	}
	s.tellOfRotation(f, known)
	if err == nil && log.ended && known.offset > log.size {
		err = log.cutShort(known.offset)
	}
	return known.offset > before, s.endDelivery(f, known, cmp.Or(err, endErr))
}

// passGap moves past what has been deleted, and sees that it is named.
func (s *stream) passGap(f *follower, file *fileFollower, gap *Gap) error {
	// What follows is no part of a line that was begun before the gap.
	if err := file.lines.flush(); err != nil {
		return writeError{err}
	}
	file.offset = gap.To
	switch at := file.rotated; {
	case gap.unreadable != nil:
		s.options.Missing(fmt.Errorf("%s of %s is missing from offset %d to %d: %w", file.name, f.container, gap.From, gap.To, gap.unreadable))
	case s.options.Rotated != nil && f.old && (!at.begun || gap.To <= at.past):
		at.away, at.awayEnd = at.away+gap.To-gap.From, gap.To
	default:
		s.options.Missing(fmt.Errorf("%s of %s is incomplete: %w", file.name, f.container, gap))
	}
	return nil
}

func (s *stream) tellOfRotation(f *follower, file *fileFollower) {
	switch at := file.rotated; at.away {
	case 0:
	case at.awayEnd:
		s.options.Rotated(fmt.Sprintf("The first %d bytes of %s of %s have been rotated away.", at.away, file.name, f.container))
	default:
		s.options.Rotated(fmt.Sprintf("%d of the first %d bytes of %s of %s have been rotated away.", at.away, at.awayEnd, file.name, f.container))
	}
	file.rotated.away = 0
}

// deliverUploaded writes what a node had uploaded of a container's rotated logs, once the node itself has
// been given up on. It fails only if the stream must end.
func (s *stream) deliverUploaded(ctx context.Context, f *follower) error {
	if !f.container.listed || neverRan(f.container, f.err) || !s.app.aggregated.enabled(s.report) || !s.app.aggregated.started(ctx, s.report) {
		return nil
	}
	for _, name := range []string{Stdout, Stderr} {
		log := s.app.openRotated(s.report, *f.container, nodeListing{}, name, false)
		log.nodeLost = true
		if (s.options.Files != nil && !slices.Contains(s.options.Files, name)) || log.lookInUploads(ctx) != nil {
			continue
		}
		if log.arrange(); log.rotated {
			// The container is about to be named as missing, which covers any other failure.
			_, err := s.deliverRotated(ctx, f, log)
			if unwritable, ok := errors.AsType[writeError](err); ok {
				return unwritable.error
			}
		}
	}
	return ctx.Err()
}

// notePace learns from a listing how fast the files fill.
func (p *rotatedPosition) notePace(log *rotatedLog) {
	pieces := slices.DeleteFunc(piecesOnNode(log.onNode, log.name), func(file piece) bool { return file.start <= p.newest })
	if len(pieces) > 0 && !p.rotatedAt.IsZero() {
		p.fillTime = time.Since(p.rotatedAt) / time.Duration(len(pieces))
	}
	if len(pieces) > 0 {
		p.newest = pieces[len(pieces)-1].start
	}
	if len(pieces) > 0 || p.rotatedAt.IsZero() {
		p.rotatedAt = time.Now()
	}
}

// longestPause is how long a container may be left alone. A file stays for at least as long as the next
// takes to fill, so a poll in every half of that time finds it.
func (s *stream) longestPause(f *follower) time.Duration {
	longest := time.Duration(math.MaxInt64)
	for _, name := range []string{Stdout, Stderr} {
		if file := f.byName[name]; file != nil && file.rotated != nil && file.rotated.fillTime > 0 && !errors.Is(f.err, records.ErrUnavailable) {
			longest = min(longest, max(file.rotated.fillTime, time.Since(file.rotated.rotatedAt))/2)
		}
	}
	// Containers that all fill their files fast share the extra polls.
	return max(longest, max(s.pace.shortest, min(time.Duration(len(s.active))*s.pace.perContainer, s.pace.longest))/hurryFactor)
}
