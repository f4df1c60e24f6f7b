//go:build unix

package nm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestOnlyAnInstancesLatestContainersKeepTheirRotatedOutput(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	run := func(name string) records.ContainerID {
		r.start(records.Launch{Name: name, Command: []string{"sh", "-c", `echo own; echo rotated >"$LOG_DIRS/stdout.000000000000000.current"`}})
		return r.exit().ID
	}
	other, oldest, kept := run("web_1"), run("web_0"), run("web_0")
	for range keptEnded - 1 {
		run("web_0")
	}
	r.close()
	whole := records.LogFile{Name: "stdout.000000000000000.current", Size: 8}
	for id, want := range map[records.ContainerID]records.LogFile{other: whole, kept: whole, oldest: {Name: "stdout.000000000000008.current"}} {
		files, err := r.machine.Logs(id)
		require.NoError(t, err)
		assert.Equal(t, []records.LogFile{{Name: "stderr"}, {Name: "stdout", Size: 4}, want}, files, id)
	}
}
