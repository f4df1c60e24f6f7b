package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// Each prefix, then the idempotency key, is where the journal keeps a reply.
const (
	replyPrefix   = "reply/"
	planPrefix    = "plan/"
	enqueuePrefix = "enqueue/"
	storePrefix   = "storereply/"
	keptReplies   = 4096
)

// Replies remembers the answers to the latest commands, by idempotency key. Each goes to the journal
// in the same batch as its command's changes, so a command that is repeated to the next attempt is
// still applied once.
type Replies struct {
	prefix string
	limit  int
	// bytes is the size of the kept bodies. If maxBytes is not 0, it is a second limit.
	bytes, maxBytes int
	byKey           map[string]reply
	// order lists the keys, oldest first, and last is the newest reply's Sequence.
	order   []string
	last    int64
	unsaved []journal.Change
}

type reply struct {
	Sequence int64 `json:"sequence"`
	// Digest identifies the path and body that it answered.
	Digest string          `json:"digest"`
	Body   json.RawMessage `json:"body"`
}

func restoreReplies(saved journal.Entries, prefix string, limit int) (*Replies, error) {
	r := &Replies{prefix: prefix, limit: limit, byKey: map[string]reply{}}
	err := saved.Restore(prefix, func(key string, encoded json.RawMessage) error {
		var kept reply
		err := json.Unmarshal(encoded, &kept)
		r.byKey[key], r.last = kept, max(r.last, kept.Sequence)
		r.bytes += len(kept.Body)
		return err
	})
	if err != nil {
		return nil, err
	}
	r.order = slices.SortedFunc(maps.Keys(r.byKey), func(a, b string) int { return cmp.Compare(r.byKey[a].Sequence, r.byKey[b].Sequence) })
	return r, nil
}

// Once returns the answer remembered for a key. If there is none, it calls apply, and remembers its
// answer unless it fails, has changed nothing, or the key is empty. A key that comes back with another digest is refused.
func (r *Replies) Once(key, digest string, apply func() (body json.RawMessage, changed bool, err error)) (json.RawMessage, error) {
	if kept, repeated := r.byKey[key]; repeated {
		if kept.Digest != digest {
			return nil, records.Refusal(records.ErrInvalid, "%s %q was used for a different call", api.IdempotencyHeader, key)
		}
		return kept.Body, nil
	}
	body, changed, err := apply()
	if err != nil || !changed || key == "" {
		return body, err
	}
	r.last++
	r.byKey[key], r.order = reply{Sequence: r.last, Digest: digest, Body: body}, append(r.order, key)
	r.unsaved = append(r.unsaved, journal.Set(r.prefix+key, r.byKey[key]))
	r.bytes += len(body)
	for len(r.order) > r.limit || r.maxBytes > 0 && r.bytes > r.maxBytes && len(r.order) > 1 {
		oldest := r.order[0]
		r.bytes -= len(r.byKey[oldest].Body)
		delete(r.byKey, oldest)
		r.order = r.order[1:]
		r.unsaved = append(r.unsaved, journal.Delete(r.prefix+oldest))
	}
	return body, nil
}

// Kept returns the answer remembered for a key, or nil.
func (r *Replies) Kept(key string) json.RawMessage { return r.byKey[key].Body }

// Count is how many answers have been remembered, through all attempts.
func (r *Replies) Count() int64 { return r.last }

// Forgotten is how many of those, from the first on, are no longer kept.
func (r *Replies) Forgotten() int64 { return r.last - int64(len(r.order)) }

func (r *Replies) takeChanges() (changes []journal.Change) {
	changes, r.unsaved = r.unsaved, nil
	return changes
}
