// Package saved keeps in the journal what Skein's protocol needs and the reconciler forgets: the instances
// that have ended, and the master's address. It does no I/O and is not safe for concurrent use.
package saved

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// KeptInstances is how many ended instances are remembered.
const KeptInstances = 10_000

const (
	summaryKey  = "skein/summary"
	endedPrefix = "skein/ended/" // then the Sequence, padded so that the keys sort in its order
)

// Instance is one of a service's, as Skein's protocol shows it.
type Instance struct {
	Service     string          `json:"service"`
	Index       int             `json:"index"`
	Phase       reconcile.Phase `json:"phase"`
	Container   string          `json:"container,omitempty"`
	NodeAddress string          `json:"nodeAddress,omitempty"`
	Started     time.Time       `json:"started,omitzero"`
	Finished    time.Time       `json:"finished,omitzero"`
	Diagnostics string          `json:"diagnostics,omitempty"`
	// Sequence numbers the instances that have ended, in that order.
	Sequence int64 `json:"sequence"`
}

// InstanceOf takes what is worth keeping of the reconciler's view.
func InstanceOf(view reconcile.Instance) Instance {
	c := view.Container
	return Instance{
		Service: view.Service, Index: view.Index, Phase: view.Phase,
		Container: c.ID, NodeAddress: c.NodeAddress, Started: c.Granted, Finished: c.Ended, Diagnostics: c.Diagnostics,
	}
}

// At returns an instance that has ended, with that time unless it has a better one or never had a container.
func (in Instance) At(end time.Time) Instance {
	if in.Container != "" {
		in.Finished = cmp.Or(in.Finished, end)
	}
	return in
}

type summary struct {
	Address string `json:"address,omitempty"`
	// Forgotten has, for each service, the phases of its instances that are no longer remembered.
	Forgotten map[string][]reconcile.Phase `json:"forgotten,omitempty"`
}

// State belongs to one application.
type State struct {
	// limit is 0 if the application does not have Skein's protocol, and nothing is kept.
	limit   int
	summary summary
	// ended is in order of Sequence.
	ended   []Instance
	unsaved []journal.Change
}

// New returns what earlier attempts saved. It will remember up to limit ended instances.
func New(entries journal.Entries, limit int) (*State, error) {
	s := &State{limit: limit, summary: summary{Forgotten: map[string][]reconcile.Phase{}}}
	return s, cmp.Or(
		entries.Restore(summaryKey, func(_ string, data json.RawMessage) error { return json.Unmarshal(data, &s.summary) }),
		entries.Restore(endedPrefix, func(_ string, data json.RawMessage) error {
			s.ended = append(s.ended, Instance{})
			return json.Unmarshal(data, &s.ended[len(s.ended)-1])
		}),
	)
}

// Address is the latest one that containers were given, or empty.
func (s *State) Address() string { return s.summary.Address }

// SetAddress changes Address.
func (s *State) SetAddress(address string) {
	s.summary.Address = address
	s.unsaved = append(s.unsaved, journal.Set(summaryKey, s.summary))
}

func endedKey(in Instance) string { return fmt.Sprintf("%s%012d", endedPrefix, in.Sequence) }

// NoteEnded remembers instances that have just ended, and forgets the oldest if there are too many.
func (s *State) NoteEnded(views []reconcile.Instance, now time.Time) {
	if s.limit == 0 {
		return
	}
	for _, view := range views {
		in := InstanceOf(view).At(now)
		if len(s.ended) > 0 {
			in.Sequence = s.ended[len(s.ended)-1].Sequence + 1
		}
		s.ended, s.unsaved = append(s.ended, in), append(s.unsaved, journal.Set(endedKey(in), in))
		if len(s.ended) > s.limit {
			s.forgetOldest()
		}
	}
}

func (s *State) forgetOldest() {
	oldest := s.ended[0]
	s.ended, s.unsaved = s.ended[1:], append(s.unsaved, journal.Delete(endedKey(oldest)))
	if phases := s.summary.Forgotten[oldest.Service]; !slices.Contains(phases, oldest.Phase) {
		s.summary.Forgotten[oldest.Service] = append(phases, oldest.Phase)
		s.unsaved = append(s.unsaved, journal.Set(summaryKey, s.summary))
	}
}

// Ended returns the instances that are remembered, oldest first. The caller must not change them.
func (s *State) Ended() []Instance { return s.ended }

// CheckRemembered fails if any instance that would match has been forgotten.
func (s *State) CheckRemembered(matches func(service string, phase reconcile.Phase) bool) error {
	for service, phases := range s.summary.Forgotten {
		if slices.ContainsFunc(phases, func(phase reconcile.Phase) bool { return matches(service, phase) }) {
			return records.Refusal(records.ErrTooLarge,
				"the master remembers only the latest %d containers that have ended, so the list would be incomplete; ask for other states or services", s.limit)
		}
	}
	return nil
}

// TakeChanges returns what has changed since its last call, for the journal.
func (s *State) TakeChanges() (changes []journal.Change) {
	changes, s.unsaved = s.unsaved, nil
	return changes
}
