package login

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// Method is how a login proves its name.
type Method string

// The methods. Simple proves nothing: the cluster has security off.
const (
	Simple    Method = "simple"
	Ticket    Method = "ticket"
	Keytab    Method = "keytab"
	TokenFile Method = "token file"
)

// Description says who is logged in, and how. It holds no secret.
type Description struct {
	Method Method
	// User is the short name that calls act as, and Principal is who logs in.
	User, Principal string
	// Proxy means that Principal acts for another user.
	Proxy bool
	// End is when the ticket ends, or the first of a token file's tokens. It is zero otherwise.
	End time.Time
}

// Describe reads the user's credentials, and asks no server. Its error says what to change.
func (l *Login) Describe() (Description, error) {
	if owner := l.tokenOwner(); owner != "" {
		return l.describeTokens(owner)
	}
	who, err := l.names()
	if err = cmp.Or(l.unreadable, err); err != nil {
		return Description{}, err
	}
	described := Description{Method: Simple, User: cmp.Or(who.proxied, who.short), Principal: who.full, Proxy: who.proxied != ""}
	if l.conf.Kerberos() {
		described.Method = Ticket
		if described.End, err = l.kerberos.TicketEnd(); described.End.IsZero() {
			described.Method = Keytab
		}
	}
	return described, err
}

func (l *Login) describeTokens(owner string) (Description, error) {
	user, err := l.shortName(owner)
	described := Description{Method: TokenFile, User: user, Principal: owner}
	for _, token := range l.held {
		if delegation, known := token.Delegation(); known && (described.End.IsZero() || delegation.End.Before(described.End)) {
			described.End = delegation.End
		}
	}
	if time.Now().After(described.End) && !l.kerberos.shipped() {
		err = fmt.Errorf("the tokens in %s ended at %s: get new ones, or unset it and run kinit", tokens.FileVariable, described.End.Format(time.RFC3339))
	}
	return described, err
}

// String is a phrase such as "alice, with a keytab for alice@EXAMPLE.COM".
func (d Description) String() string {
	text := fmt.Sprintf("%s, with a %s for %s", d.User, d.Method, d.Principal)
	if d.Method == Simple {
		text = d.User + ", by name alone"
	}
	if d.Proxy {
		text += ", as a proxy user"
	}
	if !d.End.IsZero() {
		text += ", until " + d.End.Format(time.RFC3339)
	}
	return text
}
