package proctree

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var kernelListsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%[1]d/children", os.Getpid()))
	return err == nil
})

// childLists reads a process's children, which Linux lists in a file for each thread. It keeps those
// files open, since a worker reads them after each of a thousand tasks a second.
type childLists struct {
	pid      int
	byThread map[string]*os.File
}

// Descendants lists the processes below pid, parents before their children. Its cost does not grow with
// the number of other processes on the machine, as that of Read does. It fails where there is no /proc.
func Descendants(pid int) ([]Process, error) {
	if !kernelListsChildren() {
		tree, err := Read()
		return tree.Descendants(pid), err
	}
	return withDescendants(childrenOf(pid)), nil
}

func childrenOf(pid int) []int {
	lists := childLists{pid: pid}
	defer lists.closeAllBut(nil)
	return lists.read()
}

func (l *childLists) read() (children []int) {
	if !kernelListsChildren() {
		tree, _ := Read() // Without a process table, no child can be found.
		for _, child := range tree.children[l.pid] {
			children = append(children, child.PID)
		}
		return children
	}
	dir := "/proc/" + strconv.Itoa(l.pid) + "/task/"
	threads, _ := os.ReadDir(dir) // A process that has ended has no children.
	if l.closeAllBut(threads); l.byThread == nil {
		l.byThread = map[string]*os.File{}
	}
	for _, thread := range threads {
		name := thread.Name()
		if l.byThread[name] == nil {
			l.byThread[name], _ = os.Open(dir + name + "/children") // Nor has a thread.
		}
		list, _ := io.ReadAll(io.NewSectionReader(l.byThread[name], 0, math.MaxInt64))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

func (l *childLists) closeAllBut(threads []os.DirEntry) {
	for name, file := range l.byThread {
		if !slices.ContainsFunc(threads, func(thread os.DirEntry) bool { return thread.Name() == name }) {
			file.Close()
			delete(l.byThread, name)
		}
	}
}
