package tokens

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// Delegation is what a delegation token says of itself. None of it is secret.
type Delegation struct {
	// Owner is the user that the token stands for, as a principal or a short name.
	Owner string
	// End is when the token stops working, however often it is renewed. One that nobody renews stops
	// sooner, after a day by default, and does not say when.
	Issued, End time.Time
}

// After returns the time at which a fraction of the token's life has passed.
func (d Delegation) After(fraction float64) time.Time {
	return d.Issued.Add(time.Duration(fraction * float64(d.End.Sub(d.Issued))))
}

// Delegation decodes the identifier of a token for HDFS, a key management server (KMS) or a
// resource manager. It reports false for any other kind, and for a damaged identifier.
func (t Token) Delegation() (_ Delegation, known bool) {
	switch {
	case len(t.Identifier) == 0 || t.Kind != KindHDFS && t.Kind != KindKMS && t.Kind != KindRM:
		return Delegation{}, false
	case t.Identifier[0] == 0: // This is the version, and no protobuf message starts so.
		return writableDelegation(t.Identifier[1:])
	}
	return protobufDelegation(t.Identifier)
}

func writableDelegation(identifier []byte) (Delegation, bool) {
	d := writable.NewDecoder(identifier)
	owner, _, _ := d.Bytes(), d.Bytes(), d.Bytes() // The renewer and the real user follow the owner.
	return Delegation{Owner: string(owner), Issued: time.UnixMilli(d.Int()), End: time.UnixMilli(d.Int())}, d.Err() == nil
}

func protobufDelegation(identifier []byte) (Delegation, bool) {
	const ownerField, issuedField, endField = 1, 4, 5
	var found Delegation
	for len(identifier) > 0 {
		number, kind, size := protowire.ConsumeField(identifier)
		if size < 0 {
			return Delegation{}, false
		}
		_, _, tagSize := protowire.ConsumeTag(identifier)
		value := identifier[tagSize:size]
		millis, _ := protowire.ConsumeVarint(value)
		switch {
		case number == ownerField && kind == protowire.BytesType:
			found.Owner, _ = protowire.ConsumeString(value)
		case number == issuedField && kind == protowire.VarintType:
			found.Issued = time.UnixMilli(int64(millis))
		case number == endField && kind == protowire.VarintType:
			found.End = time.UnixMilli(int64(millis))
		}
		identifier = identifier[size:]
	}
	return found, !found.Issued.IsZero() && !found.End.IsZero()
}

// FirstToEnd describes whichever of the tokens for reading files ends first. It reports false if
// there is none.
func (c Credentials) FirstToEnd() (first Delegation, found bool) {
	for _, token := range c.Without(KindRM).Tokens {
		if d, known := token.Delegation(); known && (!found || d.End.Before(first.End)) {
			first, found = d, true
		}
	}
	return first, found
}

// Ended says that a token has ended, in words that FindEnded knows. It is empty if the token has not.
func (t Token) Ended(now time.Time) string {
	if life, known := t.Delegation(); known && now.After(life.End) {
		return "the " + t.Kind + " ended at " + life.End.UTC().Format(time.RFC3339)
	}
	return ""
}

var endedPattern = lazyregexp.New(`the (\w+_TOKEN|kms-dt) ended at [\dT:-]+Z`)

// FindEnded returns the words of Token.Ended in a text, or "". YARN's diagnostics quote the end of a
// failed master's stderr, and may be all that is left of it: without tokens, no log is aggregated.
func FindEnded(text string) string { return endedPattern().FindString(text) }

// refusal matches a server's words for a token that has ended, before and after it has forgotten it.
var refusal = lazyregexp.New(`(?i)token\b.*(has expired|is expired|can't be found in cache)`)

// NodeRefusal says in plain words what NodeWasRefused finds.
const NodeRefusal = "its node could not fetch its files, because the application's HDFS tokens have ended or were cancelled"

// NodeWasRefused reports whether the diagnostics of a container that never started say that its
// node could not fetch its files, because a token had ended.
func NodeWasRefused(diagnostics string) bool { return refusal().MatchString(diagnostics) }
