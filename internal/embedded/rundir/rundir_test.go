//go:build unix

package rundir

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const application = "application_1_0001"

func write(t *testing.T, parts ...string) string {
	t.Helper()
	file := filepath.Join(parts...)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte("text"), 0o600))
	return file
}

// running returns the folder of a run that has logs, secrets and a read-only folder.
func running(t *testing.T, parent string) *Folder {
	t.Helper()
	f, err := Create(parent)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Remove() })
	write(t, f.Logs(), application, "container", "stdout")
	write(t, f.Path, "staging", "application.json")
	require.NoError(t, os.Chmod(filepath.Dir(write(t, f.Path, "local", "shipped", "file")), 0o500))
	return f
}

// kill frees a run's lock, as the end of its process would.
func kill(t *testing.T, f *Folder) { require.NoError(t, f.lock.Close()) }

func age(t *testing.T, path string, by time.Duration) {
	then := time.Now().Add(-by)
	require.NoError(t, os.Chtimes(path, then, then))
}

func names(t *testing.T, dir string) (found []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func TestASweepTakesKilledRunsAndOldLogs(t *testing.T) {
	const keepFor = KeepDays * 24 * time.Hour
	parent := t.TempDir()
	live, killed, recent, old := running(t, parent), running(t, parent), running(t, parent), running(t, parent)
	kill(t, killed)
	age(t, recent.Path, 10*keepFor) // The time counts from the end of the run.
	require.NoError(t, recent.KeepLogs())
	require.NoError(t, old.KeepLogs())
	age(t, old.Path, keepFor)
	age(t, live.Path, 10*keepFor)
	unknown := filepath.Dir(write(t, parent, prefix+"notes", "file"))
	age(t, unknown, 10*keepFor)
	require.NoError(t, os.Mkdir(filepath.Join(parent, prefix+"empty"), 0o700))
	outside := running(t, t.TempDir())
	kill(t, outside)
	require.NoError(t, os.Symlink(outside.Path, filepath.Join(parent, prefix+"link")))

	require.NoError(t, Sweep(parent))
	assert.ElementsMatch(t, []string{filepath.Base(live.Path), filepath.Base(recent.Path), prefix + "notes", prefix + "link"}, names(t, parent))
	assert.Equal(t, []string{"local", lockName, logsName, "staging"}, names(t, live.Path))
	assert.Equal(t, []string{keptName, logsName}, names(t, recent.Path))
	assert.DirExists(t, outside.Logs())
}

func TestASweepLeavesAnotherUsersFolder(t *testing.T) {
	parent := t.TempDir()
	theirs := running(t, parent)
	kill(t, theirs)
	if err := os.Chown(theirs.Path, os.Geteuid()+1, -1); err != nil {
		t.Skip("Only root can give a folder away.")
	}
	require.NoError(t, Sweep(parent))
	assert.DirExists(t, theirs.Logs())
}

func TestFilesStagedElsewhereGoWithAKilledRun(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	f := running(t, parent)
	require.NoError(t, f.StagesIn(elsewhere))
	write(t, elsewhere, application, "application.json")
	write(t, elsewhere, "application_2_0001", "application.json")
	kill(t, f)
	require.NoError(t, Sweep(parent))
	assert.Equal(t, []string{"application_2_0001"}, names(t, elsewhere))
}

func TestSweepsNeverTakeARunThatIsStartingOrEnding(t *testing.T) {
	const runs, each = 4, 100
	parent := t.TempDir()
	var group errgroup.Group
	for range runs {
		group.Go(func() error {
			for i := range each {
				f, err := Create(parent)
				if err != nil {
					return err
				}
				assert.NoError(t, os.Mkdir(f.Logs(), 0o700))
				assert.NoError(t, Sweep(parent))
				assert.DirExists(t, f.Logs())
				if i%10 == 0 {
					assert.NoError(t, f.KeepLogs())
				} else {
					assert.NoError(t, f.Remove())
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	assert.Len(t, names(t, parent), runs*each/10)
}
