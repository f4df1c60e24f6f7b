package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// collection is the ticket caches that one name stands for. All kinds but FILE can hold one for each
// of several principals.
type collection struct {
	// primary is the cache that kinit or kswitch last chose.
	primary string
	// names lists the caches. It is nil if the name picked out one.
	names func() []string
	// read fails with fs.ErrNotExist if kinit has not filled the cache.
	read func(name string) (cache, error)
}

// cacheName returns the name of the ticket cache, as kinit finds it.
func cacheName(s settings) (string, error) {
	if name := os.Getenv("KRB5CCNAME"); name != "" {
		return name, nil
	}
	return s.path("default_ccache_name", "/tmp/krb5cc_%{uid}")
}

// findCache returns the wanted principal's cache if the collection has one, and otherwise the primary.
func findCache(name, wanted string, s settings) (cache, error) {
	caches, err := openCollection(name, s)
	if err != nil {
		return cache{}, adviseOnCache(err, name)
	}
	primary, err := caches.read(caches.primary)
	if wanted != "" && caches.names != nil && !primary.owner.isNamed(wanted, s.defaultRealm()) {
		for _, name := range caches.names() {
			if other, err := caches.read(name); err == nil && other.owner.isNamed(wanted, s.defaultRealm()) {
				return other, nil
			}
		}
	}
	return primary, adviseOnCache(err, name)
}

func adviseOnCache(err error, name string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("no Kerberos ticket: run `kinit -c %s`, or name a keytab in BOBBIN_KEYTAB: %w", name, err)
	case errors.Is(err, errDamaged):
		return fmt.Errorf("the ticket cache %s is damaged: run kinit", name)
	}
	return fmt.Errorf("cannot read the ticket cache %s: %w: set KRB5CCNAME to FILE:/some/path and run kinit", name, err)
}

func openCollection(name string, s settings) (collection, error) {
	switch kind, rest, hasKind := strings.Cut(name, ":"); {
	case !hasKind || filepath.IsAbs(name):
		return collection{primary: name, read: readCacheFile}, nil
	case kind == "FILE":
		return collection{primary: rest, read: readCacheFile}, nil
	case kind == "DIR":
		return openFolder(rest)
	case kind == "KEYRING":
		return openKeyring(rest)
	case kind == "KCM":
		return kcm(cmp.Or(s.value("libdefaults", "kcm_socket"), defaultKCMSocket)).open(rest)
	default:
		return collection{}, fmt.Errorf("only the types FILE, DIR, KEYRING and KCM can be read, not %s", kind)
	}
}

func readCacheFile(path string) (cache, error) {
	data, err := readFile(path)
	if err != nil {
		return cache{}, err
	}
	return parseCache(data)
}

// openFolder opens DIR:FOLDER, whose file "primary" names one of its caches, or DIR::FILE.
func openFolder(folder string) (collection, error) {
	const prefix = "tkt" // of every cache's name, and the whole of the first's
	if path, isOne := strings.CutPrefix(folder, ":"); isOne {
		return collection{primary: path, read: readCacheFile}, nil
	}
	chosen, err := readFile(filepath.Join(folder, "primary"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return collection{}, err
	}
	primary, _, _ := strings.Cut(string(chosen), "\n")
	return collection{
		primary: cmp.Or(primary, prefix),
		names: func() []string {
			names, _ := fs.Glob(os.DirFS(folder), prefix+"*")
			return names
		},
		read: func(name string) (cache, error) { return readCacheFile(filepath.Join(folder, name)) },
	}, nil
}
