//go:build yarn

package cli

import "testing"

// The test cluster allows two attempts, as YARN does by default.
func TestChaosOnYARN(t *testing.T) {
	t.Run("tasks", func(t *testing.T) { chaos{env: yarnEnv(t), count: 1000, kills: 1, tasks: true}.run(t, 1) })
	t.Run("instances", func(t *testing.T) { chaos{env: yarnEnv(t), count: 60, kills: 1}.run(t, 1) })
}
