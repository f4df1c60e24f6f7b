//go:build examples && linux

package examples

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

const (
	repository = "../../.."
	// patience bounds every wait for something that must happen.
	patience = 5 * time.Minute
)

// A user has the built program, and an environment that chooses a cluster.
type user struct {
	program string
	env     []string
}

// onBothClusters runs a test on the embedded cluster, and then on that of "make yarn-up".
func onBothClusters(t *testing.T, test func(*testing.T, user)) {
	program := filepath.Join(t.TempDir(), "bobbin")
	build := exec.Command("scripts/build.sh", "test", program)
	build.Dir = repository
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	newUser := func(t *testing.T, env ...string) user {
		return user{program, append(env, "HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"))}
	}
	t.Run("embedded", func(t *testing.T) {
		u := newUser(t)
		u.env = append(u.env, "BOBBIN_CLUSTER="+u.serveCluster(t))
		test(t, u)
	})
	t.Run("YARN", func(t *testing.T) {
		test(t, newUser(t, append(yarntest.Shared(t).Env(), "BOBBIN_CLUSTER=yarn")...))
	})
}

// serveCluster runs "bobbin cluster" until the test ends, and returns its URL.
func (u user) serveCluster(t *testing.T) string {
	cmd := exec.Command(u.program, "cluster", "--listen=127.0.0.1:0", "--log-level=warn")
	cmd.Env, cmd.Stderr = u.env, t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		require.NoError(t, cmd.Wait())
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(url)
}

// command prepares a run of bobbin at the top of the repository, which is killed if it outlasts patience.
func (u user) command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, u.program, args...)
	cmd.Dir, cmd.Env = repository, u.env
	return cmd
}

// run returns the standard output of a run of bobbin that must succeed.
func (u user) run(t *testing.T, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := u.command(t, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}
