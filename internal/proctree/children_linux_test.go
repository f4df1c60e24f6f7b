package proctree

import (
	"bufio"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDescendantsReachesEveryDepthAndNothingBeside(t *testing.T) {
	// startFamily returns a shell's id, and those of its child and its grandchild.
	startFamily := func() (int, []int) {
		shell := exec.Command("sh", "-c", `sh -c 'echo $$; sleep 600 & echo $!; wait' & wait`)
		shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		output, err := shell.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, shell.Start())
		t.Cleanup(func() { _, _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL), shell.Wait() })
		var pids []int
		for lines := bufio.NewScanner(output); len(pids) < 2 && lines.Scan(); {
			pid, err := strconv.Atoi(lines.Text())
			require.NoError(t, err)
			pids = append(pids, pid)
		}
		require.Len(t, pids, 2)
		return shell.Process.Pid, pids
	}
	shell, want := startFamily()
	startFamily()

	below, err := Descendants(shell)
	require.NoError(t, err)
	var found []int
	for _, process := range below {
		require.Equal(t, shell, process.Group)
		found = append(found, process.PID)
	}
	require.Equal(t, want, found)
}
