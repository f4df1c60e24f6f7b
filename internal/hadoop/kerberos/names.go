package kerberos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// A rule is DEFAULT, or RULE:[components:format](filter)s/from/to/g/L with all after ] optional.
var (
	rulePattern   = lazyregexp.New(`DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?/?(L)?`)
	numberPattern = lazyregexp.New(`\$(\d+)`)
)

// ShortName maps a principal to a user name by the rules of hadoop.security.auth_to_local. If none
// applies it gives the first component, since clients often lack the rules that servers have.
func ShortName(principal, defaultRealm, rules string) (string, error) {
	name, realm, _ := strings.Cut(principal, "@")
	parts := append([]string{realm}, strings.Split(name, "/")...)
	for _, rule := range rulePattern().FindAllStringSubmatch(rules, -1) {
		if rule[0] == "DEFAULT" {
			if realm == defaultRealm {
				break
			}
			continue
		}
		short, err := applyRule(rule, parts)
		if err != nil {
			return "", fmt.Errorf("hadoop.security.auth_to_local: %s: %w", rule[0], err)
		}
		if short != "" {
			return short, nil
		}
	}
	return parts[1], nil
}

// applyRule returns "" if the rule does not apply. parts holds the realm and then the components.
func applyRule(rule, parts []string) (string, error) {
	count, format, filter, from, to, everywhere, lower := rule[1], rule[2], rule[3], rule[4], rule[5], rule[6] != "", rule[7] != ""
	if count != strconv.Itoa(len(parts)-1) {
		return "", nil
	}
	name := numberPattern().ReplaceAllStringFunc(format, func(reference string) string {
		if index, err := strconv.Atoi(reference[1:]); err == nil && index < len(parts) {
			return parts[index]
		}
		return reference
	})
	if filter != "" {
		if matches, err := regexp.MatchString("^(?:"+filter+")$", name); err != nil || !matches {
			return "", err
		}
	}
	if from != "" {
		pattern, err := regexp.Compile(from)
		if err != nil {
			return "", err
		}
		to = numberPattern().ReplaceAllString(to, "$${$1}") // Java reads $1x as group 1 and then x
		if everywhere {
			name = pattern.ReplaceAllString(name, to)
		} else if match := pattern.FindStringSubmatchIndex(name); match != nil {
			name = name[:match[0]] + string(pattern.ExpandString(nil, to, name, match)) + name[match[1]:]
		}
	}
	if lower {
		name = strings.ToLower(name)
	}
	return name, nil
}
