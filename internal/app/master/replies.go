package master

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/journal"
)

const (
	// replyPrefix, then the idempotency key, is where the journal keeps a reply.
	replyPrefix = "reply/"
	keptReplies = 4096
)

// replies remembers the latest commands' answers, by idempotency key. Each is
// journalled in the same batch as its effects, so a command that is repeated
// to the next attempt is still applied once.
type replies struct {
	byKey map[string]reply
	order []string // oldest first
	last  int64
}

type reply struct {
	Sequence int64 `json:"sequence"`
	// Digest identifies the path and body that it answered.
	Digest string          `json:"digest"`
	Body   json.RawMessage `json:"body"`
}

func restoreReplies(saved journal.Entries) (*replies, error) {
	r := &replies{byKey: map[string]reply{}}
	for entry, encoded := range saved {
		if key, found := strings.CutPrefix(entry, replyPrefix); found {
			var kept reply
			if err := json.Unmarshal(encoded, &kept); err != nil {
				return nil, fmt.Errorf("journal entry %s: %w", entry, err)
			}
			r.byKey[key], r.last = kept, max(r.last, kept.Sequence)
		}
	}
	r.order = slices.SortedFunc(maps.Keys(r.byKey), func(a, b string) int { return cmp.Compare(r.byKey[a].Sequence, r.byKey[b].Sequence) })
	return r, nil
}

// keep remembers a reply, unless the command had no key.
func (r *replies) keep(key string, answer reply) []journal.Change {
	if key == "" {
		return nil
	}
	r.last++
	answer.Sequence = r.last
	r.byKey[key], r.order = answer, append(r.order, key)
	changes := []journal.Change{journal.Set(replyPrefix+key, answer)}
	if oldest := r.order[0]; len(r.order) > keptReplies {
		delete(r.byKey, oldest)
		r.order = r.order[1:]
		changes = append(changes, journal.Delete(replyPrefix+oldest))
	}
	return changes
}
