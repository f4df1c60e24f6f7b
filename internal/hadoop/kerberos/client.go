// Package kerberos logs in from a ticket cache, which kinit writes, or from a keytab, which is a
// file of keys. It gets tickets for Hadoop's servers from the key distribution centre (KDC), and
// presents them: with GSSAPI over SASL for RPC, and with SPNEGO for the web. It reads its settings,
// caches and keytabs as MIT Kerberos does. Its errors tell the user what to do.
package kerberos

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ticketReuse is how long a service ticket is kept. Each new one reads the cache or keytab again,
// so a long run picks up a fresh kinit or a rotated key, and nothing needs renewing.
const ticketReuse = 5 * time.Minute

// Client is one user's login. The zero value uses the ticket cache or, if that holds no valid
// ticket, the keytab that default_client_keytab_name names. It is safe for concurrent use.
type Client struct {
	// Keytab is the path of a keytab to use instead of the ticket cache.
	Keytab string
	// KeytabData is the content of a keytab, to use instead of Keytab.
	KeytabData []byte
	// Settings is the text of a krb5.conf that includes no other, to use instead of this machine's.
	Settings string
	// Principal picks one of the keytab's principals, or one of a collection of ticket caches. A
	// single cache must belong to it.
	Principal string

	mu      sync.Mutex
	tickets map[string]Ticket
}

// Ticket admits a user to one service.
type Ticket struct {
	credential
	// offset is how far the KDC's clock, and so the service's, is ahead of this machine's.
	offset  time.Duration
	staleAt time.Time
}

// Name returns the user's full principal, and the default realm. It needs no KDC.
func (c *Client) Name() (principal, defaultRealm string, err error) {
	login, err := c.open()
	if err != nil {
		return "", "", err
	}
	return login.user.String(), login.settings.defaultRealm(), nil
}

// TicketEnd returns when the cache's ticket ends, after which the user must run kinit again. It
// is the zero time for a login from a keytab, which does not end. It needs no KDC.
func (c *Client) TicketEnd() (time.Time, error) {
	login, err := c.open()
	if err != nil || login.keys != nil {
		return time.Time{}, err
	}
	return login.first.end.Add(-login.offset), nil
}

// OwnKeytab returns a keytab that holds the user's keys and nobody else's, for another Client's
// KeytabData. It returns nil if c was given no keytab.
func (c *Client) OwnKeytab() ([]byte, error) {
	if c.Keytab == "" && c.KeytabData == nil {
		return nil, nil
	}
	login, err := c.open()
	if err != nil {
		return nil, err
	}
	return login.keys.marshal(), nil
}

// PortableSettings returns the settings that a login from a keytab needs, as one text for the
// Settings of a Client on another machine. It names no file.
func (c *Client) PortableSettings() (string, error) {
	read, err := loadSettings(c.Settings)
	if err != nil {
		return "", err
	}
	return read.portable(), nil
}

// Ticket returns a ticket for a service, such as HTTP/host.
func (c *Client) Ticket(ctx context.Context, service string) (Ticket, error) {
	c.mu.Lock()
	ticket := c.tickets[service]
	c.mu.Unlock()
	if time.Now().Before(ticket.staleAt) {
		return ticket, nil
	}
	login, err := c.open()
	if err != nil {
		return Ticket{}, err
	}
	if ticket.credential, err = login.ticketFor(ctx, service); err != nil {
		return Ticket{}, login.advise(err, service)
	}
	// Half of a short life is left unused, so that the ticket does not end on its way to the server.
	ticket.offset, ticket.staleAt = login.offset, time.Now().Add(min(ticketReuse, ticket.end.Sub(login.now())/2))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tickets == nil {
		c.tickets = make(map[string]Ticket)
	}
	c.tickets[service] = ticket
	return ticket, nil
}

func (c *Client) open() (*session, error) {
	s, err := loadSettings(c.Settings)
	switch {
	case err != nil:
		return nil, err
	case c.KeytabData != nil:
		return c.openKeytab("<memory>", c.KeytabData, s)
	case c.Keytab != "":
		data, err := readKeytabFile(c.Keytab)
		if err != nil {
			return nil, err
		}
		return c.openKeytab(c.Keytab, data, s)
	}
	login, cacheErr := c.openCache(s)
	if cacheErr == nil {
		return login, nil
	}
	name, err := s.path("default_client_keytab_name", "")
	if err != nil || name == "" {
		return nil, cacheErr
	}
	data, err := readKeytabFile(name)
	if err != nil {
		return nil, cacheErr // A site names one for all of its users, most of whom have none.
	}
	return c.openKeytab(name, data, s)
}

func (c *Client) openKeytab(name string, data []byte, s settings) (*session, error) {
	keys, err := parseKeytab(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a keytab, or is damaged: check it with `klist -k`", name)
	}
	chosen := slices.IndexFunc(keys, func(entry keytabEntry) bool {
		return c.Principal == "" || entry.owner.isNamed(c.Principal, s.defaultRealm())
	})
	if chosen < 0 {
		return nil, fmt.Errorf("the keytab %s has no key for %s: `klist -k` lists its principals", name, withRealm(c.Principal, s.defaultRealm()))
	}
	return &session{settings: s, user: keys[chosen].owner, keys: keys.of(keys[chosen].owner)}, nil
}

func (c *Client) openCache(s settings) (*session, error) {
	name, err := cacheName(s)
	if err != nil {
		return nil, err
	}
	found, err := findCache(name, c.Principal, s)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, s.absentNote())
	}
	first, hasTicket := found.main()
	login := &session{settings: s, user: found.owner, first: first, cached: found.tickets}
	if s.isOn("kdc_timesync") {
		login.offset = found.offset
	}
	switch {
	case c.Principal != "" && !found.owner.isNamed(c.Principal, s.defaultRealm()):
		return nil, fmt.Errorf("the ticket cache %s belongs to %s: run `kinit %s`", name, found.owner, withRealm(c.Principal, s.defaultRealm()))
	case !hasTicket:
		return nil, fmt.Errorf("the ticket cache %s holds no ticket-granting ticket: run kinit", name)
	case login.now().After(first.end):
		return nil, fmt.Errorf("the Kerberos ticket of %s expired at %s: run kinit", found.owner, first.end.Format(time.RFC3339))
	case !isUsable(first.key):
		return nil, fmt.Errorf("the Kerberos ticket of %s has a key of type %d, which Bobbin lacks: put aes first in default_tkt_enctypes, and run kinit",
			found.owner, first.key.KeyType)
	}
	return login, nil
}
