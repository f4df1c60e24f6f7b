package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestPlainProgressPrintsOnlyChanges(t *testing.T) {
	var out strings.Builder
	screen := &console{stderr: &out}
	screen.show([]string{"a: 1", "b: 1"})
	screen.show([]string{"a: 1", "b: 2"})
	screen.show(nil)
	assert.Equal(t, "a: 1\nb: 1\nb: 2\n", out.String())
}

func TestLiveProgressStaysBelowOutput(t *testing.T) {
	var out strings.Builder
	screen := &console{stderr: &out, size: func() (int, int) { return 12, 6 }}
	step := func(want string, do func()) {
		t.Helper()
		out.Reset()
		do()
		assert.Equal(t, want, out.String())
	}
	show := func(lines ...string) func() { return func() { screen.show(lines) } }
	write := func(text string) func() {
		return func() { require.NoError(t, screen.write(&out, []byte(text))) }
	}
	step("one\n日本語日本…\n", show("one", "日本語日本語日本語"))
	step("", show("one", "日本語日本語日本語"))
	step("\r\x1b[2A\x1b[Jline\n", write("line\n"))
	step("a\nb\nand 3 more\n", show("a", "b", "c", "d", "e"))
	step("\r\x1b[3A\x1b[Jhalf", write("half"))
	step("", show("would erase the half line"))
	step("\nnote\n", func() { screen.notef("note") })
	step("[=   ] a b\n", show("[=   ] a\nb"))
	step("\r\x1b[1A\x1b[J", show())
}

func TestOutputStartsOnItsOwnLine(t *testing.T) {
	for _, test := range []struct {
		shared         bool
		stdout, stderr string
	}{
		{stdout: "long line\nb\nc", stderr: "note\nw| error\n"},
		{shared: true, stdout: "long line\nnote\nw| error\nb\nc"},
	} {
		var stdout, stderr strings.Builder
		screen := &console{stderr: &stderr, shared: test.shared}
		if test.shared {
			screen.stderr = struct{ io.Writer }{&stdout}
		}
		require.NoError(t, screen.writePart(&stdout, []byte("long "), true))
		screen.notef("note")
		require.NoError(t, screen.write(&stdout, []byte("line")))
		require.NoError(t, screen.write(screen.stderr, []byte("w| error\n")))
		require.NoError(t, screen.write(&stdout, []byte("b")))
		require.NoError(t, screen.write(&stdout, []byte("c")))
		assert.Equal(t, test.stdout, stdout.String())
		assert.Equal(t, test.stderr, stderr.String())
	}
}

func TestAMessageDoesNotLandWithinOutput(t *testing.T) {
	var stderr strings.Builder
	c := &cli{stderr: &messageStream{writer: &stderr}}
	screen := c.newConsole()
	require.NoError(t, screen.writePart(screen.stderr, []byte("long "), true))
	fmt.Fprint(c.stderr, "a warning ")
	require.NoError(t, screen.write(screen.stderr, []byte("line")))
	fmt.Fprintln(c.stderr, "in two writes")
	assert.Equal(t, "long line\na warning in two writes\n", stderr.String())
}

func TestOthersTextCannotDriveTheTerminalOrBreakATable(t *testing.T) {
	var out strings.Builder
	row(&out, "a\x1b[2Jb", "two\nlines\there", "")
	assert.Equal(t, "a\uFFFD[2Jb\ttwo lines here\t-\n", out.String())
}

func TestProgressLines(t *testing.T) {
	now := time.Now()
	status := api.Status{
		Services: []api.ServiceStatus{
			{Name: "web", Instances: 4, Restarts: 1, Counts: api.Counts{Pending: 1, Running: 2, Ready: 1, Succeeded: 1}},
			{Name: "crunch", Counts: api.Counts{Running: 8, Ready: 8}, Tasks: &api.TaskProgress{
				Total: 1000, Running: 8, Succeeded: 248, Failed: 2, Started: now.Add(-5 * time.Second),
			}},
			{Name: "spare", State: api.ServiceIdle},
		},
		Requests: api.Counts{Held: 2},
	}
	assert.Equal(t, []string{
		"web    [=====----------     ] 1 pending, 2 running (1 not ready), 1 succeeded, 1 restart",
		"crunch [=====               ] 250/1000 tasks, 2 failed, 50.0/s, 15s left; workers: 8 running",
		"spare  [                    ] idle",
		"requests: 2 held",
	}, progressLines(status, true, now))
	assert.Equal(t, "spare: idle", progressLines(status, false, now)[2])
}
