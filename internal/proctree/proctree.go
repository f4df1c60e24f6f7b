// Package proctree looks after the tree of processes that a command starts, for a container's
// supervisor, a service's agent and a task's worker. It finds them in Linux's process table, collects
// their output, stops them, and ends those that the command leaves running.
package proctree

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// A Process is one row of the process table.
type Process struct {
	PID      int
	Parent   int
	Name     string
	Group    int // the process group
	Session  int
	Resident int64 // bytes, counting shared pages in full
	Zombie   bool
	// Busy means that it is computing or using a disk, and not waiting for an event.
	Busy bool
	// Computed is the processor time that it has used.
	Computed time.Duration
}

// A Tree is a snapshot of the process table.
type Tree struct {
	children map[int][]Process
}

// Read takes a snapshot. It fails where there is no /proc.
func Read() (Tree, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return Tree{}, fmt.Errorf("read the process table: %w", err)
	}
	tree := Tree{children: make(map[int][]Process)}
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil {
			continue // it ended after the listing
		}
		tree.children[stat.PPID] = append(tree.children[stat.PPID], processOf(stat))
	}
	return tree, nil
}

func processOf(stat procfs.ProcStat) Process {
	return Process{
		PID:      stat.PID,
		Parent:   stat.PPID,
		Name:     stat.Comm,
		Group:    stat.PGRP,
		Session:  stat.Session,
		Resident: int64(stat.ResidentMemory()),
		Zombie:   stat.State == "Z" && stat.NumThreads <= 1, // Its first thread may end before the others.
		Busy:     stat.State == "R" || stat.State == "D",
		Computed: time.Duration(stat.CPUTime() * float64(time.Second)),
	}
}

// Descendants returns the processes below pid, parents before their children.
func (t Tree) Descendants(pid int) []Process {
	var found []Process
	// The snapshot is not atomic, so a reused id could close a cycle.
	seen := map[int]bool{pid: true}
	addChildren := func(parent int) {
		for _, child := range t.children[parent] {
			if !seen[child.PID] {
				seen[child.PID] = true
				found = append(found, child)
			}
		}
	}
	addChildren(pid)
	for i := 0; i < len(found); i++ {
		addChildren(found[i].PID)
	}
	return found
}

// Select returns the processes that match, and those below them.
func (t Tree) Select(matches func(Process) bool) []Process {
	var found []Process
	for _, siblings := range t.children {
		for _, process := range siblings {
			if matches(process) {
				found = append(append(found, process), t.Descendants(process.PID)...)
			}
		}
	}
	return found
}
