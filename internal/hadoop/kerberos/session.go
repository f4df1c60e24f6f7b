package kerberos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// maxHops bounds the way through other realms, so that two that refer to each other cannot hold us.
const maxHops = 10

// session is a login that has been read from a cache or a keytab. It lasts for one ticket.
type session struct {
	settings settings
	user     principal
	// keys are the user's, from a keytab. Without them, first and cached come from a ticket cache.
	keys   keytab
	first  credential
	cached []credential
	// offset is how far the KDC's clock is ahead of this machine's.
	offset time.Duration
}

// now returns the time by the KDC's clock.
func (s *session) now() time.Time { return time.Now().Add(s.offset).UTC() }

// ticketFor returns a ticket for a service, such as HTTP/host.
func (s *session) ticketFor(ctx context.Context, service string) (ticket credential, err error) {
	name := types.NewPrincipalName(nametype.KRB_NT_SRV_HST, service)
	realms := s.likelyRealms(name.NameString[len(name.NameString)-1])
	ticket, found := s.findCached(func(t credential) bool {
		return t.service.name.Equal(name) && slices.Contains(realms, t.sealed.Realm) && isAES(t.key.KeyType)
	})
	if found {
		return ticket, nil
	}
	if s.keys != nil {
		if s.first, err = s.logIn(ctx); err != nil {
			return credential{}, err
		}
	}
	if s.first.grantsIn() == "" {
		return credential{}, errors.New("the ticket cache holds no ticket-granting ticket: run kinit")
	}
	if ticket, err = s.ticketIn(ctx, realms[0], name); !isUnknownService(err) {
		return ticket, err
	}
	// The other realms are guesses, so their refusals say less than the first.
	for _, realm := range realms[1:] {
		if ticket, failure := s.ticketIn(ctx, realm, name); failure == nil || errors.Is(failure, ErrNoKDC) || ctx.Err() != nil {
			return ticket, failure
		}
	}
	return credential{}, err
}

// likelyRealms returns where to look for a host's services. If domain_realm does not say, the
// user's own KDC may know. Failing that, MIT tries the host's domain, and Java the default realm.
func (s *session) likelyRealms(host string) []string {
	if realm := s.settings.realmOf(host); realm != "" {
		return []string{realm}
	}
	realms := []string{s.user.realm}
	_, domain, _ := strings.Cut(strings.ToUpper(host), ".")
	for _, realm := range []string{domain, s.settings.defaultRealm()} {
		if realm != "" && !slices.Contains(realms, realm) {
			realms = append(realms, realm)
		}
	}
	return realms
}

func (s *session) findCached(accept func(credential) bool) (credential, bool) {
	return longestLived(s.cached, func(t credential) bool { return t.end.After(s.now()) && isUsable(t.key) && accept(t) })
}

// ticketIn asks a realm for a ticket, and follows its referrals.
func (s *session) ticketIn(ctx context.Context, realm string, service types.PrincipalName) (credential, error) {
	ticket, err := s.reach(ctx, realm)
	for hops := 0; err == nil && ticket.grantsIn() != ""; hops++ {
		if hops == maxHops {
			return credential{}, fmt.Errorf("the KDCs referred to other realms %d times", hops)
		}
		ticket, err = s.exchange(ctx, ticket, service)
	}
	return ticket, err
}

// reach returns a ticket-granting ticket for a realm. Each KDC on the way is asked for the farthest
// realm that it knows.
func (s *session) reach(ctx context.Context, realm string) (credential, error) {
	if ticket, found := s.findCached(func(t credential) bool { return t.grantsIn() == realm }); found {
		return ticket, nil
	}
	way := append(s.settings.realmsBetween(s.user.realm, realm), realm)
	held := s.first
	for hops := 0; held.grantsIn() != realm; hops++ {
		if hops == maxHops {
			return credential{}, fmt.Errorf("the KDCs referred to other realms %d times", hops)
		}
		var (
			next credential
			err  error
		)
		for _, ahead := range slices.Backward(way[slices.Index(way, held.grantsIn())+1:]) {
			if next, err = s.exchange(ctx, held, grantingName(ahead)); !isUnknownService(err) {
				break
			}
		}
		if err != nil {
			return credential{}, fmt.Errorf("going from the realm %s to %s: %w", held.grantsIn(), realm, err)
		}
		held = next
	}
	return held, nil
}

func isUnknownService(err error) bool {
	refusal, refused := errors.AsType[messages.KRBError](err)
	return refused && refusal.ErrorCode == errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN
}
