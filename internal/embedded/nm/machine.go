package nm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/embedded/nm/supervisor"
	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/records"
)

// defaultKillDelay is YARN's.
const defaultKillDelay = 250 * time.Millisecond

// MachineConfig describes a Machine.
type MachineConfig struct {
	// Dir gets the folders "local", for running applications' files, and
	// "logs". Only one Machine at a time may use it.
	Dir    string
	Logger hclog.Logger
	// KillDelay is the time between TERM and KILL. Zero means 250 ms.
	KillDelay time.Duration
}

// A Machine runs containers as processes of this computer. All of a cluster's
// nodes share one, so that a file is fetched and the process table is read
// once for them all.
type Machine struct {
	localDir, logDir string
	logger           hclog.Logger
	killDelay        time.Duration
	memory           *memoryWatch

	mu           sync.Mutex
	applications map[records.ApplicationID]*application
	removals     sync.WaitGroup
}

// An application is the folder that one application's containers share.
type application struct {
	dir   string
	files *fileCache
	// The rest is guarded by Machine.mu.
	users    int
	finished bool
	// rotated has, by name, the ended containers whose rotated output is kept, oldest first.
	rotated map[string][]records.ContainerID
}

// NewMachine prepares the folders, and clears what a killed cluster left in them.
func NewMachine(config MachineConfig) (*Machine, error) {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	m := &Machine{
		localDir:     filepath.Join(dir, "local"),
		logDir:       filepath.Join(dir, "logs"),
		logger:       cmp.Or(config.Logger, hclog.NewNullLogger()),
		killDelay:    cmp.Or(config.KillDelay, defaultKillDelay),
		applications: make(map[records.ApplicationID]*application),
	}
	if err := errors.Join(os.MkdirAll(m.localDir, 0o700), os.MkdirAll(m.logDir, 0o700)); err != nil {
		return nil, fmt.Errorf("prepare the nodes' folders: %w", err)
	}
	leftovers, err := os.ReadDir(m.localDir)
	if err != nil {
		return nil, err
	}
	for _, entry := range leftovers {
		// The user chose Dir and may keep other things in it, so only applications' folders are
		// removed.
		if _, err := records.ParseApplicationID(entry.Name()); err == nil {
			m.clearAfterKill(filepath.Join(m.localDir, entry.Name()))
		}
	}
	m.memory = newMemoryWatch(m.logger)
	return m, nil
}

// clearAfterKill ends the processes and removes the files of an application whose cluster was killed.
func (m *Machine) clearAfterKill(appDir string) {
	var dirs []string
	entries, _ := os.ReadDir(appDir) // If this fails, so does the removal, which reports it.
	for _, entry := range entries {
		// A command may have removed its working folder, but its token file is still there.
		if work, found := strings.CutSuffix(entry.Name(), tokenSuffix); found {
			dirs = append(dirs, filepath.Join(appDir, work))
		}
	}
	supervisor.KillRemains(dirs)
	m.remove(appDir)
}

// Close removes every application's files, but no logs. Close the nodes first.
func (m *Machine) Close() {
	m.memory.close()
	m.mu.Lock()
	for id, app := range m.applications {
		app.finished = true
		m.removeIfUnused(id, app)
	}
	m.mu.Unlock()
	m.removals.Wait()
}

// FinishApplication removes the application's files, but not its logs, once
// its last container has ended. It does not wait.
func (m *Machine) FinishApplication(id records.ApplicationID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if app := m.applications[id]; app != nil {
		app.finished = true
		m.removeIfUnused(id, app)
	}
}

// useApplication returns an application's shared folder, which is not removed until leave is
// called.
func (m *Machine) useApplication(id records.ApplicationID) (app *application, leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if app = m.applications[id]; app == nil {
		dir := filepath.Join(m.localDir, id.String())
		app = &application{dir: dir, files: newFileCache(filepath.Join(dir, "filecache")), rotated: map[string][]records.ContainerID{}}
		m.applications[id] = app
	}
	app.users++
	return app, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		app.users--
		m.removeIfUnused(id, app)
	}
}

// removeIfUnused removes a finished application's folder once no container uses it. The caller
// holds mu.
func (m *Machine) removeIfUnused(id records.ApplicationID, app *application) {
	if !app.finished || app.users > 0 {
		return
	}
	delete(m.applications, id)
	m.removals.Go(func() {
		app.files.close()
		m.remove(app.dir)
	})
}

func (m *Machine) remove(path string) {
	if err := filetree.Remove(path); err != nil {
		m.logger.Warn("cannot remove a container's files", "error", err)
	}
}
