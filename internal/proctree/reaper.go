package proctree

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// settleTime bounds two short waits. A busy process may be a filter that has just been forked and
	// has yet to take its pipe. A filter that has closed its output may be about to exit.
	settleTime = 2 * time.Second
	// filterStart is more processor time than a filter uses before it takes its pipe.
	filterStart = 50 * time.Millisecond
	// stuckTime is how long a process may outlast KILL, as one that waits on a dead disk does.
	stuckTime = 5 * time.Second
	// The pause between looks at the leftovers doubles from the first of these to the second.
	firstPause, longestPause = time.Millisecond, 50 * time.Millisecond
	collectInterval          = 200 * time.Millisecond
)

// A Reaper keeps hold of all that this process's commands start. On Linux, the kernel makes this
// process the parent of every orphan below it, so not even a daemon can get away.
type Reaper struct {
	// mu keeps a child from being collected while it is being started, or while the processes are
	// listed. Linux may leave others out of a list from which one goes.
	mu  sync.Mutex
	own childLists
	// spared are the children that this process had before, which belong to no command.
	spared []int
	// started are those from Start that have yet to be collected.
	started map[int]*Child
}

// NewReaper must come before the first command. From then on, any new child of this process counts as
// a command's.
func NewReaper() (*Reaper, error) {
	return &Reaper{own: childLists{pid: os.Getpid()}, spared: childrenOf(os.Getpid()), started: map[int]*Child{}}, adoptOrphans()
}

// Wait is command.Wait, but meanwhile lets go of the orphans that end. They would otherwise still seem
// to exist, to a script that waits for its daemon to stop.
func (r *Reaper) Wait(command *exec.Cmd) error {
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for tick := time.Tick(collectInterval); ; {
		select {
		case err := <-exited:
			return err
		case <-tick:
		}
		r.mu.Lock()
		for _, child := range r.children() {
			if child != command.Process.Pid {
				r.collect(child)
			}
		}
		r.mu.Unlock()
	}
}

func (r *Reaper) children() []int {
	return slices.DeleteFunc(r.own.read(), func(pid int) bool { return slices.Contains(r.spared, pid) })
}

// An Ending says how to treat what a command has left running.
type Ending struct {
	Output *Output
	// Input is the pipe that the command had as its stdin, if it had one.
	Input fs.FileInfo
	// Grace is how long any process may go on while the output is open.
	Grace time.Duration
	// FilterLimit is how long a filter may.
	FilterLimit time.Duration
	// KillDelay is the time between TERM and KILL.
	KillDelay time.Duration
	// GroupHadTERM means that this process's group has been sent TERM. Its members get no second one,
	// which many programs take as an order to skip their clean-up.
	GroupHadTERM bool
	// Hurried means that others wait for this ending. A busy process then gets no time to turn out to be
	// a filter, if it has already computed for longer than one takes to start.
	Hurried bool
}

// EndLeftovers returns when all that an exited command started has ended, or ctx has. It returns the
// names of the processes that it stopped, and an error if that cut the output short.
//
// A filter is a process whose stdin is a pipe, as in `exec > >(tee log)`, with those below it. It may
// hold output that the command wrote. So the other processes are stopped first, which ends the
// filters' input, and then the filters are waited for.
func (r *Reaper) EndLeftovers(ctx context.Context, ending Ending) (stopped []string, err error) {
	if !AdoptsOrphans { // Nothing can be seen of the leftovers, so they all get the same time.
		select {
		case <-ending.Output.closed:
		case <-ctx.Done():
		case <-time.After(settleTime):
		}
		return nil, nil
	}
	s := sweep{Ending: ending, began: time.Now(), known: map[int]*leftover{}, collect: r.collect}
	closed := ending.Output.closed
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		r.mu.Lock()
		again := s.visit(withDescendants(r.children()))
		r.mu.Unlock()
		if !again {
			break
		}
		select {
		case <-closed:
			closed, s.closedAt, pause = nil, time.Now(), firstPause/2
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return s.stopped, s.err
}

// withDescendants lists some processes and those below them, parents before their children. It reads
// only their part of the process table, and so costs little when there are none.
func withDescendants(pids []int) (left []Process) {
	for i := 0; i < len(pids); i++ {
		proc, err := procfs.NewProc(pids[i])
		if err != nil {
			continue
		}
		if stat, err := proc.Stat(); err == nil {
			left, pids = append(left, processOf(stat)), append(pids, childrenOf(stat.PID)...)
		}
	}
	return left
}

// A sweep is the state of one call of EndLeftovers.
type sweep struct {
	Ending
	began, closedAt time.Time
	known           map[int]*leftover
	collect         func(pid int) bool
	stopped         []string
	err             error
}

type leftover struct {
	Process
	filter bool
	termAt time.Time
}

// visit signals the processes whose time has come, and reports whether to look again.
func (s *sweep) visit(processes []Process) (again bool) {
	var left []*leftover
	for _, process := range processes {
		left = append(left, s.note(process))
	}
	for _, process := range left {
		switch sinceTERM := time.Since(process.termAt); {
		case process.Zombie:
			// Its children have become ours, perhaps since the listing.
			again = s.collect(process.PID) || again
		case process.termAt.IsZero():
			again = true
			if !s.mayGoOn(process) {
				s.stop(process)
			}
		case sinceTERM < s.KillDelay:
			again = true
		case sinceTERM < s.KillDelay+stuckTime:
			again = true
			kill(process.PID, syscall.SIGKILL)
		}
	}
	return again
}

func (s *sweep) note(process Process) *leftover {
	known, parent := s.known[process.PID], cmp.Or(s.known[process.Parent], &leftover{})
	if known == nil {
		// What a process starts after its TERM is part of its clean-up, and gets no TERM itself.
		known = &leftover{termAt: parent.termAt}
		s.known[process.PID] = known
	}
	known.Process, known.filter = process, known.filter || parent.filter || s.readsPipe(process.PID)
	return known
}

func (s *sweep) readsPipe(pid int) bool {
	stdin, err := os.Stat(openFiles(pid) + "0")
	return err == nil && stdin.Mode()&fs.ModeNamedPipe != 0 && !os.SameFile(stdin, s.Input)
}

func (s *sweep) mayGoOn(process *leftover) bool {
	open, elapsed := s.closedAt.IsZero(), time.Since(s.began)
	switch {
	case !process.filter:
		mayBeFilter := process.Busy && elapsed < settleTime && (!s.Hurried || process.Computed < filterStart)
		return open && (elapsed < s.Grace || mayBeFilter)
	case open:
		return elapsed < s.FilterLimit
	}
	return time.Since(s.closedAt) < settleTime
}

func (s *sweep) stop(process *leftover) {
	if process.filter && s.closedAt.IsZero() {
		s.err = cmp.Or(s.err, fmt.Errorf("%s, which reads a pipe, had not finished %v after the command", process.Name, s.FilterLimit))
	}
	if !slices.Contains(s.stopped, process.Name) {
		s.stopped = append(s.stopped, process.Name)
	}
	process.termAt = time.Now()
	if !s.GroupHadTERM || process.Group != ownGroup() {
		kill(process.PID, syscall.SIGTERM)
	}
}
