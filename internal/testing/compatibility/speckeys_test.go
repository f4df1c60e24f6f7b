package compatibility

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// noSuchKey is like no real key, so "bobbin validate" answers it with a list of them all.
	noSuchKey = "zzzzzzzzzzzzzzzz"
	// keysIntroduction comes before that list.
	keysIntroduction = "the keys here are "
)

// minimalSpecs have a part of each kind between them. They set only what they
// must, so that "bobbin validate" fills in the defaults.
var minimalSpecs = []string{
	`services: {NAME: {resources: {memory: 1}, script: given, ready: {port: 1}, files: {NAME: "hdfs:///given"}}}`,
	`services: {NAME: {resources: {memory: 1}, script: given, tasks: {count: 1}}}`,
}

// listSpecKeys adds the keys that the program accepts in a spec, and their
// defaults. In a key's name, NAME stands for a name of the user's choosing.
func listSpecKeys(t *testing.T, s surface) {
	u := newUser(t)
	var explore func(path []string)
	explore = func(path []string) {
		keys := keysUnder(u, path)
		if keys == nil && len(path) > 0 {
			path = append(slices.Clone(path), "NAME")
			keys = keysUnder(u, path)
		}
		for _, key := range keys {
			child := append(slices.Clone(path), key)
			s.add(strings.Join(child, "."), "spec key")
			explore(child)
		}
	}
	explore(nil)
	require.Contains(t, s, "services", "bobbin validate no longer answers an unknown key with %q", keysIntroduction)

	var addDefaults func(prefix string, values map[string]any)
	addDefaults = func(prefix string, values map[string]any) {
		for key, value := range values {
			if inner, nested := value.(map[string]any); nested {
				addDefaults(prefix+key+".", inner)
			} else {
				s.add(prefix+key, "is %#v in a minimal spec", value)
			}
		}
	}
	for _, spec := range minimalSpecs {
		var resolved map[string]any
		require.NoError(t, validate(u, spec, &resolved))
		addDefaults("", resolved)
	}
}

// keysUnder returns the keys that a spec may have at a path, or nil if no fixed keys go there.
func keysUnder(u user, path []string) []string {
	path = append(slices.Clone(path), noSuchKey)
	text := "{" + strings.Join(path, ": {") + ": 1" + strings.Repeat("}", len(path))
	var answer struct {
		Problems []struct{ Key, Message string }
	}
	require.Error(u.t, validate(u, text, &answer), "this spec has nothing to run: %s", text)
	for _, problem := range answer.Problems {
		if _, keys, found := strings.Cut(problem.Message, keysIntroduction); found && problem.Key == strings.Join(path, ".") {
			return strings.Split(keys, ", ")
		}
	}
	return nil
}

// validate decodes what "bobbin validate --json" prints, and returns an error if the spec was refused.
func validate(u user, spec string, answer any) error {
	cmd := u.command("validate", "--json", "-")
	cmd.Stdin = strings.NewReader(spec)
	stdout, err := output(cmd)
	require.NoError(u.t, json.Unmarshal(stdout, answer), "%v", err)
	return err
}
