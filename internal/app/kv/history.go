package kv

import (
	"errors"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// ErrChangesDropped means that a watch cannot go on without a gap.
var ErrChangesDropped = errors.New("the changes are no longer kept")

// A volume measures some changes.
type volume struct{ changes, bytes int }

func volumeOf(changes []*Entry) volume {
	v := volume{changes: len(changes)}
	for _, change := range changes {
		v.bytes += change.size()
	}
	return v
}

func (v volume) plus(other volume) volume {
	return volume{v.changes + other.changes, v.bytes + other.bytes}
}
func (v volume) minus(other volume) volume {
	return volume{v.changes - other.changes, v.bytes - other.bytes}
}

// fills reports whether the volume takes up the history, or its half or its quarter if parts is 2 or 4.
func (v volume) fills(parts int) bool {
	return v.changes >= api.KeptChanges/parts || v.bytes >= api.KeptChangeBytes/parts
}

// history holds the latest revisions, each whole. All watches share it, so they need no queues.
type history struct {
	// revisions ends with the latest, and lacks none from its first on.
	revisions [][]*Entry
	// taken is the latest revision that has gone to the journal, and durable the latest that is in it.
	latest, taken, durable int64
	// numbered is the number of the latest change.
	numbered int64
	// kept is the volume of all the revisions, and untaken that of those after taken.
	kept, untaken volume
	// passed is the volume that has become durable since Committed last asked for cursors to be renewed.
	passed volume
}

// forgotten is the latest revision that is no longer kept.
func (h *history) forgotten() int64 { return h.latest - int64(len(h.revisions)) }

// between returns the revisions that come after one, up to and including another.
func (h *history) between(after, last int64) [][]*Entry {
	return h.revisions[after-h.forgotten() : last-h.forgotten()]
}

func (h *history) add(changes []*Entry) {
	last, added := changes[len(changes)-1], volumeOf(changes)
	h.revisions, h.latest, h.numbered = append(h.revisions, changes), last.Revision, last.number
	h.kept, h.untaken = h.kept.plus(added), h.untaken.plus(added)
}

// trim forgets each durable revision whose successors fill the history without it. So however large a
// revision is, a watch has time to read it.
func (s *Store) trim() {
	for h := &s.history; h.forgotten() < h.durable; {
		oldest := h.revisions[0]
		rest := h.kept.minus(volumeOf(oldest))
		if !rest.fills(1) {
			return
		}
		h.revisions[0] = nil
		h.revisions, h.kept = h.revisions[1:], rest
		for _, change := range oldest {
			if s.Get(change.Key) != change {
				s.discard(change)
			}
		}
	}
}

// Backlogged reports whether so much waits for the journal that further changes should wait too. That bounds
// the memory that a slow journal costs, and keeps one batch from displacing what watches have yet to read.
func (s *Store) Backlogged() bool { return s.history.untaken.fills(4) }

// Durable is the latest revision that the next attempt would find.
func (s *Store) Durable() int64 { return s.history.durable }

// Committed takes word that the journal has what TakeChanges last returned, and returns those revisions.
// It sets renew each time that a quarter of the history has gone by. Watchers that have had no news should
// then be given a newer cursor, so that they can resume from it if the master dies.
func (s *Store) Committed() (revisions [][]*Entry, renew bool) {
	h := &s.history
	revisions, h.durable = h.between(h.durable, h.taken), h.taken
	for _, changes := range revisions {
		h.passed = h.passed.plus(volumeOf(changes))
	}
	if renew = h.passed.fills(4); renew {
		h.passed = volume{}
	}
	return revisions, renew
}

// A call of ChangesAfter goes on to no further revision once it has this much.
const (
	changesPerRead = 1000
	bytesPerRead   = 256 << 10
)

// ChangesAfter returns, in order and in whole revisions, the durable changes to wanted keys that follow a
// durable revision. It also returns the last revision that it has looked at, from which the next call goes on.
func (s *Store) ChangesAfter(after int64, wanted func(key string) bool) (changes []*Entry, reached int64, err error) {
	h := &s.history
	if after < h.forgotten() {
		return nil, 0, records.Refusal(ErrChangesDropped,
			"the watch is too far behind: revisions %d to %d are no longer kept; read the keys afresh, and watch from there", after+1, h.forgotten())
	}
	reached, size := after, 0
	for _, revision := range h.between(after, h.durable) {
		for _, change := range revision {
			if wanted(change.Key) {
				changes, size = append(changes, change), size+change.size()
			}
		}
		if reached++; len(changes) >= changesPerRead || size >= bytesPerRead {
			break
		}
	}
	return changes, reached, nil
}
