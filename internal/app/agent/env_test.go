package agent

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestTheTextOfAValueIsNeitherCodeNorAnArgument(t *testing.T) {
	launch := Launch(&spec.Service{Command: []string{"env"}, Env: spec.Env{"A": "private$(x)$PWD"}})
	assert.Equal(t, map[string]string{"BOBBIN_TEXT_0": "private$(x)"}, launch.Env)
	assert.Equal(t, "export A=\"${BOBBIN_TEXT_0}${PWD}\"\nunset -v BOBBIN_TEXT_0\n", string(launch.Secrets[assignmentsFile]))
	assert.NotContains(t, strings.Join(launch.Command, " "), "private")
}

func TestWithoutReferencesTheCommandStartsByItself(t *testing.T) {
	launch := Launch(&spec.Service{Command: []string{"env"}, Env: spec.Env{"A": "$$PWD"}})
	assert.Equal(t, []string{"env"}, launch.Command)
	assert.Equal(t, map[string]string{"A": "$PWD"}, launch.Env)
}
