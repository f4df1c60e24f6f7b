package spec

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var container = map[string]string{"PWD": "/work", "HOME": "$PWD"}

func TestOnlyKnownVariablesAreExpanded(t *testing.T) {
	for written, want := range map[string]string{
		"$PWD/cache:${PWD}x": "/work/cache:/workx",
		"$$PWD $${PWD}":      "$PWD ${PWD}",
		"$$$PWD $$$$PWD":     "$/work $$PWD",
		"$HOME":              "$PWD",
		"$BOBBIN_INDEX":      "$BOBBIN_INDEX",
		"$PWDé":              "/worké",
	} {
		assert.Equal(t, want, ParseValue(written).Expand(container), written)
	}
	for _, text := range []string{"", "$", "pa$$word", "$PWD_1 $pwd ${PWD ${PWD:-x} ${{PWD}} $(PWD) %PWD% {{PWD}} $JAVA_HOME"} {
		assert.Equal(t, text, ParseValue(text).Expand(container))
	}
}

func TestAnyValueCanBeWrittenAndReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"$", "$", "{", "}", "PWD", "HOME", "x", "/", "$PWD", "${PWD}"}
	for range 5000 {
		var value Value
		for range random.IntN(8) {
			part := Part{Text: pieces[random.IntN(len(pieces))]}
			if strings.HasPrefix(part.Text, "$") && len(part.Text) > 1 && random.IntN(2) == 0 {
				part.Variable = "PWD"
			}
			value = append(value, part)
		}
		require.Equal(t, value.Expand(container), ParseValue(value.String()).Expand(container), "%q", value)
	}
}

func TestHomeAndPathAreAssignedFirst(t *testing.T) {
	texts, assignments := Env{"A": "$HOME", "B": "$$HOME", "PATH": "$HOME/bin", "HOME": "$PWD", "USER": "$PWD"}.Split()
	assert.Equal(t, map[string]string{"B": "$HOME"}, texts)
	var names []string
	for _, assignment := range assignments {
		names = append(names, assignment.Name)
	}
	assert.Equal(t, []string{"HOME", "PATH", "A"}, names)
}
