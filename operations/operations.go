// Package operations holds a master's decisions as values, so that the code that makes them can be
// tested without a cluster. That code returns operations, such as "request three containers", and a
// Handler carries them out. An *am.Master is the real handler, and a Recorder stands in for it in
// tests.
package operations

import (
	"fmt"
	"math"

	"github.com/bobbin/bobbin/records"
)

// All, as a Cancel's Count, withdraws every match.
const All = math.MaxInt

// MaxCount is the most containers that one Request may ask for.
const MaxCount = 10_000_000

// Operation is a Request, Cancel, Launch, Stop, Release or Blacklist. More kinds may be
// added, so handlers should refuse one that they do not know.
type Operation interface {
	fmt.Stringer
	validate() error
}

// Request asks for Count containers, from 1 to MaxCount. Grants reach the Allocated
// callback, and refusals the Rejected one.
type Request struct {
	Request records.Request
	Count   int
}

// Cancel withdraws up to Count pending requests: by Priorities in the order
// given, and newest first within each.
type Cancel struct {
	// Priorities left empty selects them all, least urgent first.
	Priorities []records.Priority
	// Tag, if set, selects only the requests that carry it.
	Tag   string
	Count int
}

// Launch runs a command in a container that the master holds. The outcome reaches the Started or
// the Completed callback.
type Launch struct {
	Container records.ContainerID
	Launch    records.Launch
}

// Stop has a container's node end it. Stopping one that has ended does nothing.
type Stop struct {
	Container records.ContainerID
}

// Release gives a container back. Releasing one that has ended does nothing.
type Release struct {
	Container records.ContainerID
}

// Blacklist changes which hosts or racks the application refuses grants on.
// A name in both lists ends up removed.
type Blacklist struct {
	Add    []string
	Remove []string
}

func (o Request) String() string {
	return fmt.Sprintf("request %d of (%s) at priority %d", o.Count, o.Request.Resource, o.Request.Priority)
}

func (o Cancel) String() string {
	text := fmt.Sprintf("cancel %d", o.Count)
	if o.Count == All {
		text = "cancel all"
	}
	if o.Tag != "" {
		text += fmt.Sprintf(" tagged %q", o.Tag)
	}
	separator := " at priority"
	for _, priority := range o.Priorities {
		text += fmt.Sprintf("%s %d", separator, priority)
		separator = ","
	}
	return text
}

func (o Launch) String() string { return fmt.Sprintf("launch %q in %s", o.Launch.Name, o.Container) }

func (o Stop) String() string { return "stop " + o.Container.String() }

func (o Release) String() string { return "release " + o.Container.String() }

func (o Blacklist) String() string {
	return fmt.Sprintf("blacklist add %q, remove %q", o.Add, o.Remove)
}

// Validate reports a Count that is out of range. Apply calls it, and so does a master's Handle.
func Validate(operation Operation) error {
	if operation == nil {
		return fmt.Errorf("%w: the operation is nil", records.ErrInvalid)
	}
	return operation.validate()
}

func (o Request) validate() error {
	if o.Count > MaxCount {
		return fmt.Errorf("%w: Count may be at most %d", records.ErrTooLarge, MaxCount)
	}
	return checkCount(o.Count)
}

func (Launch) validate() error    { return nil }
func (Stop) validate() error      { return nil }
func (o Cancel) validate() error  { return checkCount(o.Count) }
func (Release) validate() error   { return nil }
func (Blacklist) validate() error { return nil }

// checkCount catches a forgotten Count, which would otherwise do nothing in silence.
func checkCount(count int) error {
	if count < 1 {
		return fmt.Errorf("%w: Count must be at least 1", records.ErrInvalid)
	}
	return nil
}
