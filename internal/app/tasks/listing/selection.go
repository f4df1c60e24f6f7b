package listing

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Selection says which tasks are wanted. The zero value selects all.
type Selection struct {
	Service string
	Ranges  []Range
	// Failed selects those that failed or were interrupted and, once the application has ended, all
	// others that did not succeed.
	Failed bool
	// EveryRun has the List keep all the runs of the selected tasks in memory, so it is for a few tasks.
	EveryRun bool
}

// A Range is the tasks from First to Last, both included.
type Range struct{ First, Last int }

func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

func (s Selection) hasService(name string) bool { return s.Service == "" || s.Service == name }

func (s Selection) hasNumber(task int) bool {
	return len(s.Ranges) == 0 || slices.ContainsFunc(s.Ranges, func(r Range) bool { return r.First <= task && task <= r.Last })
}

func (s Selection) hasState(state State) bool {
	return !s.Failed || state != Succeeded && state != Resumed && state != Running && state != Waiting
}

// maxNamed is how many numbers or ranges one message names.
const maxNamed = 20

// Names gathers tasks, in order, for a message such as "crunch 7, 40-41 and 3 more".
type Names struct {
	named   []serviceRange
	unnamed int
}

type serviceRange struct {
	service string
	Range
}

// Add takes the next task.
func (n *Names) Add(t *Task) {
	switch last := len(n.named) - 1; {
	case last >= 0 && n.named[last].service == t.Service && n.named[last].Last == t.Task-1:
		n.named[last].Last++
	case len(n.named) < maxNamed:
		n.named = append(n.named, serviceRange{t.Service, Range{t.Task, t.Task}})
	default:
		n.unnamed++
	}
}

// Err returns an error that says what is wrong with the tasks, or nil if none was added.
func (n *Names) Err(problem string) error {
	if len(n.named) == 0 {
		return nil
	}
	parts := make([]string, len(n.named))
	for i, r := range n.named {
		if parts[i] = r.String(); i == 0 || n.named[i-1].service != r.service {
			parts[i] = r.service + " " + parts[i]
		}
	}
	if n.unnamed > 0 {
		parts[len(parts)-1] += fmt.Sprintf(" and %d more", n.unnamed)
	}
	return fmt.Errorf("%s: %s", problem, strings.Join(parts, ", "))
}
