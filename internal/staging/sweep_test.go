package staging

import (
	"crypto/rand"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func age(t *testing.T, name string, by time.Duration) {
	then := time.Now().Add(-by - time.Minute)
	require.NoError(t, os.Chtimes(name, then, then))
}

func TestSweepRemovesOnlyWhatIsSurelyOver(t *testing.T) {
	root, cluster := t.TempDir(), states{}
	ours, theirs := openArea(t, sharedFolder(root, "ours"), cluster), openArea(t, sharedFolder(root, "theirs"), states{})
	cases := []struct {
		name  string
		area  *Area
		state records.ApplicationState
		age   time.Duration
		kept  bool
	}{
		{"killed", ours, records.ApplicationKilled, 0, false},
		{"long running", ours, records.ApplicationRunning, 10 * abandonedAfter, true},
		{"about to be submitted", ours, "", 0, true},
		{"forgotten", ours, "", abandonedAfter, false},
		{"on another cluster", theirs, "", abandonedAfter, true},
		{"no answer", ours, unreachable, abandonedAfter, true},
	}
	for i, c := range cases {
		_, err := c.area.Stage(t.Context(), app(int32(i)), Shipment{Program: script(t, "")})
		require.NoError(t, err)
		cluster[app(int32(i))] = c.state
		age(t, ours.Folder(app(int32(i))).path, c.age)
	}
	stranger := write(t, path.Join(ours.applications(), "notes"), "")

	assert.ErrorIs(t, ours.Sweep(t.Context()), records.ErrUnavailable)
	for i, c := range cases {
		_, err := os.Stat(ours.Folder(app(int32(i))).path)
		assert.Equal(t, c.kept, err == nil, c.name)
	}
	assert.FileExists(t, stranger)
}

func TestSweepLeavesTheUsersOwnPrograms(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	own := []string{"thesis/program", "notes.txt", "partial-results/program", strings.Repeat("a", 64), strings.Repeat("b", 64) + "/data"}
	for _, name := range own {
		write(t, path.Join(area.programs(), name), "mine")
		top, _, _ := strings.Cut(name, "/")
		age(t, path.Join(area.programs(), top), programLifetime)
	}
	require.NoError(t, area.Sweep(t.Context()))
	for _, name := range own {
		assert.FileExists(t, path.Join(area.programs(), name))
	}
}

func TestProgramsExpireOnlyWhenUnused(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{app(1): records.ApplicationRunning})
	stage := func(n int32, body string) records.LaunchFile {
		m, err := area.Stage(t.Context(), app(n), Shipment{Program: script(t, body)})
		require.NoError(t, err)
		return m.Program
	}
	running, idle, reused := stage(1, "running"), stage(2, "idle"), stage(3, "reused")
	partial := write(t, path.Join(area.programs(), partialPrefix+rand.Text(), programName), "")
	age(t, path.Dir(partial), abandonedAfter)
	for _, program := range []records.LaunchFile{running, idle, reused} {
		age(t, path.Dir(pathOf(t, program.URL)), programLifetime)
	}
	assert.Equal(t, reused, stage(4, "reused"), "a use must not change the file's own time")
	for n := int32(2); n <= 4; n++ {
		area.Discard(t.Context(), app(n))
	}

	require.NoError(t, area.Sweep(t.Context()))
	assert.FileExists(t, pathOf(t, running.URL))
	assert.FileExists(t, pathOf(t, reused.URL))
	assert.NoFileExists(t, pathOf(t, idle.URL))
	assert.NoFileExists(t, partial)
}
