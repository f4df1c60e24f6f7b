package yamlfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProblemQuotesItsLine(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for name, c := range map[string]struct {
		text, source string
		line         int
	}{
		"a bad value":       {"name: a\ncount: many\n", "count: many", 2},
		"an unknown key":    {"name: a\ncuont: 1\n", "cuont: 1", 2},
		"an item of a list": {"tags:\n- a\n- [b]\n", "- [b]", 3},
		"CRLF":              {"name: a\r\ncount: many\r\n", "count: many", 2},
		"CR alone":          {"name: a\rcount: many\r", "count: many", 2},
		"a tag after a CR":  {"count: 1\rname: ! a\r", "name: ! a", 2},
		"a tab":             {"tags:\n\t- a", `\t- a`, 2},
		"a no-break space":  {"name: a\ncount: 1\u00a0000", `count: 1\u00a0000`, 2},
		"one a line above":  {"name:\u00a0a\ncount: 1\n", `name:\u00a0a`, 1},
		"a terminal escape": {"name: a\ncount: \x1b[2J", `count: \x1b[2J`, 2},
		"Latin-1":           {"count: 1\nname: caf\xe9\ntags: a\n", "name: caf\ufffd", 2},
		"an unclosed quote": {"count: 1\nname: 'a\n\n", "name: 'a", 2},
		"a second document": {"name: a\n---\nname: b", "name: b", 3},
		"one line of JSON": {
			`{"name": "` + long + `", "count": "many", "tags": "` + long + `"}`,
			"…" + strings.Repeat("é", 27) + `", "count": "many", "tags": "` + strings.Repeat("é", 44) + "…", 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(strings.NewReader(c.text), "f.yaml", Format{}, func(r *Reader, root Value) {
				r.Object(root, Fields{"name": r.String(new(string)), "count": Integer(r, new(int)), "tags": r.Strings(new([]string))})
			})
			var problems Problems
			require.ErrorAs(t, err, &problems)
			require.Len(t, problems, 1)
			assert.Equal(t, c.line, problems[0].Line)
			assert.Equal(t, c.source, problems[0].Source)
		})
	}
}

func TestAVersionLineChangesNothing(t *testing.T) {
	read := func(text string) (name string, err error) {
		_, err = Read(strings.NewReader(text), "f.yaml", Format{}, func(r *Reader, root Value) {
			r.Object(root, Fields{"name": r.String(&name)})
		})
		return name, err
	}
	for _, start := range []string{
		"%YAML 1.2\n---\n", "%YAML 1.1\n---\n", "\ufeff%YAML 1.2\r\n---\r\n", "%YAML 1.2\n",
		"# note\n\n%TAG !e! tag:example.com,2000:\n%YAML  1.2 # note\n---\n",
	} {
		name, err := read(start + "name: |\n  %YAML 1.2\n")
		require.NoError(t, err, start)
		assert.Equal(t, "%YAML 1.2\n", name)
		_, err = read(start + "other: a\n")
		var problems Problems
		require.ErrorAs(t, err, &problems)
		assert.Equal(t, strings.Count(start, "\n")+1, problems[0].Line, start)
	}
	_, err := read("%YAML 2.0\n---\nname: a\n")
	assert.ErrorContains(t, err, "%YAML 2.0")
}
