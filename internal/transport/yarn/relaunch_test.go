//go:build linux

package yarn

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/records"
)

func TestALaterRunOnOtherDisksKeepsTheLogsAndNothingElse(t *testing.T) {
	first := newFakeNode(t)
	second := first
	second.container, second.logs = first.secondContainer, t.TempDir()
	t.Setenv("LOG_DIRS", first.logs+","+second.logs)
	for _, logs := range []string{first.logs, second.logs} {
		require.NoError(t, os.WriteFile(filepath.Join(logs, successLog), nil, 0o600))
	}
	// The daemon escapes as it would when a node kills the process group.
	killed := bashLaunch(`touch left; setsid sleep 1000 &>/dev/null & echo $! >"$OUT/daemon"
		until [ $(cut -d' ' -f5 /proc/$!/stat) = $! ]; do :; done
		echo one; until [ -s "$OUT/stdout" ]; do :; done; kill -KILL 0`)
	killed.Env, killed.Secrets = map[string]string{"OUT": first.logs}, map[string][]byte{"old": nil}
	require.EqualError(t, first.run(killed), "signal: killed")

	next := bashLaunch(`test ! -e /proc/$(cat "$OUT/daemon")/exe && echo two`)
	next.Env = killed.Env
	require.NoError(t, second.run(next))
	assert.Equal(t, "one\ntwo\n", first.log("stdout"))
	assert.NoFileExists(t, second.logs+"/stdout")
	assert.NoDirExists(t, first.container+"/work")
	assert.NoDirExists(t, first.container+"/secrets")
	assert.Equal(t, successNote+"\n", first.log(successLog))
	assert.Equal(t, successNote+"\n", second.log(successLog))
}

func TestOnlyANewRestartFileHidesTheStatusAfterTerm(t *testing.T) {
	for arrives, want := range map[string]string{
		"other":                         "exit status 3",
		"c.restart-NEW":                 "exit status 143",
		"c2.restart-NEW":                "exit status 3",
		"c.restart-NEW c.withdrawn-NEW": "exit status 3",
		"c.restart-NEW c.withdrawn-OLD": "exit status 143",
	} {
		node := newFakeNode(t)
		require.NoError(t, os.Mkdir(node.cache+"/10", 0o700))
		require.NoError(t, os.WriteFile(node.cache+"/10/c.restart-OLD", nil, 0o600))
		launch := bashLaunch(`cd "$CACHE/10"; touch ` + arrives + `; trap 'exit 3' TERM; kill -TERM 0`)
		launch.Env = map[string]string{"CACHE": node.cache}
		assert.EqualError(t, node.run(launch), want, arrives)
	}
}

func TestLinksToFoldersAreGoneBeforeTheNextRun(t *testing.T) {
	node := newFakeNode(t)
	require.NoError(t, os.Mkdir(node.cache+"/env.zip", 0o700))
	launch := records.Launch{Command: []string{"true"}, Files: []records.LaunchFile{{Name: "env", URL: "file:///env.zip", Archive: true}}}
	require.NoError(t, node.run(launch))
	require.NoError(t, node.run(launch))
	cached, err := os.ReadDir(node.cache + "/env.zip")
	require.NoError(t, err)
	assert.Empty(t, cached)
}

func TestQuitIsUnblockedForTheCommand(t *testing.T) {
	// The thread is never unlocked, so it ends with the test, and its mask with it.
	runtime.LockOSThread()
	var quit unix.Sigset_t
	quit.Val[0] = 1 << (unix.SIGQUIT - 1)
	require.NoError(t, unix.PthreadSigmask(unix.SIG_BLOCK, &quit, nil))
	mask := records.Launch{Command: []string{"grep", "^SigBlk", "/proc/self/status"}}
	check := func(want string) {
		_, output, err := runAsNodeDoes(t, mask)
		require.NoError(t, err)
		assert.Equal(t, "SigBlk:\t000000000000000"+want+"\n", output)
	}
	_, noPerl := exec.LookPath("perl")
	if exec.Command("env", "--default-signal=QUIT", "true").Run() == nil {
		check("0")
	}

	broken := t.TempDir()
	t.Setenv("PATH", broken+":"+os.Getenv("PATH"))
	require.NoError(t, os.Symlink("/bin/false", broken+"/env"))
	if noPerl == nil && exec.Command("perl", "-MPOSIX", "-e", "").Run() == nil {
		check("0")
	}
	require.NoError(t, os.Symlink("/bin/false", broken+"/perl"))
	check("4")
}
