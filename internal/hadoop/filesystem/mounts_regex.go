package filesystem

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// A regexLink is a linkRegex: it takes the paths that match a pattern, and its target may use the
// pattern's groups.
type regexLink struct {
	link
	pattern string
	// interceptors each rewrite the target once its groups are filled in.
	interceptors []string
}

// newRegexLink reads the end of the property's name, which is PATTERN or INTERCEPTORS#.PATTERN.
func newRegexLink(text string, l link) regexLink {
	interceptors, pattern, found := strings.Cut(text, "#.")
	if !found {
		return regexLink{link: l, pattern: text}
	}
	return regexLink{link: l, pattern: pattern, interceptors: strings.FieldsFunc(interceptors, func(r rune) bool { return r == ';' })}
}

// match returns the plain link that this one comes to for a name, and the rest of the name. The link
// is nil if the name is not for this one.
func (r regexLink) match(name string) (matched *link, rest string, err error) {
	pattern, err := regexp.Compile(r.pattern)
	if err != nil {
		return nil, "", err
	}
	matches := pattern.FindAllStringSubmatchIndex(name, -1)
	if matches == nil {
		return nil, "", nil
	}
	// In Hadoop the first match gives the groups, and the last says where the rest begins.
	target := fillGroups(r.target, pattern, name, matches[0])
	for _, interceptor := range r.interceptors {
		if target, err = intercept(interceptor, target); err != nil {
			return nil, "", err
		}
	}
	if !isJavaURL(target) {
		return nil, "", nil // Hadoop goes on to the other links.
	}
	return &link{key: r.key, target: target}, name[matches[len(matches)-1][1]:], nil
}

var groupReference = lazyregexp.New(`\$(?:\{\w+\}|\w+)`)

// fillGroups replaces each $1, $name or ${name} whose group took part in the match.
func fillGroups(target string, pattern *regexp.Regexp, name string, match []int) string {
	return groupReference().ReplaceAllStringFunc(target, func(reference string) string {
		label := strings.Trim(reference, "${}")
		group, err := strconv.Atoi(label)
		if err != nil {
			group = pattern.SubexpIndex(label)
		}
		if group < 0 || group > pattern.NumSubexp() || match[2*group] < 0 {
			return reference
		}
		return name[match[2*group]:match[2*group+1]]
	})
}

// javaReplacement matches the parts of a replacement that Java and Go write differently.
var javaReplacement = lazyregexp.New(`\\.|\$\d`)

// intercept applies the only interceptor that Hadoop has: replaceresolveddstpath:PATTERN:REPLACEMENT.
func intercept(interceptor, target string) (string, error) {
	parts := strings.Split(interceptor, ":")
	if len(parts) != 3 || !strings.EqualFold(strings.TrimSpace(parts[0]), "replaceresolveddstpath") {
		return "", fmt.Errorf("the interceptor %q is not replaceresolveddstpath:PATTERN:REPLACEMENT", interceptor)
	}
	pattern, err := regexp.Compile(parts[1])
	if err != nil {
		return "", err
	}
	return pattern.ReplaceAllString(target, javaReplacement().ReplaceAllStringFunc(parts[2], func(part string) string {
		if part[0] == '$' {
			return "${" + part[1:] + "}"
		}
		return strings.ReplaceAll(part[1:], "$", "$$")
	})), nil
}

// isJavaURL reports whether Java's URI class, which is stricter than Go's parser, accepts a text.
func isJavaURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && !strings.ContainsAny(text, " \"<>\\^`{|}") && !strings.ContainsAny(parsed.RawPath, "[]")
}
