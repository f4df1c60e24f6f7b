//go:build yarn

package cli

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
)

// The test cluster allows two attempts, as YARN does by default. A master's death also ends the
// containers that were launched in its last second, so the workers are given time to pass that age.
func TestChaosOnYARN(t *testing.T) {
	t.Run("tasks", func(t *testing.T) { chaos{env: yarnEnv(t), count: 1000, kills: 1, tasks: true, spared: 500}.run(t, 1) })
	t.Run("instances", func(t *testing.T) { chaos{env: yarnEnv(t), count: 60, kills: 1, cutShort: lostInstances}.run(t, 1) })
}

// lostInstances also checks that none of them had succeeded.
func lostInstances(t *testing.T, app string) (lost []int) {
	bobbin := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(binDir, "bobbin"), args...)
		cmd.Env = yarnEnv(t)
		return cmd
	}
	listed, err := bobbin("containers", app, "--json").Output()
	require.NoError(t, err)
	var containers []containerRow
	require.NoError(t, json.Unmarshal(listed, &containers))
	for _, container := range containers {
		if n, err := strconv.Atoi(strings.TrimPrefix(container.Name, "work_")); err == nil && container.State == api.ContainerLost {
			remarks, _ := bobbin("logs", app, container.ID, "--file=prelaunch.out").Output() // One that never started has none.
			assert.NotContains(t, string(remarks), "the command succeeded", container.ID)
			lost = append(lost, n)
		}
	}
	return lost
}
