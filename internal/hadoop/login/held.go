package login

import (
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// lastUse is the fraction of a token's life after which a master that has a keytab logs in with that
// instead. Until then it does not depend on the KDC. The rest allows for clocks that differ, and for
// a resource manager that stops renewing a token once it has fetched the next.
const lastUse = 0.9

// readTokens takes in a list of token files: the tokens that stand for the user, and a master's keytab.
func (l *Login) readTokens(files string) error {
	credentials, err := tokens.ReadFiles(files)
	if err != nil {
		return err
	}
	keys, err := KeysIn(credentials)
	if err != nil {
		return err
	} else if keys != nil {
		l.kerberos = keys.realm()
	}
	if !l.options.RenewsOwnTokens {
		l.held = slices.DeleteFunc(credentials.Tokens, func(token tokens.Token) bool { return !token.StandsForUser() })
	}
	// A token cannot act for anyone but its owner, so that takes a Kerberos login.
	if wanted, owner := l.actingFor(), l.tokenOwner(); wanted != "" && owner != "" && wanted != owner {
		short, err := l.shortName(owner)
		if short != wanted {
			l.held = nil
		}
		return err
	}
	return nil
}

// HeldTokens returns the tokens in the process's token file that stand for its user. Those that
// belong to its own container or application are left out.
func (l *Login) HeldTokens() ([]tokens.Token, error) {
	return slices.DeleteFunc(slices.Clone(l.held), func(token tokens.Token) bool {
		delegation, known := token.Delegation()
		return known && l.kerberos.shipped() && time.Now().After(delegation.After(lastUse))
	}), l.unreadable
}

// TokenFor returns the token with which to log in to a server, or nil to log in as the user. The
// services are the names by which a token may refer to that server. Ask again for each connection,
// since a master turns to its keytab when a token nears its end.
func (l *Login) TokenFor(kind string, services ...string) (*tokens.Token, error) {
	held, err := l.HeldTokens()
	for _, token := range held {
		if token.Kind == kind && token.Serves(services...) {
			return &token, nil
		}
	}
	return nil, err
}

// tokenOwner returns whom the held tokens stand for, or "". The resource manager's token decides,
// if there is one, since that user will own the applications.
func (l *Login) tokenOwner() string {
	for _, kind := range []string{tokens.KindRM, tokens.KindHDFS} {
		for _, token := range l.held {
			if delegation, known := token.Delegation(); known && token.Kind == kind {
				return delegation.Owner
			}
		}
	}
	return ""
}

// shortName works without a krb5.conf, by taking the owner's realm for the default one.
func (l *Login) shortName(owner string) (string, error) {
	_, ownRealm, qualified := strings.Cut(owner, "@")
	if !qualified {
		return owner, nil
	}
	return kerberos.ShortName(owner, ownRealm, l.conf.Get(shortNameRules, ""))
}
