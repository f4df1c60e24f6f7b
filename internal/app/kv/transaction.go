package kv

import (
	"bytes"
	"errors"
	"slices"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// maxTouched bounds the keys that one transaction reads and changes, and so how long it holds the lock.
const maxTouched = 4 * api.MaxKeys

// ErrNoValue refuses a put that is to keep the value of a key that has none.
var ErrNoValue = errors.New("the key has no value to keep")

// A Condition tests one key. Holds gets nil if the key is absent.
type Condition struct {
	Key   string
	Holds func(*Entry) bool
}

// Exists holds if the key is there or, given false, if it is not.
func Exists(key string, wanted bool) Condition {
	return Condition{key, func(e *Entry) bool { return (e != nil) == wanted }}
}

// HasValue holds if the key is there with that value.
func HasValue(key string, value []byte) Condition {
	return Condition{key, func(e *Entry) bool { return e != nil && bytes.Equal(e.Value, value) }}
}

// HasRevision holds if the key was last put in that revision. An absent key has revision 0.
func HasRevision(key string, revision int64) Condition {
	return Condition{key, func(e *Entry) bool { return e == nil && revision == 0 || e != nil && e.Revision == revision }}
}

// Detail is how much of the entries that an operation finds its caller will use.
type Detail int

// The details.
const (
	CountOnly Detail = iota
	WithKeys
	WithValues
)

// An Operation is a Get, a Put or a Delete.
type Operation interface {
	apply(*draft) (Found, error)
}

// Get finds the keys of a range. A Limit that is not 0 stops it after so many, in the order of bytes.
type Get struct {
	Range  Range
	Limit  int
	Detail Detail
}

// Put stores a copy of a value, and finds the entry that it replaces.
type Put struct {
	Key   string
	Value []byte
	Owner Owner
	// KeepValue and KeepOwner leave that part of the entry as it is.
	KeepValue, KeepOwner bool
	Detail               Detail
}

// Delete removes the keys of a range, and finds what they held.
type Delete struct {
	Range  Range
	Detail Detail
}

// A Transaction performs Then if all its conditions hold, and Else otherwise. Each operation sees what
// those before it have done.
type Transaction struct {
	If         []Condition
	Then, Else []Operation
	// MaxFoundBytes bounds the keys and values that the operations may find, as far as their Detail asks for them.
	MaxFoundBytes int
}

// Writes reports whether either branch has a put or a delete.
func (t Transaction) Writes() bool {
	writes := func(operation Operation) bool {
		_, reads := operation.(Get)
		return !reads
	}
	return slices.ContainsFunc(t.Then, writes) || slices.ContainsFunc(t.Else, writes)
}

// Found is what one operation has found. Entries is empty if its Detail was CountOnly.
type Found struct {
	Count   int
	Entries []*Entry
	// More means that a Get has stopped at its limit, and the range has further keys.
	More bool
}

// Result is the outcome of a transaction.
type Result struct {
	// Succeeded means that the conditions held.
	Succeeded bool
	// Revision is the store's, after the transaction.
	Revision int64
	// Found has an element for each operation of the branch that was performed.
	Found []Found
}

// Apply performs a transaction whole or, if it returns an error, not at all. It passes each owner that is
// to get a key to admit, which refuses one that has gone, and may add the fields that describe a container.
func (s *Store) Apply(t Transaction, admit func(Owner) (Owner, error)) (Result, error) {
	result := Result{Succeeded: !slices.ContainsFunc(t.If, func(c Condition) bool { return !c.Holds(s.Get(c.Key)) })}
	operations := t.Then
	if !result.Succeeded {
		operations = t.Else
	}
	for _, operation := range operations {
		// As in Skein, a value that is to be kept must be there before the transaction begins.
		if put, isPut := operation.(Put); isPut && put.KeepValue && s.Get(put.Key) == nil {
			return Result{}, put.noValue()
		}
	}
	d := draft{store: s, admit: admit, maxFoundBytes: t.MaxFoundBytes}
	var err error
	if result.Found, err = d.perform(operations); err != nil {
		d.undo()
		return Result{}, err
	}
	d.keep()
	result.Revision = s.Revision()
	return result, nil
}

func (p Put) noValue() error {
	return records.Refusal(ErrNoValue, "the store has no key %.200q, so a value must be given", p.Key)
}

func (p Put) apply(d *draft) (Found, error) {
	entry := &Entry{Key: p.Key, Value: bytes.Clone(p.Value), Owner: p.Owner} // The copy drops a request's spare capacity.
	var replaced []*Entry
	previous := d.store.Get(p.Key)
	switch {
	case previous != nil:
		replaced = []*Entry{previous}
	case p.KeepValue:
		return Found{}, p.noValue()
	default:
		previous = &Entry{}
	}
	if p.KeepValue {
		entry.Value = previous.Value
	}
	if p.KeepOwner {
		entry.Owner = previous.Owner
	} else if p.Owner != (Owner{}) {
		var err error
		if entry.Owner, err = d.admit(p.Owner); err != nil {
			return Found{}, err
		}
	}
	d.change(entry)
	return d.found(replaced, p.Detail), nil
}

func (g Get) apply(d *draft) (Found, error) {
	if g.Limit > 0 {
		entries := d.store.within(g.Range, min(g.Limit, api.MaxKeys)+1)
		found := d.found(entries[:min(len(entries), g.Limit)], g.Detail)
		found.More = len(entries) > g.Limit
		return found, nil
	}
	if g.Detail == CountOnly && g.Range.Start == "" && g.Range.End == "" {
		return Found{Count: d.store.entries.Len()}, nil
	}
	return d.found(d.store.within(g.Range, 0), g.Detail), nil
}

func (del Delete) apply(d *draft) (Found, error) {
	entries := d.store.within(del.Range, 0)
	for _, entry := range entries {
		d.change(&Entry{Key: entry.Key, Deleted: true})
	}
	return d.found(entries, del.Detail), nil
}

// A draft is a revision in the making. Its changes are in the store's keys already, and can be undone.
type draft struct {
	store *Store
	admit func(Owner) (Owner, error)
	// displaced has, for each of the changes, the entry that was there before, or nil.
	changes, displaced []*Entry
	operation          int

	touched, writtenBytes, foundBytes, maxFoundBytes int
}

func (d *draft) perform(operations []Operation) (all []Found, err error) {
	all = make([]Found, len(operations))
	for i, operation := range operations {
		d.operation = i
		if all[i], err = operation.apply(d); err != nil {
			return nil, err
		}
		switch {
		case d.foundBytes > d.maxFoundBytes:
			return nil, records.Refusal(records.ErrTooLarge, "the answer would be over the limit of %d bytes; ask for fewer keys", d.maxFoundBytes)
		case d.touched > maxTouched || d.writtenBytes > 2*api.MaxStoreBytes:
			return nil, records.Refusal(records.ErrTooLarge, "one transaction may touch %d keys and change %d bytes", maxTouched, 2*api.MaxStoreBytes)
		}
	}
	switch s := d.store; {
	case s.bytes > api.MaxStoreBytes:
		return nil, records.Refusal(records.ErrTooLarge, "the store would hold %d bytes; the limit is %d", s.bytes, api.MaxStoreBytes)
	case s.entries.Len() > api.MaxKeys:
		return nil, records.Refusal(records.ErrTooLarge, "the store has reached its limit of %d keys", api.MaxKeys)
	}
	return all, nil
}

func (d *draft) found(entries []*Entry, detail Detail) Found {
	d.touched += max(len(entries), 1)
	if detail == CountOnly {
		return Found{Count: len(entries)}
	}
	for _, entry := range entries {
		if d.foundBytes += len(entry.Key); detail == WithValues {
			d.foundBytes += len(entry.Value)
		}
	}
	return Found{Count: len(entries), Entries: entries}
}

func (d *draft) change(entry *Entry) {
	h := &d.store.history
	entry.Revision, entry.operation, entry.number = h.latest+1, d.operation, h.numbered+int64(len(d.changes))+1
	d.changes, d.displaced = append(d.changes, entry), append(d.displaced, d.store.set(entry))
	d.writtenBytes += entry.size()
}

func (d *draft) undo() {
	for i, previous := range slices.Backward(d.displaced) {
		if previous == nil {
			previous = &Entry{Key: d.changes[i].Key, Deleted: true}
		}
		d.store.set(previous)
	}
}

// keep makes the draft the store's next revision, if it has changed anything.
func (d *draft) keep() {
	if len(d.changes) == 0 {
		return
	}
	d.store.history.add(d.changes)
	for _, previous := range d.displaced {
		if previous != nil && previous.Revision <= d.store.history.forgotten() {
			d.store.discard(previous)
		}
	}
}
