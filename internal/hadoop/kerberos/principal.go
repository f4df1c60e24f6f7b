package kerberos

import (
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// grantingService is the service of a ticket-granting ticket, with which one asks a KDC for others.
const grantingService = "krbtgt"

// principal is the name of a user or a service.
type principal struct {
	name  types.PrincipalName
	realm string
}

// grantingName returns the name of the tickets that a realm's KDC accepts.
func grantingName(realm string) types.PrincipalName {
	return types.PrincipalName{NameType: nametype.KRB_NT_SRV_INST, NameString: []string{grantingService, realm}}
}

// equal ignores the name's type, which is only a hint.
func (p principal) equal(other principal) bool {
	return p.realm == other.realm && slices.Equal(p.name.NameString, other.name.NameString)
}

var separators = strings.NewReplacer(`\`, `\\`, "/", `\/`, "@", `\@`)

// String writes the principal as klist does.
func (p principal) String() string {
	var components []string
	for _, component := range p.name.NameString {
		components = append(components, separators.Replace(component))
	}
	return strings.Join(components, "/") + "@" + p.realm
}

// isNamed reports whether a user who typed a name means p. A name with no realm is in the default
// realm or, if there is none, in any.
func (p principal) isNamed(typed, defaultRealm string) bool {
	return typed == p.String() || typed+"@"+p.realm == p.String() && (defaultRealm == "" || defaultRealm == p.realm)
}

// withRealm completes a typed name, for a message.
func withRealm(typed, defaultRealm string) string {
	if strings.Contains(typed, "@") || defaultRealm == "" {
		return typed
	}
	return typed + "@" + defaultRealm
}
