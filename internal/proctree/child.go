package proctree

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const (
	anyChild     = -1
	exitBySignal = 128
)

// An Exit is how a process ended.
type Exit struct {
	// Code is as in a shell, which gives 128 and the number of a signal.
	Code int
	// Signal is the one that ended the process, or 0.
	Signal syscall.Signal
}

// ExitOf reads the status of a process that has ended.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: exitBySignal + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// A Child is a process from Reaper.Start.
type Child struct {
	// Ended is closed once the process has been collected. Exit and EndedAt are set by then.
	Ended   chan struct{}
	Exit    Exit
	EndedAt time.Time

	pid    int
	reaper *Reaper
}

// Watch collects each child as soon as it ends, for as long as this process lives, and costs nothing in
// between. It is for a process that has several children at once. That must start them all with Start,
// since any other wait for a child would find it gone.
func (r *Reaper) Watch() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, sigChild)
	go func() {
		for range ended {
			r.collectAll()
		}
	}()
}

// Start is os.StartProcess, for a Reaper that watches.
func (r *Reaper) Start(program string, argv []string, attributes *os.ProcAttr) (*Child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	process, err := os.StartProcess(program, argv, attributes)
	if err != nil {
		return nil, err
	}
	child := &Child{Ended: make(chan struct{}), pid: process.Pid, reaper: r}
	r.started[child.pid] = child
	_ = process.Release() // It fails only on Windows.
	return child, nil
}

func (r *Reaper) collectAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.collect(anyChild) {
	}
}

// collect reports whether pid was a child that had ended. The caller holds mu.
func (r *Reaper) collect(pid int) bool {
	ended, status := takeExit(pid)
	if child := r.started[ended]; child != nil {
		child.Exit, child.EndedAt = ExitOf(status), time.Now()
		close(child.Ended)
		delete(r.started, ended)
	}
	r.spared = slices.DeleteFunc(r.spared, func(spared int) bool { return spared == ended }) // Its id may be used again.
	return ended > 0
}

// HasEnded asks the system, and so knows of an end that Watch has yet to hear of.
func (c *Child) HasEnded() bool {
	c.reaper.mu.Lock()
	defer c.reaper.mu.Unlock()
	if c.uncollected() {
		return c.reaper.collect(c.pid)
	}
	return true
}

// uncollected reports whether the child's id is still its own. The caller holds mu.
func (c *Child) uncollected() bool { return c.reaper.started[c.pid] == c }

// Signal signals the process alone, unless it has ended.
func (c *Child) Signal(sig syscall.Signal) {
	c.reaper.mu.Lock()
	defer c.reaper.mu.Unlock()
	if c.uncollected() {
		kill(c.pid, sig)
	}
}

// KillTree kills the process and those below it, and does not wait for them. Those that it has left as
// orphans are known by an entry that only their environments have.
func (c *Child) KillTree(entry string) {
	r := c.reaper
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, process := range freeze(func() []Process {
		return withDescendants(slices.DeleteFunc(r.children(), func(pid int) bool {
			return r.started[pid] != c && !hasVariable(pid, entry)
		}))
	}) {
		kill(process.PID, syscall.SIGKILL)
	}
	if c.uncollected() { // Without a process table, it was not listed.
		kill(c.pid, syscall.SIGKILL)
	}
}
