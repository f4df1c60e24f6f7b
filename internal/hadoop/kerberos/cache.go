package kerberos

import (
	"encoding/binary"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// latestCacheVersion is also the form in which keyrings and KCM hold names and tickets.
const latestCacheVersion = 4

// cache is what kinit has stored for one user.
type cache struct {
	owner principal
	// offset is how far the KDC's clock was ahead of this machine's.
	offset  time.Duration
	tickets []credential
}

// credential is a ticket, with what its holder must know to use it.
type credential struct {
	user, service principal
	sealed        messages.Ticket
	key           types.EncryptionKey
	end           time.Time
}

// grantsIn returns the realm whose KDC takes this ticket, or "" for a service's ticket.
func (c credential) grantsIn() string {
	if name := c.service.name.NameString; len(name) == 2 && name[0] == grantingService {
		return name[1]
	}
	return ""
}

// parseCache reads a file of any of the four versions. As MIT does, it keeps the tickets that come
// before any damage, since another program may be adding one.
//
//	05 | version | header, in version 4 | owner | entries
//	header: size (2) | fields, each a tag (2), a size (2) and a value
func parseCache(data []byte) (cache, error) {
	const offsetTag = 1
	file := bigEndian(data)
	magic, version := file.uint8(), file.uint8()
	if magic != 5 || version < 1 || version > latestCacheVersion {
		return cache{}, errDamaged
	}
	var c cache
	if version < 3 {
		file.order = binary.NativeEndian
	} else if version == 4 {
		for header := bigEndian(file.sized16()); len(header.rest) > 0 && !header.short; {
			if tag, value := header.uint16(), header.sized16(); tag == offsetTag {
				c.offset = bigEndian(value).seconds()
			}
		}
	}
	if c.owner = parsePrincipal(file, version); file.short {
		return cache{}, errDamaged
	}
	for !file.short {
		c.add(file, version)
	}
	return c, nil
}

// parsePrincipal reads the following. Version 1 has no type, and counts the realm too.
//
//	type (4) | count (4) | realm | components
func parsePrincipal(f *fields, version uint8) (p principal) {
	count := f.uint32()
	if version == 1 {
		count--
	} else {
		p.name.NameType, count = int32(count), f.uint32()
	}
	p.realm = string(f.sized32())
	f.repeat(count, func() { p.name.NameString = append(p.name.NameString, string(f.sized32())) })
	return p
}

// add reads an entry, and keeps it if it is an ordinary ticket of the owner's. A cache also has
// entries that hold MIT's notes in place of a ticket, and tickets that were got for other users.
//
//	user | service | key's type (2, twice in version 3) | key | four times | user-to-user (1) |
//	flags (4) | addresses | authorization data | ticket | second ticket
func (c *cache) add(f *fields, version uint8) {
	entry := credential{user: parsePrincipal(f, version), service: parsePrincipal(f, version)}
	if version == 3 {
		f.uint16()
	}
	entry.key = types.EncryptionKey{KeyType: int32(int16(f.uint16())), KeyValue: f.sized32()}
	_, _, entry.end, _ = f.time(), f.time(), f.time(), f.time()
	userToUser, _ := f.uint8() != 0, f.uint32()
	for range 2 {
		f.repeat(f.uint32(), func() { _, _ = f.uint16(), f.sized32() })
	}
	ticket, _ := f.sized32(), f.sized32()
	if !f.short && !userToUser && entry.user.equal(c.owner) && parse(entry.sealed.Unmarshal, ticket) == nil && len(entry.sealed.SName.NameString) > 0 {
		c.tickets = append(c.tickets, entry)
	}
}

// longestLived returns the ticket that ends last, of those that accept takes.
func longestLived(tickets []credential, accept func(credential) bool) (best credential, found bool) {
	for _, ticket := range tickets {
		if accept(ticket) && (!found || ticket.end.After(best.end)) {
			best, found = ticket, true
		}
	}
	return best, found
}

// main returns the ticket that kinit got. That is for the owner's own realm, unless kinit was told
// to get another.
func (c cache) main() (credential, bool) {
	if ticket, found := longestLived(c.tickets, func(t credential) bool { return t.grantsIn() == c.owner.realm }); found {
		return ticket, true
	}
	return longestLived(c.tickets, func(credential) bool { return true })
}
