package login

import (
	"errors"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// matchesPrincipal reports whether a server's name fits one of Hadoop's patterns. A server does not
// name its realm, which the client's own settings decide. So the name may fit with the default
// realm, or fit the pattern less any realm that it names.
func matchesPrincipal(pattern, name, defaultRealm string) (bool, error) {
	whole, err := compileGlob(pattern)
	if err != nil {
		return false, err
	}
	nameOnly, err := compileGlob(realmOfPattern().ReplaceAllString(pattern, ""))
	return whole.MatchString(name+"@"+defaultRealm) || err == nil && nameOnly.MatchString(name), nil
}

// realmOfPattern matches from an @ to the end of its alternative.
var realmOfPattern = lazyregexp.New(`\\?@([^{},]|\{[^{}]*\})*`)

// globPart matches an escaped character, a whole set in brackets, or any one character.
var globPart = lazyregexp.New(`(?s)\\.|\[(\\.|[^\]\\])+\]|.`)

// compileGlob reads Hadoop's glob syntax: * and ?, which match a slash too; [a-z], [!a-z] and
// [^a-z]; {one,other}, which may nest; and \ before a character that means itself.
func compileGlob(glob string) (*regexp.Regexp, error) {
	var expression strings.Builder
	depth := 0
	for _, part := range globPart().FindAllString(glob, -1) {
		switch {
		case part == `\` || part == "[":
			return nil, errors.New("nothing completes its " + part)
		case part == "*":
			part = ".*"
		case part == "?":
			part = "."
		case part == "{":
			part, depth = "(?:", depth+1
		case part == "," && depth > 0:
			part = "|"
		case part == "}" && depth > 0:
			part, depth = ")", depth-1
		case strings.HasPrefix(part, "[!"):
			part = "[^" + part[2:]
		case part[0] != '[' && part[0] != '\\':
			part = regexp.QuoteMeta(part)
		}
		expression.WriteString(part)
	}
	if depth > 0 {
		return nil, errors.New("nothing completes its {")
	}
	return regexp.Compile("^(?:" + expression.String() + ")$")
}
