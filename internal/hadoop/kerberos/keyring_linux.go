package kerberos

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The names under which MIT keeps things in the kernel's keyrings. A collection is a keyring of
// caches, and a cache is a keyring with a key for each ticket.
const (
	collectionPrefix     = "_krb_"
	persistentCollection = "_krb"
	primaryKey           = "krb_ccache:primary"
	ownerKey             = "__krb5_princ__"
	offsetKey            = "__krb5_time_offsets__"
)

// openKeyring reads KEYRING:ANCHOR:COLLECTION, KEYRING:ANCHOR:COLLECTION:CACHE, or the older
// KEYRING:COLLECTION.
func openKeyring(name string) (collection, error) {
	anchor, name, hasAnchor := strings.Cut(name, ":")
	if !hasAnchor {
		anchor, name = "legacy", anchor
	}
	name, only, isOne := strings.Cut(name, ":")

	// Only a thread that has linked a keyring to its own may read what is in it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ring, err := findCollection(anchor, name)
	if err != nil {
		return collection{}, err
	}
	keys, err := listKeys(ring)
	if err != nil {
		return collection{}, err
	}
	primary, caches := cmp.Or(name, "tkt"), map[string]cache{}
	for _, key := range keys {
		if key.name == primaryKey {
			content := bigEndian(key.content)
			content.uint32() // its version
			primary = string(content.sized32())
		} else if key.isKeyring {
			if caches[key.name], err = readKeyringCache(key.id); err != nil {
				return collection{}, err
			}
		}
	}
	read := func(name string) (cache, error) {
		if len(caches[name].owner.name.NameString) == 0 {
			return cache{}, fs.ErrNotExist
		}
		return caches[name], nil
	}
	if isOne {
		return collection{primary: only, read: read}, nil
	}
	return collection{primary: primary, read: read, names: func() []string { return slices.Sorted(maps.Keys(caches)) }}, nil
}

// findCollection returns a collection's keyring, which it links to the thread's.
func findCollection(anchor, name string) (ring int, err error) {
	switch description := collectionPrefix + name; anchor {
	case "session", "legacy":
		ring, err = unix.KeyctlSearch(unix.KEY_SPEC_SESSION_KEYRING, "keyring", description, 0)
	case "user":
		ring, err = unix.KeyctlSearch(unix.KEY_SPEC_USER_KEYRING, "keyring", description, unix.KEY_SPEC_THREAD_KEYRING)
	case "persistent":
		ring, err = findPersistentCollection(cmp.Or(name, strconv.Itoa(os.Geteuid())))
	default:
		return 0, fmt.Errorf("kinit shares only persistent, user and session keyrings with other programs, and not %q", anchor)
	}
	if isGone(err) {
		return 0, fs.ErrNotExist
	}
	return ring, err
}

func findPersistentCollection(user string) (int, error) {
	uid, err := strconv.Atoi(user)
	if err != nil {
		return 0, fmt.Errorf("%q is not a user id", user)
	}
	parent, err := unix.KeyctlInt(unix.KEYCTL_GET_PERSISTENT, uid, unix.KEY_SPEC_THREAD_KEYRING, 0, 0)
	if errors.Is(err, unix.ENOTSUP) && uid == os.Geteuid() {
		parent = unix.KEY_SPEC_USER_KEYRING // where MIT goes if the kernel has no persistent keyrings
	} else if err != nil {
		return 0, err
	}
	return unix.KeyctlSearch(parent, "keyring", persistentCollection, unix.KEY_SPEC_THREAD_KEYRING)
}

// isGone reports a key that is absent, or that the kernel has retired because its ticket has ended.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOKEY) || errors.Is(err, unix.EKEYEXPIRED) || errors.Is(err, unix.EKEYREVOKED)
}

func readKeyringCache(ring int) (c cache, err error) {
	keys, err := listKeys(ring)
	if i := slices.IndexFunc(keys, func(key kernelKey) bool { return key.name == ownerKey }); i >= 0 {
		c.owner = parsePrincipal(bigEndian(keys[i].content), latestCacheVersion)
	}
	for _, key := range keys {
		if key.name == offsetKey {
			c.offset = bigEndian(key.content).seconds()
		} else if key.name != ownerKey {
			c.add(bigEndian(key.content), latestCacheVersion)
		}
	}
	return c, err
}

type kernelKey struct {
	id        int
	name      string
	isKeyring bool
	content   []byte
}

// listKeys returns what a keyring holds. The kernel describes a key as TYPE;UID;GID;PERMISSIONS;NAME.
func listKeys(ring int) ([]kernelKey, error) {
	ids, err := readKey(ring)
	if err != nil && !isGone(err) {
		return nil, err
	}
	var keys []kernelKey
	for list := (&fields{rest: ids, order: binary.NativeEndian}); len(list.rest) >= 4; {
		id := int(int32(list.uint32()))
		description, describeErr := unix.KeyctlString(unix.KEYCTL_DESCRIBE, id)
		content, readErr := readKey(id)
		if err := cmp.Or(describeErr, readErr); isGone(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		parts := strings.SplitN(description, ";", 5)
		keys = append(keys, kernelKey{id: id, name: parts[len(parts)-1], isKeyring: parts[0] == "keyring", content: content})
	}
	return keys, nil
}

// readKey asks until its buffer is large enough, since each answer gives the size.
func readKey(id int) ([]byte, error) {
	var content []byte
	for {
		size, err := unix.KeyctlBuffer(unix.KEYCTL_READ, id, content, 0)
		if err != nil {
			return nil, err
		} else if size <= len(content) {
			return content[:size], nil
		}
		content = make([]byte, size)
	}
}
