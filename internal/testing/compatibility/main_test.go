package compatibility

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	repository    = "../../.."
	releaseFolder = repository + "/testdata/release"
	changelogFile = repository + "/CHANGELOG.md"
	// patience bounds every wait for something that must happen.
	patience = 2 * time.Minute
)

var source = flag.String("source", repository, "the checkout of Bobbin to examine")

// binFolder holds the program that the tests build.
var binFolder string

func TestMain(m *testing.M) {
	var err error
	if binFolder, err = os.MkdirTemp("", "bobbin-compatibility-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binFolder)
	m.Run()
}

// bobbinProgram returns the path of the bobbin program, which it builds once.
func bobbinProgram(t *testing.T) string {
	t.Helper()
	program, err := build()
	require.NoError(t, err)
	return program
}

var build = sync.OnceValues(func() (string, error) {
	program := filepath.Join(binFolder, "bobbin")
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	_, err := goCommand("build", "-buildvcs=false", "-o", program, "./cmd/bobbin")
	return program, err
})

// goCommand runs the go command in the checkout, and returns its standard output.
func goCommand(args ...string) ([]byte, error) {
	if err := dependOnSource(); err != nil {
		return nil, err
	}
	cmd := exec.Command("go", args...)
	cmd.Dir = *source
	return output(cmd)
}

// dependOnSource lists every folder of the checkout. "go test" reuses a result
// until a file or folder that the test opened has changed, and it cannot see what
// a child process opens. Without this, a stale pass would hide a removed flag.
var dependOnSource = sync.OnceValue(func() error {
	return filepath.WalkDir(*source, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
})

// output runs a command and returns its standard output. An error quotes its standard error.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, &stderr)
	}
	return stdout, err
}

// A user runs bobbin from a home folder of their own, which starts empty.
type user struct {
	t    *testing.T
	home string
}

func newUser(t *testing.T) user { return user{t, t.TempDir()} }

// command prepares a run of bobbin, which is killed if it outlasts patience.
func (u user) command(args ...string) *exec.Cmd {
	program := bobbinProgram(u.t)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = u.home
	cmd.Env = []string{"HOME=" + u.home, "TZ=UTC", "PATH=" + os.Getenv("PATH")}
	return cmd
}

// run returns the standard output of a run of bobbin that must succeed.
func (u user) run(args ...string) string {
	u.t.Helper()
	stdout, err := output(u.command(args...))
	require.NoError(u.t, err)
	return string(stdout)
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}
