// Package proctree reads the Linux process table as a tree, to find every
// process a container has started and the memory they hold.
package proctree

import (
	"fmt"

	"github.com/prometheus/procfs"
)

// A Process is one row of the process table.
type Process struct {
	PID      int
	Group    int // the process group
	Session  int
	Resident int64 // bytes, counting shared pages in full
	Zombie   bool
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
		tree.children[stat.PPID] = append(tree.children[stat.PPID], Process{
			PID:      stat.PID,
			Group:    stat.PGRP,
			Session:  stat.Session,
			Resident: int64(stat.ResidentMemory()),
			Zombie:   stat.State == "Z",
		})
	}
	return tree, nil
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

// Session returns the members of a session and the processes below them.
func (t Tree) Session(id int) []Process {
	var found []Process
	for _, siblings := range t.children {
		for _, process := range siblings {
			if process.Session == id {
				found = append(append(found, process), t.Descendants(process.PID)...)
			}
		}
	}
	return found
}
