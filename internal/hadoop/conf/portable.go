package conf

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

var (
	portablePrefixes = []string{
		"yarn.", "dfs.", "ipc.", "hadoop.rpc.", "hadoop.security.", "hadoop.kms.",
		"fs.defaultFS", "fs.viewfs.", trustStoreKey, "bobbin.",
	}
	credentialWords = lazyregexp.New(`(?i)password|secret|credential|zk-auth`)
	// urlPassword matches a URL up to the end of its password. The keys of object stores have slashes
	// in them, so only a port's digits show that a slash has begun the path.
	urlPassword = lazyregexp.New(`(://[^/:@\s\[]*):(?:\d*[^\d/@\s,;][^@\s,;]*|\d*)@`)
)

// Portable returns the properties that a container needs to reach the cluster. It leaves out other
// products' settings and anything that looks like a credential, because the result is shipped.
func (c Conf) Portable() Conf {
	portable := Conf{}
	for key := range c {
		if key = currentName(key); c.isPortable(key) {
			portable[key] = WithoutPasswords(cmp.Or(c[key], c[formerNames[key]]))
		}
	}
	return portable
}

func (c Conf) isPortable(key string) bool {
	// The name of a link ends in a path, which may hold any word.
	if strings.HasPrefix(key, MountTablePrefix) || c.namesMountingClass(key) {
		return true
	}
	wanted := slices.ContainsFunc(portablePrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	return wanted && !credentialWords().MatchString(key)
}

// WithoutPasswords returns a text without the password of any URL in it.
func WithoutPasswords(value string) string { return urlPassword().ReplaceAllString(value, "$1@") }
