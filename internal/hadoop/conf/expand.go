package conf

import (
	"os"
	"os/user"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

const (
	// maxSubstitutions bounds the work on one value, so that properties that refer to each other
	// cannot loop for ever.
	maxSubstitutions = 64
	maxValueSize     = 1 << 20
)

// variable matches an innermost reference, so that ${a.${b}} resolves b first.
var variable = lazyregexp.New(`\$\{([^}$ ]+)\}`)

func expandAll(raw map[string]string) Conf {
	expanded := make(Conf, len(raw))
	for key, value := range raw {
		// In the target of such a link, ${name} is a group of its regular expression.
		if !strings.HasPrefix(key, MountTablePrefix) || !strings.Contains(key, ".linkRegex.") {
			value = expand(key, raw)
		}
		expanded[key] = value
	}
	return expanded
}

// expand returns a property's value with its references replaced. Like Hadoop, it stops without an
// error at one that has no value, because the files also hold settings for daemons, whose variables
// a client cannot know. A value that keeps expanding is returned as written, and causes an error
// only if an address needs it.
func expand(key string, raw map[string]string) string {
	result := raw[key]
	for range maxSubstitutions {
		match := variable().FindStringSubmatchIndex(result)
		if match == nil {
			return result
		}
		replacement, ok := lookup(result[match[2]:match[3]], raw)
		if !ok {
			return result
		}
		// In an access control list, a space is what parts the users from the groups.
		if !strings.HasSuffix(key, ".acl") {
			replacement = strings.TrimSpace(replacement)
		}
		if result = result[:match[0]] + replacement + result[match[1]:]; len(result) > maxValueSize {
			break
		}
	}
	return raw[key]
}

func lookup(name string, raw map[string]string) (string, bool) {
	if reference, ok := strings.CutPrefix(name, "env."); ok {
		if value, ok := lookupEnv(reference); ok {
			return value, true
		}
	} else if value, ok := javaProperty(name); ok {
		return value, true
	}
	name = currentName(name)
	if value, ok := raw[name]; ok {
		return value, true
	}
	value, ok := defaults[name]
	return value, ok
}

// lookupEnv resolves NAME, NAME-default (if unset) and NAME:-default (if unset or empty).
func lookupEnv(reference string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(reference, "-")
	if !hasFallback {
		return os.LookupEnv(name)
	}
	name, emptyIsUnset := strings.CutSuffix(name, ":")
	if value, ok := os.LookupEnv(name); ok && (value != "" || !emptyIsUnset) {
		return value, true
	}
	return fallback, true
}

// javaProperty stands in for the system properties that a Java client would have.
func javaProperty(name string) (string, bool) {
	switch name {
	case "user.name":
		if current, err := user.Current(); err == nil {
			return current.Username, true
		}
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "user.dir":
		dir, err := os.Getwd()
		return dir, err == nil
	case "hadoop.home.dir":
		return os.LookupEnv("HADOOP_HOME")
	case "java.io.tmpdir":
		return os.TempDir(), true
	}
	return "", false
}
