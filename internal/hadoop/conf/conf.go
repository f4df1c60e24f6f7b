// Package conf reads Hadoop's XML configuration files, such as core-site.xml and yarn-site.xml, the
// way Hadoop's own clients do. From them it derives the addresses of YARN's resource managers and
// of HDFS's name nodes.
package conf

import (
	"math"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// Conf maps each property's name to its value, with variables already expanded. Read it through its
// methods, which accept every spelling of a name or a value that Hadoop does. The map itself keeps the
// space around a value, which has a meaning in an access control list.
type Conf map[string]string

// Get returns a property's value without surrounding space, or fallback if it is unset or empty. A
// property that Hadoop has renamed answers to either name.
func (c Conf) Get(key, fallback string) string {
	key = currentName(key)
	for _, name := range []string{key, formerNames[key]} {
		if value := strings.TrimSpace(c[name]); value != "" {
			return value
		}
	}
	return fallback
}

// Bool returns a property that is true or false in any case. As in Hadoop, any other value gives
// the fallback.
func (c Conf) Bool(key string, fallback bool) bool {
	switch strings.ToLower(c.Get(key, "")) {
	case "true":
		return true
	case "false":
		return false
	}
	return fallback
}

var hexadecimal = lazyregexp.New(`^(-?)0[xX]([0-9a-fA-F]+)$`)

// Int returns a whole-number property, which is decimal or starts with 0x, or fallback if it is
// unset or not a number.
func (c Conf) Int(key string, fallback int64) int64 {
	digits, base := c.Get(key, ""), 10
	if match := hexadecimal().FindStringSubmatch(digits); match != nil {
		digits, base = match[1]+match[2], 16
	}
	if n, err := strconv.ParseInt(digits, base, 64); err == nil {
		return n
	}
	return fallback
}

// Float returns a numeric property, which may end in Java's f or d, or fallback if it is unset or
// not a finite number.
func (c Conf) Float(key string, fallback float64) float64 {
	f, err := strconv.ParseFloat(strings.TrimRight(c.Get(key, ""), "fFdD"), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return fallback
	}
	return f
}

// List returns the items of a property, trimmed, without empty ones. Commas or line breaks separate
// them.
func (c Conf) List(key string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(c.Get(key, ""), func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Kerberos reports whether the cluster authenticates users with Kerberos.
func (c Conf) Kerberos() bool {
	return strings.EqualFold(c.Get("hadoop.security.authentication", "simple"), "kerberos")
}

// HTTPS reports whether YARN's web endpoints use TLS.
func (c Conf) HTTPS() bool {
	return strings.EqualFold(c.Get("yarn.http.policy", "HTTP_ONLY"), "HTTPS_ONLY")
}

// Protections returns the RPC protections that the site accepts, in lower case and in its order of
// preference: authentication, integrity or privacy.
func (c Conf) Protections() []string {
	protections := c.List("hadoop.rpc.protection")
	if len(protections) == 0 {
		return []string{"authentication"}
	}
	for i, protection := range protections {
		protections[i] = strings.ToLower(protection)
	}
	return protections
}
