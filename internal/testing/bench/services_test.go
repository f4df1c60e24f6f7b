//go:build unix

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/testing/workloads"
)

func TestMain(m *testing.M) {
	workloads.RunIfAsked()
	os.Exit(m.Run())
}

// commandLine runs the built binary, with a home of its own, so that it cannot find a cluster that the user has running.
type commandLine struct {
	b            *testing.B
	home, binary string
	env          []string
}

func newCommandLine(b *testing.B, binary string) *commandLine {
	home := b.TempDir()
	return &commandLine{b: b, home: home, binary: binary, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}}
}

// build makes the binary as a release does.
func build(b *testing.B) *commandLine {
	c := newCommandLine(b, filepath.Join(b.TempDir(), "bobbin"))
	script := exec.CommandContext(b.Context(), "scripts/build.sh", "bench", c.binary)
	script.Dir = "../../.."
	output, err := script.CombinedOutput()
	require.NoError(b, err, "%s", output)
	return c
}

func (c *commandLine) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.binary, args...)
	cmd.Env = c.env
	return cmd
}

func (c *commandLine) run(args ...string) string {
	output, err := c.try(args...)
	require.NoError(c.b, err)
	return output
}

// try is run for any goroutine.
func (c *commandLine) try(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := c.command(args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("bobbin %v: %w: %s", args, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// start runs a command until the benchmark ends, and returns its output.
func (c *commandLine) start(args ...string) io.Reader {
	cmd := c.command(args...)
	output, err := cmd.StdoutPipe()
	require.NoError(c.b, err)
	require.NoError(c.b, cmd.Start())
	c.b.Cleanup(func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }) // It may have ended already.
	return output
}

// writeSpec puts this program's path in the place of SELF.
func (c *commandLine) writeSpec(text string) string {
	self, err := os.Executable()
	require.NoError(c.b, err)
	path := filepath.Join(c.home, "app.yaml")
	require.NoError(c.b, os.WriteFile(path, []byte(strings.ReplaceAll(text, "SELF", strconv.Quote(self))), 0o600))
	return path
}

func (c *commandLine) submit(specFile string) (app string) {
	app = c.run("submit", specFile)
	c.b.Cleanup(func() { _ = c.command("kill", app).Run() }) // It may have ended already.
	return app
}

// kill ends the process whose id is stored under a key, and returns when it did so.
func (c *commandLine) kill(app, key string) time.Time {
	pid, err := strconv.Atoi(c.run("kv", "get", app, key, "--wait"))
	require.NoError(c.b, err)
	require.NoError(c.b, syscall.Kill(pid, syscall.SIGKILL))
	return time.Now()
}

const webSpec = `
max_attempts: 2
master:
  script: bobbin kv put current master.pid $PPID; sleep 3600
services:
  web:
    instances: 20
    resources: {memory: 128 MiB}
    command: [SELF, ` + workloads.Web + `]
    env: {VERSION: "${{ version }}"}
    ports: [http]
    ready: {port: http, http: /}
`

// BenchmarkUpdate updates 20 instances on the embedded cluster, as measureUpdate says.
func BenchmarkUpdate(b *testing.B) {
	c := build(b)
	var cluster struct{ URL string }
	require.NoError(b, json.NewDecoder(c.start("cluster", "--json", "--listen", "127.0.0.1:0")).Decode(&cluster))
	for b.Loop() {
		measureUpdate(c)
	}
}

// measureUpdate runs `bobbin update` under a client that follows `bobbin endpoints`, and kills the master
// when the tenth instance leaves them. It fails if one request does.
func measureUpdate(c *commandLine) {
	b := c.b
	app := c.submit(c.writeSpec(strings.ReplaceAll(webSpec, "${{ version }}", "old")))
	var list api.EndpointList
	lists := json.NewDecoder(c.start("endpoints", app, "web", "--wait", "--follow", "--json"))
	require.NoError(b, lists.Decode(&list))
	require.Len(b, list.Endpoints, 20)
	load, halfWay := workloads.StartLoad(b.Context(), list.Endpoints), make(chan struct{})
	go func() {
		for left := 0; ; {
			var next api.EndpointList
			if lists.Decode(&next) != nil {
				return
			}
			if load.Follow(next.Endpoints); next.Missing > 0 {
				if left++; left == 10 {
					close(halfWay)
				}
			}
		}
	}()
	began, updated := time.Now(), make(chan error, 1)
	update := c.command("update", app, c.writeSpec(webSpec), "--var", "version=new")
	go func() {
		if output, err := update.CombinedOutput(); err != nil {
			updated <- fmt.Errorf("%w: %s", err, output)
		}
		close(updated)
	}()
	select {
	case <-halfWay:
		c.kill(app, "master.pid")
	case err := <-updated:
		require.FailNow(b, "the update ended early", "%v", err)
	}
	require.NoError(b, <-updated)
	result := load.Stop()
	b.ReportMetric(time.Since(began).Seconds(), "update-s")
	b.ReportMetric(float64(result.Answers["old"]+result.Answers["new"]), "answered")
	b.ReportMetric(float64(len(result.Failures)), "failed")
	require.Empty(b, result.Failures)
	require.Equal(b, 19, result.Fewest)
	var status struct{ Master api.Status }
	require.NoError(b, json.Unmarshal([]byte(c.run("status", app, "--json")), &status))
	require.Equal(b, 2, status.Master.Attempt)
	c.run("kill", app)
}
