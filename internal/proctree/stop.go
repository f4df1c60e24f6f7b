package proctree

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// killLimit is how long Stop waits for a process that has been sent KILL. One that holds a device or
// much memory can take many seconds.
const killLimit = time.Minute

// A Stopping says how to stop commands that are running.
type Stopping struct {
	Signal syscall.Signal
	// Grace is the time between Signal and KILL.
	Grace time.Duration
	// Filters is what Reaper.Filters gave earlier, for a caller that may since have made the command exit.
	Filters []int
}

// Stop signals all of the commands' processes, and returns when the last has gone. It returns the names
// of those that it had to kill, and an error if one outlasts even that.
//
// A filter is not signalled with the rest, since what they write as they stop would be lost. It should
// end with its input. But it may be a server that only happens to read a pipe. So it gets the signal
// too, half-way between the end of its input and that of the grace.
func (r *Reaper) Stop(stopping Stopping) (killed []string, err error) {
	deadline := time.Now().Add(stopping.Grace)
	filters := r.signalAllButFilters(stopping)
	for pause := firstPause; time.Now().Before(deadline); pause = min(2*pause, longestPause) {
		left := r.remaining()
		if len(left) == 0 {
			return nil, nil
		}
		if len(filters) > 0 {
			due := filters.takeDue(left, deadline)
			signalAndContinue(stopping.Signal, left, func(pid int) bool { return due[pid] })
		}
		time.Sleep(pause)
	}
	return r.KillAll()
}

// sparedFilters has the time at which each filter is to be signalled. That is zero while it has input.
type sparedFilters map[int]time.Time

// takeDue removes and returns the filters whose time has come, with the processes below them.
func (f sparedFilters) takeDue(left []Process, deadline time.Time) map[int]bool {
	var due []int
	fed, now := withThoseBelow(left, fedByOthers(left)), time.Now()
	for pid, at := range f {
		if at.IsZero() && !fed[pid] {
			f[pid] = now.Add(deadline.Sub(now) / 2)
		} else if !at.IsZero() && now.After(at) {
			due = append(due, pid)
		}
	}
	taken := withThoseBelow(left, due)
	maps.DeleteFunc(f, func(pid int, _ time.Time) bool { return taken[pid] || slices.Contains(due, pid) })
	return taken
}

// KillAll kills what is left of the commands, and returns the names of those processes once they have gone.
func (r *Reaper) KillAll() (killed []string, err error) {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		left := r.remaining()
		if len(left) == 0 {
			return killed, nil
		}
		if time.Since(began) > killLimit {
			return killed, fmt.Errorf("process %d (%s) cannot be ended", left[0].PID, left[0].Name)
		}
		for _, process := range left {
			if kill(process.PID, syscall.SIGKILL); !process.Zombie && !slices.Contains(killed, process.Name) {
				killed = append(killed, process.Name)
			}
		}
		time.Sleep(pause)
	}
}

// Filters returns the processes whose stdin is a pipe that another of the commands' processes writes.
func (r *Reaper) Filters() []int { return fedByOthers(r.remaining()) }

func (r *Reaper) signalAllButFilters(stopping Stopping) sparedFilters {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := freeze(r.list)
	spared, filters := withThoseBelow(all, append(fedByOthers(all), stopping.Filters...)), sparedFilters{}
	for _, process := range slices.Backward(all) {
		if spared[process.PID] {
			filters[process.PID] = time.Time{}
			kill(process.PID, sigContinue)
		}
	}
	signalAndContinue(stopping.Signal, all, func(pid int) bool { return !spared[pid] })
	return filters
}

// signalAndContinue follows the signal with CONT, without which a stopped process would not act on it.
// Children continue first, so that no parent finds its child stopped.
func signalAndContinue(sig syscall.Signal, processes []Process, chosen func(pid int) bool) {
	for _, sig := range []syscall.Signal{sig, sigContinue} {
		for _, process := range slices.Backward(processes) {
			if chosen(process.PID) {
				kill(process.PID, sig)
			}
		}
	}
}

// freeze sends STOP to the listed processes until no new one appears, and returns the last list. The
// processes share their group with this one, so they have to be signalled one by one. One that was
// forked meanwhile would otherwise be missed, and could not be told from a part of the clean-up.
func freeze(list func() []Process) []Process {
	// Another user's processes cannot be stopped, and might never cease to fork.
	const mostRounds = 100
	frozen := map[int]bool{}
	for round := 1; ; round++ {
		processes, before := list(), len(frozen)
		for _, process := range processes {
			frozen[process.PID] = true
			kill(process.PID, sigStop)
		}
		if len(frozen) == before || round == mostRounds {
			return processes
		}
	}
}

// remaining lists the commands' processes. One that has only just ended is among them, since the list
// may lack the children that it left.
func (r *Reaper) remaining() []Process {
	r.collectAll()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.list()
}

// list is for a caller that holds mu.
func (r *Reaper) list() (processes []Process) {
	processes = withDescendants(r.children())
	for pid := range r.started { // The system may have no process table, or may hide a process from it.
		if !slices.ContainsFunc(processes, func(process Process) bool { return process.PID == pid }) {
			processes = append(processes, Process{PID: pid, Name: "the command"})
		}
	}
	return processes
}

// withThoseBelow returns those of the processes that are among pids, or below one that is.
func withThoseBelow(processes []Process, pids []int) map[int]bool {
	found := map[int]bool{}
	for _, process := range processes {
		if found[process.Parent] || slices.Contains(pids, process.PID) {
			found[process.PID] = true
		}
	}
	return found
}

// fedByOthers returns those of the processes whose stdin is a pipe that another of them can write.
func fedByOthers(processes []Process) (fed []int) {
	readers := map[string][]int{}
	for _, process := range processes {
		stdin := openFiles(process.PID) + "0"
		if info, err := os.Stat(stdin); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			pipe, _ := os.Readlink(stdin) // It fails only if the process has ended.
			readers[pipe] = append(readers[pipe], process.PID)
		}
	}
	for _, process := range processes {
		if len(readers) == 0 {
			break
		}
		files, _ := os.ReadDir(openFiles(process.PID)) // A process whose files are hidden feeds nothing that we know of.
		for _, file := range files {
			pipe, _ := os.Readlink(openFiles(process.PID) + file.Name())
			if readers[pipe] == nil || slices.Contains(readers[pipe], process.PID) {
				continue
			}
			// The link's own mode says how the file was opened.
			if link, err := file.Info(); err == nil && link.Mode()&0o200 != 0 {
				fed = append(fed, readers[pipe]...)
				delete(readers, pipe)
			}
		}
	}
	return fed
}

func openFiles(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/fd/" }

func hasVariable(pid int, entry string) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	env, _ := process.Environ() // It fails for another user's process, which cannot be killed either.
	return slices.Contains(env, entry)
}
