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

// Operation is a Request, Cancel, Release or Blacklist. More kinds may be
// added, so handlers should refuse one that they do not know.
type Operation interface {
	fmt.Stringer
	validate() error
}

// Request asks for Count containers, at least one. Grants reach the Allocated
// callback, and refusals the Rejected one.
type Request struct {
	Request records.Request
	Count   int
}

// Cancel withdraws up to Count pending requests: by Priorities in the order
// given, and newest first within each.
type Cancel struct {
	// Priorities left empty selects them all.
	Priorities []records.Priority
	// Tag, if set, selects only the requests that carry it.
	Tag   string
	Count int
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

func (o Release) String() string { return "release " + o.Container.String() }

func (o Blacklist) String() string {
	return fmt.Sprintf("blacklist add %q, remove %q", o.Add, o.Remove)
}

func (o Request) validate() error { return checkCount(o.Count) }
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
