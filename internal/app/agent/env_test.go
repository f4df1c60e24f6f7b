package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestAReferenceToAPortOrAGangThatIsNotThereStaysText(t *testing.T) {
	service := &spec.Service{Command: []string{"printenv", "A"}, Env: spec.Env{"A": "${BOBBIN_PORT_HTTP}/$BOBBIN_WORLD_SIZE"}}
	launch, secrets := Launch(service), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(secrets, assignmentsFile), launch.Secrets[assignmentsFile], 0o600))
	base := []string{"PATH=" + os.Getenv("PATH"), "BOBBIN_SECRETS=" + secrets, "BOBBIN_WORLD_SIZE=4"}
	_, assignments := service.Env.Split()
	assert.Equal(t, "${BOBBIN_PORT_HTTP}/4", environment(base, nil, assignments)["A"])

	if runtime.GOOS == "windows" {
		return
	}
	command := exec.Command(launch.Command[0], launch.Command[1:]...)
	command.Env = append(entriesOf(launch.Env), base...)
	printed, err := command.Output()
	require.NoError(t, err)
	assert.Equal(t, "${BOBBIN_PORT_HTTP}/4\n", string(printed))
}

func TestTheAgentsArgumentsHoldNothingOfTheService(t *testing.T) {
	service := &spec.Service{Script: "a", Ready: &spec.Check{Script: "b"}, Live: &spec.Check{Script: "c"}, Stop: &spec.Stop{Script: "d"}}
	launch := Launch(service)
	assert.Equal(t, []string{program, "agent"}, launch.Command)
	for file, script := range map[string]string{ScriptFile: "a", readyScriptFile: "b", liveScriptFile: "c", stopScriptFile: "d"} {
		assert.Equal(t, script, string(launch.Secrets[file]))
	}
	assert.Equal(t, launch, Launch(service), "the first launch changed the service")
}
