//go:build browser || yarn

package pages

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var (
	program string
	build   = sync.OnceValue(func() error {
		if output, err := exec.Command("go", "build", "-o", program, "../../../cmd/bobbin").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
)

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "bobbin-pages")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	program = filepath.Join(folder, "bobbin")
	m.Run()
}

// A site is the environment in which the built program reaches one cluster.
type site []string

func newSite(t *testing.T, env ...string) site {
	require.NoError(t, build())
	return append(site{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, env...)
}

func (s site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = s
	return cmd
}

func (s site) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := s.command(args...)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	require.NoError(t, err, "bobbin %s", args)
	return strings.TrimSpace(string(output))
}

// serve runs a command until the test ends. It returns the address that it prints, and its stderr.
func (s site) serve(t *testing.T, args ...string) (string, io.Reader) {
	cmd := s.command(args...)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(os.Interrupt))
		assert.NoError(t, cmd.Wait())
	})
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		said, _ := io.ReadAll(stderr)
		require.FailNow(t, "it did not serve", "bobbin %s: %s", args, said)
	}
	return strings.TrimSpace(address), stderr
}

// An application is one that a test has submitted. Its scripts share a folder, $GATES, with the test.
type application struct {
	*testing.T
	site  site
	id    string
	gates string
}

// expand fills in a spec's shorthand. AWAIT(x) waits for the test to open the gate x, and KILLABLE lets the
// test kill the master.
func (a *application) expand(spec string) string {
	spec = regexp.MustCompile(`AWAIT\((\S+)\)`).ReplaceAllString(spec, `until [ -e $$GATES/$1 ]; do sleep 0.1; done`)
	spec = strings.NewReplacer(
		"KILLABLE", "max_attempts: 2\nmaster: {script: 'echo $PPID >$GATES/pid.new; mv $GATES/pid.new $GATES/pid; exec sleep 600'}",
		"SMALL", "resources: {memory: 128 MiB}",
	).Replace(spec)
	path := filepath.Join(a.gates, "spec.yaml")
	require.NoError(a, os.WriteFile(path, []byte(strings.ReplaceAll(spec, "$GATES", a.gates)), 0o600))
	return path
}

// submit takes the inputs of tasks, which it puts in inputs.txt.
func (s site) submit(t *testing.T, spec string, inputs ...string) *application {
	a := &application{T: t, site: s, gates: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(a.gates, "inputs.txt"), []byte(strings.Join(inputs, "\n")), 0o600))
	a.id = s.run(t, "submit", a.expand(spec))
	t.Cleanup(func() { _ = s.command("kill", a.id).Run() }) // It may have ended.
	return a
}

func (a *application) open(gate string) {
	require.NoError(a, os.WriteFile(filepath.Join(a.gates, gate), nil, 0o600))
}

func (a *application) eventually(what string, done func() bool) {
	a.Helper()
	require.Eventually(a, done, 2*time.Minute, 100*time.Millisecond, what)
}

func (a *application) report() (report records.ApplicationReport) {
	output, _ := a.site.command("status", a.id, "--json").Output() // A failure leaves the report empty.
	_ = json.Unmarshal(output, &report)
	return report
}

func (a *application) awaitEnd() {
	a.eventually("the end", func() bool { return a.report().State.Ended() })
}

// signalMaster needs a spec with KILLABLE.
func (a *application) signalMaster(signal syscall.Signal) {
	var pid int
	a.eventually("the master's script", func() bool {
		content, _ := os.ReadFile(filepath.Join(a.gates, "pid")) // It may not be there yet.
		pid, _ = strconv.Atoi(strings.TrimSpace(string(content)))
		return pid > 0
	})
	require.NoError(a, syscall.Kill(pid, signal))
}

// trackingPage opens the page that needs no password.
func (a *application) trackingPage() *tab {
	var report records.ApplicationReport
	a.eventually("a master", func() bool {
		report = a.report()
		return report.State == records.ApplicationRunning
	})
	b := newTab(a.T)
	b.do(chromedp.Navigate(report.TrackingURL))
	return b
}

// fullPage runs `bobbin ui`, and opens its page.
func (a *application) fullPage() *tab {
	address, stderr := a.site.serve(a.T, "ui", a.id)
	said, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(a, err)
	password := regexp.MustCompile(`password (\w+)`).FindStringSubmatch(said)
	require.NotNil(a, password, said)
	b := newTab(a.T)
	// Headless Chromium shows no prompt, but remembers a password given this way as it would one typed.
	b.do(chromedp.Navigate(strings.Replace(address, "//", "//me:"+password[1]+"@", 1)), chromedp.Navigate(address))
	return b
}

// isOpen reports whether a script has made a file among the gates.
func (a *application) isOpen(gate string) bool {
	_, err := os.Stat(filepath.Join(a.gates, gate))
	return err == nil
}
