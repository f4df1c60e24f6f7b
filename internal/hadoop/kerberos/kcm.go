package kerberos

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	defaultKCMSocket = "/var/run/.heim_org.h5l.kcm-socket"
	kcmTimeout       = 30 * time.Second
	kcmIDSize        = 16
)

// The operations of the KCM protocol that read. Every server has these.
const (
	kcmGetPrincipal    = 8
	kcmListTickets     = 9
	kcmGetTicket       = 10
	kcmListCaches      = 18
	kcmGetCacheName    = 19
	kcmGetDefaultCache = 20
	kcmGetOffset       = 22
)

// kcmAbsent are the statuses by which servers say that a cache or a ticket is not there:
// KRB5_CC_NOTFOUND, KRB5_CC_END and KRB5_FCC_NOFILE.
var kcmAbsent = []int32{-1765328243, -1765328242, -1765328189}

// kcm is the socket of a Kerberos credential manager, such as SSSD's, which keeps ticket caches for
// each of the machine's users.
type kcm string

// open opens KCM:NAME, which is one cache, or KCM: alone, which is all of the user's.
func (k kcm) open(name string) (collection, error) {
	if name != "" {
		return collection{primary: name, read: k.read}, nil
	}
	primary, err := k.call(kcmGetDefaultCache, "")
	return collection{primary: beforeNUL(primary), names: k.names, read: k.read}, err
}

func (k kcm) names() (names []string) {
	ids, _ := k.call(kcmListCaches, "")
	for id := range slices.Chunk(ids, kcmIDSize) {
		if name, err := k.call(kcmGetCacheName, string(id)); err == nil {
			names = append(names, beforeNUL(name))
		}
	}
	return names
}

func (k kcm) read(name string) (cache, error) {
	name += "\x00"
	owner, err := k.call(kcmGetPrincipal, name)
	if err != nil || len(owner) == 0 {
		return cache{}, cmp.Or(err, fs.ErrNotExist)
	}
	c := cache{owner: parsePrincipal(bigEndian(owner), latestCacheVersion)}
	if offset, err := k.call(kcmGetOffset, name); err == nil {
		c.offset = bigEndian(offset).seconds()
	}
	ids, err := k.call(kcmListTickets, name)
	for id := range slices.Chunk(ids, kcmIDSize) {
		entry, failure := k.call(kcmGetTicket, name+string(id))
		if failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			return cache{}, failure
		}
		c.add(bigEndian(entry), latestCacheVersion)
	}
	return c, err
}

// call makes one request.
//
//	request: size (4) | version 2.0 | operation (2) | arguments
//	reply:   size (4) | status of the call (4), which the size leaves out | status of the operation (4) | result
func (k kcm) call(operation uint16, arguments string) ([]byte, error) {
	conn, err := net.DialTimeout("unix", string(k), kcmTimeout)
	if err != nil {
		// The cause is not wrapped, since a socket that does not exist is not a cache that does not.
		return nil, errors.New("the KCM server is not running: " + err.Error())
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(kcmTimeout))
	request := append(binary.BigEndian.AppendUint16([]byte{2, 0}, operation), arguments...)
	if _, err := conn.Write(appendSized32(nil, request)); err != nil {
		return nil, err
	}
	message, err := readSized32(conn, 4)
	if err != nil {
		return nil, fmt.Errorf("the KCM server did not answer: %w", err)
	}
	reply := bigEndian(message)
	switch status := int32(cmp.Or(reply.uint32(), reply.uint32())); {
	case slices.Contains(kcmAbsent, status):
		return nil, fs.ErrNotExist
	case status != 0:
		return nil, fmt.Errorf("the KCM server answered with the error %d", status)
	}
	return reply.rest, nil
}

func beforeNUL(data []byte) string {
	text, _, _ := strings.Cut(string(data), "\x00")
	return text
}
