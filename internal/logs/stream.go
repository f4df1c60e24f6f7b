package logs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/logs/spool"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// Options says what Stream delivers, and to whom.
type Options struct {
	// Follow goes on until the application has ended and all is delivered.
	Follow bool
	// Select picks containers. Nil picks all, masters included.
	Select func(Container) bool
	// Files names the log files to read. Nil means all but Bobbin's own lists. Stdout brings with it
	// a file that has taken its place.
	Files []string
	// TailLines, if positive, skips all but that many lines of what each file
	// holds when Stream begins.
	TailLines int
	// TaskIndex adds a task worker's index to its files. What is new in the index is delivered first,
	// so a worker's header comes before any of its output.
	TaskIndex bool
	// Write gets the content. Its error ends the stream.
	Write func(Chunk) error
	// Done, if set, is called after a container's last chunk. Whole is false if some of its logs could
	// not be read. Its error ends the stream.
	Done func(container Container, whole bool) error
	// Missing is told of each container whose logs cannot be had in full, and of
	// anything that may hide containers. It must be set.
	Missing func(error)
	// Rotated, if set, is told what had already been rotated away when Stream began. Otherwise that is
	// missing, as is whatever goes later before it has been read.
	Rotated func(note string)
	// Superseded, if set, reports whether all that a container can have written has been had from
	// others. Its logs are then neither waited for nor missing.
	Superseded func(context.Context, Container) bool
	// Waiting, if set, is told once of each thing that is waited for. Unlike the other functions,
	// it may be called at any time.
	Waiting func(Wait)
}

// A Chunk is the next part of a file. It ends with a newline, unless More is set or the file ends
// without one.
type Chunk struct {
	Container Container
	File      string
	// Merged means that the file takes both the container's stdout and its stderr.
	Merged bool
	// Data is valid until Write returns.
	Data []byte
	// More means that the very next chunk goes on from this one, as within a long line, and that
	// nothing may be printed between them.
	More bool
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

func paceOf(config site.Config) pace {
	if config.Capabilities().RemoteNodes {
		return remotePace
	}
	return localPace
}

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
	// steadyInterval is what the pause grows to while every round has news. Nobody reads such a flow
	// line by line, and the polls would take a tenth of a small machine from the containers.
	steadyInterval = 125 * time.Millisecond
	// rollingInterval is the pause between rounds while nodes upload another framework's logs as they
	// go. A round may then have to list the aggregated logs.
	rollingInterval = 3 * time.Second
)

// Stream delivers the application's logs, oldest container first within each
// round. It calls Options' functions one at a time.
func (a *Application) Stream(ctx context.Context, options Options) error {
	s := &stream{app: a, options: options, pace: paceOf(a.cluster.Site), catalog: newCatalog(a), followed: make(map[records.ContainerID]*follower)}
	err := s.askRM(ctx, func() (err error) {
		s.report, err = a.Report(ctx)
		return err
	})
	if err == nil {
		err = s.run(ctx)
	}
	for _, f := range s.active {
		for _, file := range f.files {
			file.lines.held.Close()
		}
	}
	for _, lost := range s.lost {
		if options.Superseded == nil || !options.Superseded(ctx, *lost.container) {
			options.Missing(lost.err)
		}
	}
	if err != nil {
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
	report  records.ApplicationReport
	// endSeen is when the application was first seen to have ended.
	endSeen    time.Time
	roundBegan time.Time
	// lastExit is when a round last found a container that had ended.
	lastExit time.Time
	// followed holds every container ever followed, and active those not yet done.
	followed map[records.ContainerID]*follower
	active   []*follower
	// lost is reported only at the end, since a container can be superseded until then.
	lost   []lostLogs
	budget spool.Budget
	// announced holds the Wait.For of each wait so far.
	announced sync.Map
}

type lostLogs struct {
	container *Container
	err       error
}

// closing reports whether the stream will end as soon as it has read all that there is.
func (s *stream) closing() bool { return !s.options.Follow || s.report.State.Ended() }

// superseded reports whether a container whose logs have failed to come can be done without.
func (s *stream) superseded(ctx context.Context, container *Container, failure error) bool {
	return failure != nil && s.closing() && s.options.Superseded != nil && s.options.Superseded(ctx, *container)
}

func (s *stream) run(ctx context.Context) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reports := make(chan records.ApplicationReport, 1)
	if first := s.report; s.options.Follow {
		watcher.Go(func() { s.watch(ctx, first, reports, cancel) })
	}

	interval, lastLull := s.pace.shortest, time.Now()
	for first := true; ; first = false {
		news, err := s.round(ctx, first)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if !s.awaitsList() && s.closing() && len(s.active) == 0 {
			return nil
		}
		if !news {
			lastLull = time.Now()
		}
		switch interval = min(2*interval, s.pace.longest); {
		case !s.options.Follow:
			interval = silentNodePause
		case s.closing():
			interval = min(max(closingInterval, time.Since(s.endSeen)/4), silentNodePause)
		case s.app.aggregated.rolling.Load() && !s.catalog.keepsLists():
			interval = rollingInterval
		case news:
			interval = max(s.pace.shortest, min(time.Since(lastLull)/4, steadyInterval))
		}
		pause := interval
		for _, f := range s.active {
			if !s.closing() {
				pause = min(pause, s.longestPause(f))
			}
		}
		select {
		case s.report = <-reports:
			interval = s.pace.shortest / 2
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitsList reports whether a container list that could not be read is worth another try.
func (s *stream) awaitsList() (awaits bool) {
	for _, file := range s.catalog.lists {
		// A running master's node may miss a poll, which is not worth a word.
		if file.master.launch != notLaunched && (s.closing() || file.master.Ended) {
			awaits = s.worthWaiting(file.outage, file.master, file.err) || awaits
		}
	}
	return awaits
}

// watch keeps the latest report in reports until the application ends.
func (s *stream) watch(ctx context.Context, report records.ApplicationReport, reports chan records.ApplicationReport, fail func(error)) {
	for !report.State.Ended() {
		var latest records.ApplicationReport
		err := s.askRM(ctx, func() (err error) {
			latest, err = s.app.cluster.RM.AwaitChange(ctx, report)
			return err
		})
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
	s.roundBegan = time.Now()
	if s.report.State.Ended() && s.endSeen.IsZero() {
		s.endSeen = s.roundBegan
		for _, f := range s.active {
			f.due = s.roundBegan
		}
	}
	if s.closing() {
		// Nothing is given up without a fresh try. The rounds themselves set the pace now.
		s.app.forgetSilence()
	}
	if news, err = s.addFollowers(ctx, first); err != nil {
		return false, err
	}
	if err := s.dropSuperseded(ctx); err != nil {
		return false, err
	}

	due := s.due(time.Now())
	var polls errgroup.Group
	polls.SetLimit(parallelPolls)
	for _, f := range due {
		polls.Go(func() error {
			s.poll(ctx, f)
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
	return news, s.dropSuperseded(ctx)
}

// addFollowers starts to follow the wanted containers that have appeared.
func (s *stream) addFollowers(ctx context.Context, first bool) (added bool, err error) {
	// Without Follow, later rounds only try again what has failed, and take on no newer work.
	if !s.options.Follow && !first && !s.awaitsList() {
		return false, nil
	}
	var changed []*Container
	err = s.askRM(ctx, func() (err error) {
		changed, err = s.catalog.refresh(ctx, s.report, s.closing())
		return err
	})
	for _, container := range changed {
		switch f := s.followed[container.ID]; {
		case f == nil && (s.options.Select == nil || s.options.Select(*container)):
			s.followed[container.ID], added = s.newFollower(container, first || !s.options.Follow), true
			s.active = append(s.active, s.followed[container.ID])
		case f != nil && f.done && !container.Ended && !s.closing():
			f.done, f.endSeen = false, time.Time{} // The catalog had wrongly taken it to have ended.
			s.active = append(s.active, f)
		}
	}
	return added, err
}

// dropSuperseded stops the wait for logs that are no longer needed, and forgets the followers that are done.
func (s *stream) dropSuperseded(ctx context.Context) error {
	for _, f := range s.active {
		if !f.done && f.outage.ongoing() && s.superseded(ctx, f.container, f.err) {
			if err := s.finish(ctx, f); err != nil {
				return err
			}
		}
	}
	s.active = slices.DeleteFunc(s.active, func(f *follower) bool { return f.done })
	return nil
}

// due picks the containers to poll: all that will write no more, and of the
// rest those that have waited longest.
func (s *stream) due(now time.Time) []*follower {
	var finished, running []*follower
	for _, f := range s.active {
		switch f.last = s.writesNoMore(f, now); {
		case f.last && (!f.outage.ongoing() || !now.Before(f.due)):
			finished = append(finished, f)
		case !now.Before(f.due) && !s.yieldsToExits(f, now):
			running = append(running, f)
		}
	}
	if finished != nil {
		s.lastExit = now
	}
	slices.SortStableFunc(running, func(a, b *follower) int { return a.due.Compare(b.due) })
	due := append(finished, running[:min(len(running), pollsPerRound)]...)
	slices.SortFunc(due, func(a, b *follower) int { return a.container.ID.Compare(b.container.ID) })
	return due
}

// yieldsToExits reports whether a container that has yet to write can wait up to twice as long again. While
// containers keep ending, their last polls load the nodes enough, and it will probably soon have its own.
func (s *stream) yieldsToExits(f *follower, now time.Time) bool {
	return !f.hasWritten && !s.closing() && now.Sub(s.lastExit) < 2*s.pace.longest && now.Sub(f.due) < 2*s.crowded(f)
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
	if mayOutliveExit(f.container.Exit) {
		// After a master has recorded its result, the resource manager lists its container until
		// the process exits. So that container needs no further wait.
		exited := f.container.Master && s.report.State == records.ApplicationFinished
		return exited || now.Sub(f.endSeen) >= s.pace.killDelay
	}
	return true // a node reported this, after the process had ended
}

// mayOutliveExit reports whether an exit can be declared before the container's node has ended it.
func mayOutliveExit(exit records.ExitStatus) bool {
	switch exit {
	case records.ExitAborted, records.ExitPreempted, records.ExitKilledByRM, records.ExitApplicationFinished, records.ExitUnknown:
		return true
	}
	return false
}
