// Package conf reads Hadoop's XML configuration files, such as core-site.xml and yarn-site.xml, the
// way Hadoop's own clients do. From them it derives the addresses of YARN's resource managers and
// of HDFS's name nodes.
package conf

import (
	"strconv"
	"strings"
)

// Conf maps each property's name to its value, with variables already expanded.
type Conf map[string]string

// Get returns a property's value without surrounding space, or fallback if it is unset or empty.
func (c Conf) Get(key, fallback string) string {
	if value := strings.TrimSpace(c[key]); value != "" {
		return value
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

// Int returns a whole-number property, or fallback if it is unset or not a number.
func (c Conf) Int(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(c.Get(key, ""), 10, 64); err == nil {
		return n
	}
	return fallback
}

// Float returns a numeric property, or fallback if it is unset or not a number.
func (c Conf) Float(key string, fallback float64) float64 {
	if f, err := strconv.ParseFloat(c.Get(key, ""), 64); err == nil {
		return f
	}
	return fallback
}

// List returns the items of a comma-separated property, trimmed, without empty ones.
func (c Conf) List(key string) []string {
	var items []string
	for item := range strings.SplitSeq(c[key], ",") {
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
