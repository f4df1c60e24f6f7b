package main

import (
	"regexp"
	"strings"
)

var (
	// releaseTag matches a release, perhaps a pre-release, and perhaps the number of commits since. A
	// release needs its "v" or a dot, because a commit's hash may be all digits.
	releaseTag   = regexp.MustCompile(`^(?:v(\d+(?:\.\d+)*)|(\d+(?:\.\d+)+))(?:[-.]?(alpha|beta|rc|a|b)\.?(\d*))?(?:-(\d+)(-g[0-9a-f]+))?([-+_].*)?$`)
	word         = regexp.MustCompile(`[a-z0-9]+`)
	leadingZeros = regexp.MustCompile(`\b0+(\d+)\b`)
	preReleases  = map[string]string{"alpha": "a", "a": "a", "beta": "b", "b": "b", "rc": "rc"}
)

// pythonVersion turns what "git describe" prints, or any other text, into a version in the normal form
// of PEP 440. Whatever has no place in such a version becomes its local part, after a "+".
func pythonVersion(described string) string {
	version, rest := "0", strings.ToLower(described)
	if parts := releaseTag.FindStringSubmatch(rest); parts != nil {
		release, kind, number, commits := parts[1]+parts[2], parts[3], parts[4], parts[5]
		version, rest = withoutLeadingZeros(release), parts[6]+parts[7]
		if kind != "" {
			version += preReleases[kind] + withoutLeadingZeros("0"+number)
		}
		if commits != "" {
			version += ".post" + withoutLeadingZeros(commits)
		}
	}
	if local := word.FindAllString(rest, -1); local != nil {
		version += "+" + withoutLeadingZeros(strings.Join(local, "."))
	}
	return version
}

func withoutLeadingZeros(numbers string) string { return leadingZeros.ReplaceAllString(numbers, "$1") }
