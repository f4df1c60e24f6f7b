package api

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bobbin/bobbin/records"
)

// How much the store remembers. A change is kept for watches, and a reply for a repeat of its call, until
// later ones reach the limit in number or in bytes.
const (
	KeptChanges         = 20_000
	KeptChangeBytes     = 8 << 20
	KeptStoreReplies    = 16_384
	KeptStoreReplyBytes = 8 << 20
)

// The limits on one call to the store.
const (
	MaxTransactionBytes = 7 << 20 // a transaction, as JSON, which can take six bytes to write one
	MaxFoundBytes       = 2 << 20 // the keys and values that a transaction returns
	MaxListedBytes      = 8 << 20 // the keys and values of a listing that has values
)

// IdempotencyAfterHeader carries StoreSummary.Replies, as it was before a change was first sent. With it the
// master can tell a new call from a repeat whose reply it may have forgotten.
const IdempotencyAfterHeader = "Idempotency-After"

// The store's exceptions.
const (
	// PreconditionFailed is for an If-Match or If-None-Match that does not hold.
	PreconditionFailed = "PreconditionFailedException"
	// ChangesDropped is for a watch whose next change is no longer kept.
	ChangesDropped = "ChangesDroppedException"
	// ReplyForgotten is for a change that may have been applied already, and has not been applied now.
	ReplyForgotten = "ReplyForgottenException"
)

// StoreSummary describes the store as a whole.
type StoreSummary struct {
	Revision int64 `json:"revision"`
	Keys     int   `json:"keys"`
	Bytes    int   `json:"bytes"`
	// Replies counts the changes with an idempotency key that the store has answered.
	Replies int64 `json:"replies"`
}

// Value holds bytes as text or, if JSON would garble them, as base64. With neither, there is no value.
type Value struct {
	Text   *string `json:"value,omitempty"`
	Base64 []byte  `json:"base64,omitzero"`
}

// ValueOf returns the form in which bytes travel.
func ValueOf(value []byte) Value {
	if utf8.Valid(value) {
		return Value{Text: new(string(value))}
	}
	return Value{Base64: value}
}

// Bytes reverses ValueOf.
func (v Value) Bytes() []byte {
	if v.Text != nil {
		return []byte(*v.Text)
	}
	return v.Base64
}

// Entry is a key as one change left it.
type Entry struct {
	Key string `json:"key"`
	Value
	Revision int64 `json:"revision"`
	// Owner is the container, or else the instance such as web_0, with which the key will go.
	Owner string `json:"owner,omitempty"`
	// Deleted is set only among the changes of a watch.
	Deleted bool `json:"deleted,omitempty"`
}

// KeyRange chooses one key, or the keys that satisfy all the other fields that are set. It holds its Start
// and not its End.
type KeyRange struct {
	Key    *string `json:"key,omitempty"`
	Prefix *string `json:"prefix,omitempty"`
	Start  string  `json:"start,omitempty"`
	End    string  `json:"end,omitempty"`
}

// KeyList answers a listing of the store.
type KeyList struct {
	Keys []string `json:"keys"`
	// Entries has the same keys, if values were asked for.
	Entries []Entry `json:"entries,omitzero"`
	// More means that the limit has left keys out.
	More bool `json:"more,omitempty"`
	// Revision is the store's. A watch from there misses nothing that the list does not show.
	Revision int64 `json:"revision"`
}

// Condition tests a key in one of three ways.
type Condition struct {
	Key    string `json:"key"`
	Exists *bool  `json:"exists,omitempty"`
	Value
	// Revision is that of the key's last put, or 0 for a key that is absent.
	Revision *int64 `json:"revision,omitempty"`
}

// Put stores a value.
type Put struct {
	Key string `json:"key"`
	Value
	// Owned gives the key to the calling container, and KeepOwner leaves it with the owner that it has.
	// With neither it has no owner afterwards.
	Owned     bool `json:"owned,omitempty"`
	KeepOwner bool `json:"keepOwner,omitempty"`
}

// Operation has exactly one of its fields.
type Operation struct {
	Get    *KeyRange `json:"get,omitempty"`
	Put    *Put      `json:"put,omitempty"`
	Delete *KeyRange `json:"delete,omitempty"`
}

// Transaction performs Then if all the conditions hold, and Else otherwise, whole or not at all.
type Transaction struct {
	If   []Condition `json:"if,omitempty"`
	Then []Operation `json:"then,omitempty"`
	Else []Operation `json:"else,omitempty"`
}

// OperationResult counts the keys that an operation has found, replaced or deleted. A get has their entries.
type OperationResult struct {
	Count   int     `json:"count"`
	Entries []Entry `json:"entries,omitzero"`
}

// TransactionResult has a result for each operation that was performed.
type TransactionResult struct {
	// Succeeded means that the conditions held.
	Succeeded bool              `json:"succeeded"`
	Revision  int64             `json:"revision"`
	Results   []OperationResult `json:"results"`
}

// ChangeList answers a watch.
type ChangeList struct {
	Changes []Entry `json:"changes"`
	// Revision is the one after which the next call goes on.
	Revision int64 `json:"revision"`
	// Ended means that the application has ended, and these changes are the last.
	Ended bool `json:"ended,omitempty"`
}

// CheckKey refuses a key that this API does not take. Keys are listed one to
// a line, so they hold no control characters.
func CheckKey(key string) error {
	switch {
	case key == "":
		return records.Refusal(records.ErrInvalid, "the key is empty")
	case len(key) > MaxKeyBytes:
		return records.Refusal(records.ErrTooLarge, "the key has %d bytes; the limit is %d", len(key), MaxKeyBytes)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return records.Refusal(records.ErrInvalid, "key %q must be UTF-8 text with no control characters", key)
	}
	return nil
}

// CheckValue refuses a value that this API does not take.
func CheckValue(value []byte) error {
	if len(value) > MaxValueBytes {
		return records.Refusal(records.ErrTooLarge, "the value is over the limit of %d bytes", MaxValueBytes)
	}
	return nil
}
