//go:build unix

package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestACommandThatIsBlockedOnAPipeStillEnds gives each command a standard input that stays silent,
// and a standard output that nobody reads.
func TestACommandThatIsBlockedOnAPipeStillEnds(t *testing.T) {
	t.Parallel()
	env := serveCluster(t)
	bobbin := func(t *testing.T, args ...string) *exec.Cmd {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		t.Cleanup(cancel)
		cmd := exec.CommandContext(ctx, filepath.Join(binDir, "bobbin"), args...)
		cmd.Env = env
		return cmd
	}
	flood := []string{"--", "sh", "-c", "seq 300000; seq 300000 >&2; exec sleep 600"}
	flooding, err := bobbin(t, append([]string{"submit"}, flood...)...).Output()
	require.NoError(t, err)

	for name, test := range map[string]struct {
		args []string
		// blockStderr makes standard error the same pipe as standard output.
		blockStderr bool
		// floods means that the command is blocked on its output, and not on the named pipe FIFO.
		floods bool
	}{
		"run on stdout":          {args: append([]string{"run"}, flood...), floods: true},
		"run on both":            {args: append([]string{"run"}, flood...), floods: true, blockStderr: true},
		"run on the spec":        {args: []string{"run", "FIFO"}},
		"run on the inputs":      {args: []string{"run", "--tasks", "FIFO", "--", "true"}},
		"submit on the spec":     {args: []string{"submit", "FIFO"}},
		"submit on the inputs":   {args: []string{"submit", "--tasks", "FIFO", "--", "true"}},
		"validate on the spec":   {args: []string{"validate", "FIFO"}},
		"logs on both":           {args: []string{"logs", "-f", strings.TrimSpace(string(flooding)), "main"}, floods: true, blockStderr: true},
		"timeout on both":        {args: append([]string{"run", "--timeout=3s"}, flood...), blockStderr: true},
		"timeout on the spec":    {args: []string{"run", "--timeout=1s", "-"}},
		"timeout on the inputs":  {args: []string{"run", "--timeout=1s", "--tasks=-", "--", "true"}},
		"timeout on an open too": {args: []string{"run", "--timeout=1s", "FIFO"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fifo := filepath.Join(t.TempDir(), "fifo")
			require.NoError(t, syscall.Mkfifo(fifo, 0o600))
			cmd := bobbin(t, test.args[0])
			if test.args[0] == "run" {
				cmd.Args = append(cmd.Args, "-q", "--tag", strings.ReplaceAll(name, " ", "-"))
			}
			for _, arg := range test.args[1:] {
				cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "FIFO", fifo))
			}
			_, err := cmd.StdinPipe()
			require.NoError(t, err)
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			var stderr strings.Builder
			if cmd.Stderr = &stderr; test.blockStderr {
				cmd.Stderr = cmd.Stdout
			}
			require.NoError(t, cmd.Start())

			reason := "timed out"
			if !strings.HasPrefix(name, "timeout") {
				if test.floods {
					_, err = stdout.Read(make([]byte, 1))
					require.NoError(t, err)
				} else {
					writer, err := os.OpenFile(fifo, os.O_WRONLY, 0) // This waits until the command has opened it.
					require.NoError(t, err)
					defer writer.Close()
				}
				require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
				reason = "interrupted"
			}
			assert.EqualError(t, cmd.Wait(), "exit status 1")
			if !test.blockStderr {
				assert.Contains(t, stderr.String(), reason)
			}
			left, err := bobbin(t, "ls", "--tag", strings.ReplaceAll(name, " ", "-")).Output()
			require.NoError(t, err)
			assert.NotContains(t, string(left), "application_")
		})
	}
}

func TestAClusterRefusesAPipeAsItsConfigFile(t *testing.T) {
	t.Parallel()
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, "bobbin"), "cluster", "--listen=127.0.0.1:0", "--dir", t.TempDir(), "--config", fifo)
	cmd.Env = userEnv(t)
	output, err := cmd.CombinedOutput()
	assert.EqualError(t, err, "exit status 2")
	assert.Contains(t, string(output), "must be an ordinary file")
}
