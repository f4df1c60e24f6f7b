//go:build yarnsecure && linux

package kerberos

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// removeKeyrings removes the keyrings that kinit has made for a collection.
func removeKeyrings(t *testing.T, collection string) {
	for _, anchor := range []int{unix.KEY_SPEC_USER_KEYRING, unix.KEY_SPEC_SESSION_KEYRING} {
		for _, name := range []string{collectionPrefix + collection, collection} {
			if ring, err := unix.KeyctlSearch(anchor, "keyring", name, 0); err == nil {
				if _, err := unix.KeyctlInt(unix.KEYCTL_UNLINK, ring, anchor, 0, 0); err != nil {
					t.Logf("the keyring %s remains: %v", name, err)
				}
			}
		}
	}
}

// kcmServer is enough of a KCM server for MIT's programs. It only stores what they send.
type kcmServer struct {
	mu      sync.Mutex
	primary string
	names   []string
	owners  map[string]string
	tickets map[string][]string
}

func startKCM(t *testing.T) string {
	dir, err := os.Getwd()
	require.NoError(t, err)
	server := &kcmServer{primary: "first\x00", owners: map[string]string{}, tickets: map[string][]string{}}
	return serveConnections(t, "unix", filepath.Join(dir, "kcm"), func(conn net.Conn) {
		for {
			request, err := readSized32(conn, 0)
			if err != nil {
				return
			}
			result, status := server.answer(binary.BigEndian.Uint16(request[2:]), string(request[4:]))
			reply := appendSized32(nil, append(binary.BigEndian.AppendUint32(nil, uint32(status)), result...))
			_, _ = conn.Write(slices.Insert(reply, 4, 0, 0, 0, 0))
		}
	})
}

func (k *kcmServer) answer(operation uint16, arguments string) (result string, status int32) {
	const newName, initialize, store, setDefault, setOffset, noFile, unsupported = 3, 4, 6, 21, 23, -1765328189, -1765328188
	k.mu.Lock()
	defer k.mu.Unlock()
	name := arguments[:strings.IndexByte(arguments, 0)+1]
	rest := arguments[len(name):]
	// An id is an index, written out to the size of an id.
	ids := func(list []string) (all string) {
		for i := range list {
			all += strings.Repeat(string(rune('a'+i)), kcmIDSize)
		}
		return all
	}
	switch operation {
	case newName:
		return fmt.Sprintf("cache%d\x00", len(k.names)), 0
	case initialize:
		if k.owners[name] == "" {
			k.names = append(k.names, name)
		}
		k.owners[name], k.tickets[name] = rest, nil
	case store:
		k.tickets[name] = append(k.tickets[name], rest)
	case setDefault:
		k.primary = name
	case setOffset:
	case kcmGetDefaultCache:
		return k.primary, 0
	case kcmListCaches:
		return ids(k.names), 0
	case kcmGetCacheName:
		return k.names[rest[0]-'a'], 0
	case kcmGetPrincipal:
		if k.owners[name] == "" {
			return "", noFile
		}
		return k.owners[name], 0
	case kcmListTickets:
		return ids(k.tickets[name]), 0
	case kcmGetTicket:
		return k.tickets[name][rest[0]-'a'], 0
	default:
		return "", unsupported
	}
	return "", 0
}
