package kv

import (
	"errors"
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/journal"
)

// TestMain gives every run the same cases. Pass -rapid.seed for others.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // Importing rapid defines the flag.
	m.Run()
}

// A fact is what callers can see of an entry.
type fact struct {
	Key, Value string
	Owner      Owner
	Revision   int64
	Deleted    bool
}

func factsOf(entries []*Entry) (facts []fact) {
	for _, e := range entries {
		facts = append(facts, fact{e.Key, string(e.Value), e.Owner, e.Revision, e.Deleted})
	}
	return facts
}

// A model is the store in its plainest form.
type model struct {
	keys     map[string]fact
	changes  []fact
	revision int64
}

func (m model) clone() model { return model{maps.Clone(m.keys), slices.Clone(m.changes), m.revision} }

func (m model) within(r Range) (found []fact) {
	compare := strings.Compare
	if r.UTF16 {
		compare = func(a, b string) int { return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))) }
	}
	for _, key := range slices.SortedFunc(maps.Keys(m.keys), compare) {
		if compare(r.Start, key) <= 0 && (r.End == "" || compare(key, r.End) < 0) {
			found = append(found, m.keys[key])
		}
	}
	return found
}

func (m *model) change(f fact) {
	m.revision, m.changes, m.keys[f.Key] = f.Revision, append(m.changes, f), f
	if f.Deleted {
		delete(m.keys, f.Key)
	}
}

// after returns the model as the operations leave it, and what each finds. It reports false if they are refused.
func (m model) after(operations []Operation) (next model, found [][]fact, accepted bool) {
	next = m.clone()
	for _, operation := range operations {
		switch op := operation.(type) {
		case Get:
			found = append(found, next.within(op.Range))
		case Delete:
			found = append(found, next.within(op.Range))
			for _, f := range next.within(op.Range) {
				next.change(fact{Key: f.Key, Revision: m.revision + 1, Deleted: true})
			}
		case Put:
			_, was := m.keys[op.Key]
			old, is := next.keys[op.Key]
			if op.KeepValue && (!was || !is) || !op.KeepOwner && op.Owner == ended {
				return m, nil, false
			}
			put := fact{op.Key, string(op.Value), op.Owner, m.revision + 1, false}
			if op.KeepValue {
				put.Value = old.Value
			}
			if op.KeepOwner {
				put.Owner = old.Owner
			}
			found = append(found, next.within(Only(op.Key)))
			next.change(put)
		}
	}
	return next, found, true
}

var (
	ended = Owner{Service: "ended"}
	// These characters are on both sides of where the orders of bytes and of UTF-16 part.
	keys   = rapid.StringOfN(rapid.SampledFrom([]rune("\x00a\uD7FF\uE000\uFFFD😀😁")), 0, 2, -1)
	values = rapid.SampledFrom([]string{"", "x", "\xff"})
	owners = rapid.SampledFrom([]Owner{{}, {}, {Service: "web"}, {Service: "web", Index: 1}, {Service: "db"}, ended})
	ranges = rapid.OneOf(rapid.Map(keys, Only), rapid.Map(keys, Prefix), rapid.Custom(func(t *rapid.T) Range {
		return Range{keys.Draw(t, "start"), keys.Draw(t, "end"), rapid.Bool().Draw(t, "utf16")}
	}))
	operations = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Operation {
		switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); kind {
		case 4, 5, 6:
			return Get{Range: ranges.Draw(t, "range"), Detail: WithValues}
		case 7:
			return Delete{Range: ranges.Draw(t, "range"), Detail: WithValues}
		default:
			return Put{keys.Draw(t, "key"), []byte(values.Draw(t, "value")), owners.Draw(t, "owner"), kind == 8, kind == 3, WithValues}
		}
	}), 0, 5)
)

// drawCondition returns a condition, and whether it holds in the model.
func drawCondition(t *rapid.T, m model) (Condition, bool) {
	key := keys.Draw(t, "tested")
	f, exists := m.keys[key]
	switch rapid.IntRange(0, 2).Draw(t, "test") {
	case 0:
		wanted := rapid.Bool().Draw(t, "exists")
		return Exists(key, wanted), exists == wanted
	case 1:
		value := values.Draw(t, "value")
		return HasValue(key, []byte(value)), exists && f.Value == value
	}
	revision := rapid.Int64Range(0, m.revision).Draw(t, "revision")
	return HasRevision(key, revision), f.Revision == revision
}

func checkTransaction(t *rapid.T, s *Store, m model) model {
	transaction := Transaction{Then: operations.Draw(t, "then"), Else: operations.Draw(t, "else"), MaxFoundBytes: 1 << 20}
	succeeds, branch := true, transaction.Then
	for range rapid.IntRange(0, 2).Draw(t, "conditions") {
		condition, holds := drawCondition(t, m)
		if transaction.If = append(transaction.If, condition); !holds {
			succeeds, branch = false, transaction.Else
		}
	}
	result, err := s.Apply(transaction, func(owner Owner) (Owner, error) {
		if owner == ended {
			return owner, errors.New("it has ended")
		}
		return owner, nil
	})
	next, found, accepted := m.after(branch)
	require.Equal(t, accepted, err == nil, err)
	if accepted {
		require.Equal(t, succeeds, result.Succeeded)
		require.Equal(t, next.revision, result.Revision)
		for i := range branch {
			require.Equal(t, found[i], factsOf(result.Found[i].Entries))
		}
	}
	return next
}

func TestTheStoreAgreesWithAPlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, m := open(t, journal.Entries{}), model{keys: map[string]fact{}}
		durable := m.clone()
		transact := func(t *rapid.T) { m = checkTransaction(t, s.Store, m) }
		t.Repeat(map[string]func(*rapid.T){
			"transact": transact, "transact again": transact, "transact once more": transact,
			"depart": func(t *rapid.T) {
				owner, revision := owners.Draw(t, "owner"), m.revision+1
				s.RemoveOwned(owner)
				for _, f := range m.within(Range{}) {
					if f.Owner == owner && owner != (Owner{}) {
						m.change(fact{Key: f.Key, Revision: revision, Deleted: true})
					}
				}
			},
			"save":  func(*rapid.T) { s.save(); durable = m.clone() },
			"crash": func(t *rapid.T) { s, m = open(t, s.journal), durable.clone() },
			"watch": func(t *rapid.T) {
				after := rapid.Int64Range(0, durable.revision).Draw(t, "after")
				changes, reached, err := s.ChangesAfter(after, anyKey)
				require.NoError(t, err)
				require.Equal(t, durable.revision, reached)
				wanted := slices.DeleteFunc(slices.Clone(durable.changes), func(f fact) bool { return f.Revision <= after })
				require.True(t, slices.Equal(wanted, factsOf(changes)), "wanted %v, got %v", wanted, factsOf(changes))
			},
			"": func(t *rapid.T) {
				require.Equal(t, m.within(Range{}), factsOf(s.within(Range{}, 0)))
				require.Equal(t, m.revision, s.Revision())
				size := 0
				for _, f := range m.keys {
					size += len(f.Key) + len(f.Value)
				}
				require.Equal(t, size, s.bytes)
			},
		})
	})
}
