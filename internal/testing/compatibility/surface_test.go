package compatibility

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const surfaceFile = releaseFolder + "/surface.txt"

var record = flag.String("record", "", "rewrite surface.txt, as the surface of the release with this name")

func TestTheLastReleasesSurfaceIsKept(t *testing.T) {
	t.Parallel()
	today := surface{}
	listGoAPI(t, today)
	listCommands(t, today)
	listSpecKeys(t, today)
	listRoutes(t, today, readFile(t, *source, "docs/openapi.yaml"))

	changelog := readFile(t, changelogFile)
	releases := releasesIn(changelog)
	require.NotEmpty(t, releases, "CHANGELOG.md names no release")
	if *record != "" {
		require.Equal(t, releases[0], *record, "Only the newest release in CHANGELOG.md can be recorded. Give it a heading first.")
		require.NoError(t, os.WriteFile(surfaceFile, []byte(fmt.Sprintf(surfaceHeader, *record)+today.String()), 0o644))
	}
	listing := readFile(t, surfaceFile)
	require.True(t, strings.HasPrefix(listing, fmt.Sprintf(surfaceHeader, releases[0])),
		"The newest release in CHANGELOG.md is %[1]s, but surface.txt lists another. Run: make surface VERSION=%[1]s", releases[0])
	released, err := parseSurface(listing)
	require.NoError(t, err)
	if complaint := unannouncedBreaks(released, today, changelog); complaint != "" {
		t.Error(complaint)
	}
}

const surfaceHeader = `# What a program may depend on in release %s, as "NAME :: FACT".
# "make surface" writes this file when a release is made. Do not edit it.
`

// A surface maps the name of each thing that a program can depend on, such as
// "am.Submit" or "bobbin run --memory", to the facts that are true of it.
type surface map[string][]string

const separator = " :: "

func (s surface) add(name, format string, args ...any) {
	if fact := fmt.Sprintf(format, args...); !slices.Contains(s[name], fact) {
		s[name] = append(s[name], fact)
		slices.Sort(s[name])
	}
}

// String returns one fact a line, in order.
func (s surface) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		for _, fact := range s[name] {
			text.WriteString(name + separator + fact + "\n")
		}
	}
	return text.String()
}

func parseSurface(text string) (surface, error) {
	s := surface{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		name, fact, found := strings.Cut(strings.TrimSpace(line), separator)
		if !found {
			return nil, fmt.Errorf("the line %q is not NAME%sFACT", line, separator)
		}
		s.add(name, "%s", fact)
	}
	if len(s) == 0 {
		return nil, fmt.Errorf("the listing has no NAME%sFACT", separator)
	}
	return s, nil
}

// unannouncedBreaks describes the released facts that are not true today and
// have no upgrade step. It returns "" if there are none.
func unannouncedBreaks(released, today surface, changelog string) string {
	named := namesInUpgradeSteps(changelog)
	// When a thing has gone, so have its fields or flags, and one step serves for all.
	ownerHasGone := func(name string) bool {
		for i, char := range name {
			if owner := name[:i]; strings.ContainsRune(". [", char) && released[owner] != nil && today[owner] == nil {
				return true
			}
		}
		return false
	}
	var details, steps strings.Builder
	for _, name := range slices.Sorted(maps.Keys(released)) {
		lost := slices.DeleteFunc(without(released[name], today[name]), func(fact string) bool {
			return slices.ContainsFunc(today[name], func(now string) bool { return admitsMore(fact, now) })
		})
		if len(lost) == 0 || named[name] || ownerHasGone(name) {
			continue
		}
		change := "has changed"
		if today[name] == nil {
			change = "has gone"
		}
		fmt.Fprintf(&details, "%s %s\n", name, change)
		for _, fact := range lost {
			fmt.Fprintf(&details, "  was: %s\n", fact)
		}
		for _, fact := range without(today[name], released[name]) {
			fmt.Fprintf(&details, "  now: %s\n", fact)
		}
		fmt.Fprintf(&steps, "- `%s` %s. (Say what a user must do.)\n", name, change)
	}
	if details.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("Programs written for the last release may break:\n\n%s\n"+
		"Undo each change, or add its step to CHANGELOG.md, under %q in %q:\n\n%s", &details, upgradeSteps, unreleased, &steps)
}

var endsInList = regexp.MustCompile(`^(requires.*|.*with the credentials) \[(.*)\]$`)

// admitsMore reports whether a fact has changed only by requiring less of a caller, or by taking more credentials.
func admitsMore(released, today string) bool {
	was, now := endsInList.FindStringSubmatch(released), endsInList.FindStringSubmatch(today)
	if was == nil || now == nil || was[1] != now[1] {
		return false
	}
	before, after := strings.Fields(was[2]), strings.Fields(now[2])
	if strings.HasPrefix(was[1], "requires") {
		return len(without(after, before)) == 0
	}
	return len(before) > 0 && len(without(before, after)) == 0 // A route that took none was open to all.
}

func without(facts, others []string) []string {
	return slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return slices.Contains(others, fact) })
}

// These are the headings of CHANGELOG.md that the tests read.
const (
	unreleased   = "## Unreleased"
	upgradeSteps = "### Upgrade steps"
)

var (
	// Comments and fenced examples are not the changelog's own words.
	commentOrExample = regexp.MustCompile("(?s)<!--.*?-->|```.*?```")
	inBackticks      = regexp.MustCompile("`([^`]+)`")
)

// namesInUpgradeSteps returns each whole text that the unreleased upgrade steps put in backticks.
func namesInUpgradeSteps(changelog string) map[string]bool {
	var release, part string
	var steps strings.Builder
	for line := range strings.Lines(commentOrExample.ReplaceAllString(changelog, "")) {
		switch {
		case strings.HasPrefix(line, "## "):
			release, part = strings.TrimSpace(line), ""
		case strings.HasPrefix(line, "### "):
			part = strings.TrimSpace(line)
		case release == unreleased && part == upgradeSteps:
			steps.WriteString(line)
		}
	}
	named := map[string]bool{}
	for _, match := range inBackticks.FindAllStringSubmatch(steps.String(), -1) {
		// A name of several words may be wrapped over two lines.
		named[strings.Join(strings.Fields(match[1]), " ")] = true
	}
	return named
}

// releasesIn returns the first word of each release's heading, newest first.
func releasesIn(changelog string) (releases []string) {
	for line := range strings.Lines(commentOrExample.ReplaceAllString(changelog, "")) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "##" && strings.TrimSpace(line) != unreleased {
			releases = append(releases, words[1])
		}
	}
	return releases
}
