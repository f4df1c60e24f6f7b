package logs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/records"
)

// Options says what Stream delivers, and to whom.
type Options struct {
	// Follow goes on until the application has ended and all is delivered.
	Follow bool
	// Select picks containers. Nil picks all, masters included.
	Select func(Container) bool
	// Files names the log files to read. Nil means all but Bobbin's own lists.
	Files []string
	// TailLines, if positive, skips all but that many lines of what each file
	// holds when Stream begins.
	TailLines int
	// Write gets the content. Its error ends the stream.
	Write func(Chunk) error
	// Missing is told of each container whose logs cannot be had in full, and of
	// anything that may hide containers. It must be set.
	Missing func(error)
}

// A Chunk is the next part of a file. It holds whole lines, except at the end
// of a file with no final newline, or within a line of over 1 MiB.
type Chunk struct {
	Container Container
	File      string
	// Data is valid until Write returns.
	Data []byte
}

// A pace says how often a cluster's nodes may be polled. The interval starts at shortest, and
// doubles up to longest while there is no new output.
type pace struct {
	shortest, longest time.Duration
	// perContainer, times the number of containers followed, is the least interval for each of
	// them. Every poll takes CPU time from the containers on its node, so the total rate has to be
	// bounded.
	perContainer time.Duration
	// killDelay is how long a container may still write after the resource manager has declared it
	// ended. Its node has to hear of that, send TERM, and then send KILL.
	killDelay time.Duration
}

var (
	localPace  = pace{shortest: 20 * time.Millisecond, longest: 250 * time.Millisecond, killDelay: 400 * time.Millisecond}
	remotePace = pace{shortest: 250 * time.Millisecond, longest: time.Second, perContainer: 100 * time.Millisecond, killDelay: 1500 * time.Millisecond}
)

const (
	// pollsPerRound caps the running containers asked about in one round, so
	// that a large application is followed slowly and floods no node.
	pollsPerRound = 128
	parallelPolls = 8
	// slowestSilentPoll caps what pace.perContainer adds up to, for a container that has yet to write.
	slowestSilentPoll = 10 * time.Second
	// lingerLimit is how long a container is followed past the application's end.
	lingerLimit = 10 * time.Second
	// closingInterval is the pause between rounds just after the application's end. It is short
	// because a user is waiting for the command to return.
	closingInterval = 20 * time.Millisecond
)

// Stream delivers the application's logs, oldest container first within each
// round. It calls Options' functions one at a time.
func (a *Application) Stream(ctx context.Context, options Options) error {
	report, err := a.report(ctx)
	if err != nil {
		return err
	}
	s := &stream{
		app: a, options: options, pace: localPace, report: report,
		catalog: newCatalog(a), followed: make(map[records.ContainerID]bool),
	}
	if a.cluster.Site.Capabilities().RemoteNodes {
		s.pace = remotePace
	}
	if err := s.run(ctx); err != nil {
		return err
	}
	for _, gap := range s.catalog.gaps() {
		options.Missing(gap)
	}
	return nil
}

type stream struct {
	app     *Application
	options Options
	pace    pace
	catalog *catalog
	report  records.Application
	// endSeen is when the application was first seen to have ended.
	endSeen time.Time
	// followed holds every container ever followed, and active those not yet done.
	followed map[records.ContainerID]bool
	active   []*follower
}

func (s *stream) run(ctx context.Context) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reports := make(chan records.Application, 1)
	if first := s.report; s.options.Follow {
		watcher.Go(func() { s.app.watch(ctx, first, reports, cancel) })
	}

	interval := s.pace.shortest
	for first := true; ; first = false {
		news, err := s.round(ctx, first)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		ended := s.report.State.Ended()
		if !s.options.Follow || (ended && len(s.active) == 0) {
			return nil
		}
		switch interval = min(2*interval, s.pace.longest); {
		case ended:
			interval = max(closingInterval, time.Since(s.endSeen)/4)
		case news:
			interval = s.pace.shortest
		}
		select {
		case s.report = <-reports:
			interval = s.pace.shortest / 2
		case <-time.After(interval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// watch keeps the latest report in reports until the application ends.
func (a *Application) watch(ctx context.Context, report records.Application, reports chan records.Application, fail func(error)) {
	for !report.State.Ended() {
		latest, err := a.cluster.RM.AwaitChange(ctx, report)
		if err != nil {
			fail(err)
			return
		}
		if latest.State != report.State || latest.Attempt != report.Attempt {
			select {
			case <-reports:
			default:
			}
			reports <- latest
		}
		report = latest
	}
}

// round looks for new containers, then delivers what is new in those that are due.
func (s *stream) round(ctx context.Context, first bool) (news bool, err error) {
	ended := s.report.State.Ended()
	if ended && s.endSeen.IsZero() {
		s.endSeen = time.Now()
	}
	changed, err := s.catalog.refresh(ctx, s.report, ended || !s.options.Follow)
	if err != nil {
		return false, err
	}
	for _, container := range changed {
		if !s.followed[container.ID] && (s.options.Select == nil || s.options.Select(*container)) {
			s.followed[container.ID], news = true, true
			s.active = append(s.active, s.newFollower(container, first))
		}
	}

	due := s.due(time.Now())
	var polls errgroup.Group
	polls.SetLimit(parallelPolls)
	for _, f := range due {
		polls.Go(func() error {
			f.listing, f.err = s.app.list(ctx, s.report, *f.container)
			return ctx.Err()
		})
	}
	if err := polls.Wait(); err != nil {
		return false, err
	}
	for _, f := range due {
		grew, err := s.deliver(ctx, f)
		if err != nil {
			return false, err
		}
		news = news || grew
	}
	s.active = slices.DeleteFunc(s.active, func(f *follower) bool { return f.done })
	return news, nil
}

// due picks the containers to poll: all that will write no more, and of the
// rest those that have waited longest.
func (s *stream) due(now time.Time) []*follower {
	var finished, running []*follower
	for _, f := range s.active {
		switch f.last = s.writesNoMore(f, now); {
		case f.last && (f.failures == 0 || !now.Before(f.due)):
			finished = append(finished, f)
		case !now.Before(f.due):
			running = append(running, f)
		}
	}
	slices.SortStableFunc(running, func(a, b *follower) int { return a.due.Compare(b.due) })
	due := append(finished, running[:min(len(running), pollsPerRound)]...)
	slices.SortFunc(due, func(a, b *follower) int { return a.container.ID.Compare(b.container.ID) })
	return due
}

// writesNoMore reports whether a poll that starts now is the last one needed.
func (s *stream) writesNoMore(f *follower, now time.Time) bool {
	if !s.options.Follow || (!s.endSeen.IsZero() && now.Sub(s.endSeen) > lingerLimit) {
		return true
	}
	if !f.container.Ended {
		return false
	}
	if f.endSeen.IsZero() {
		f.endSeen = now
	}
	switch f.container.Exit {
	case records.ExitAborted, records.ExitPreempted, records.ExitKilledByRM, records.ExitApplicationFinished, records.ExitUnknown:
		// After a master has recorded its result, the resource manager lists its container until
		// the process exits. So that container needs no further wait.
		exited := f.container.Master && s.report.State == records.ApplicationFinished
		return exited || now.Sub(f.endSeen) >= s.pace.killDelay
	}
	return true // a node reported this, after the process had ended
}
