package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

// The end-to-end tests drive the built programs. GOFLAGS=-race builds those with the race detector too.

const (
	repository = "../.."
	// patience bounds every wait for something that must happen.
	patience = 2 * time.Minute
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "bobbin-test-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build makes bobbin and the example master, once.
var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binDir, "./cmd/bobbin", "./examples/master", "./examples/pool")
	cmd.Dir = repository
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// userEnv is the environment of a user who has bobbin, and nothing running.
func userEnv(t *testing.T) []string {
	require.NoError(t, build())
	return homeEnv(t.TempDir())
}

func homeEnv(home string) []string {
	return []string{"HOME=" + home, "PATH=" + binDir + string(filepath.ListSeparator) + os.Getenv("PATH")}
}

// serveCluster runs `bobbin cluster` until the test ends, and returns the environment of its user.
func serveCluster(t *testing.T) []string {
	env := userEnv(t)
	cmd := exec.Command(filepath.Join(binDir, "bobbin"), "cluster", "--listen=127.0.0.1:0", "--log-level=warn",
		"--nodes=4", "--node-memory=16g", "--node-vcores=32")
	cmd.Env, cmd.Stderr = env, t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		require.NoError(t, cmd.Wait())
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return append(env, "BOBBIN_CLUSTER="+strings.TrimSpace(url))
}

// TestAlone runs the scripts that start with no cluster.
func TestAlone(t *testing.T) {
	t.Parallel()
	require.NoError(t, build())
	runScripts(t, "alone", nil)
}

// TestEmbedded runs the scripts that must pass on every cluster.
func TestEmbedded(t *testing.T) {
	t.Parallel()
	runScripts(t, "cluster", serveCluster(t))
}

// runScripts runs a folder of scripts. With no env, each gets a home of its own.
func runScripts(t *testing.T, folder string, env []string) {
	root, err := filepath.Abs(repository)
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", folder),
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(append(e.Vars, homeEnv(e.WorkDir)...), env...)
			e.Vars = append(e.Vars, "REPO="+root, "BIN="+binDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"capture": capture, "exits": exits, "eventually": eventually, "samplearchives": sampleArchives,
		},
	})
}

// "capture NAME [PATTERN]" sets a variable to the last standard output, or to
// the first match in it: its group, if the pattern has one.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + cmp.Or(strings.Join(args[1:], " "), ".+"))
	match := pattern.FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no %s in stdout", pattern)
	}
	ts.Setenv(args[0], match[len(match)-1])
}

// "exits CODE CMD..." runs a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// "eventually PATTERN CMD..." repeats a command until it succeeds with output that matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	deadline := time.Now().Add(patience)
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no %s in stdout after %s", pattern, patience)
		}
		time.Sleep(wait)
	}
}
