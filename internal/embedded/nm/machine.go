package nm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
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
	// users and finished are guarded by Machine.mu.
	users    int
	finished bool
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
		app = &application{dir: dir, files: newFileCache(filepath.Join(dir, "filecache"))}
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

// run fetches a container's files, runs its command and waits for it. It reports the outcome
// before it clears the working folder, because that can take a long time.
func (m *Machine) run(ctx context.Context, node Config, request StartRequest, memoryMiB *atomic.Int64, fetched func(), report func(outcome)) {
	id := request.Container.ID
	app, leave := m.useApplication(id.Attempt.Application)
	defer leave()
	dirs := folders{
		local:       m.localDir,
		application: app.dir,
		work:        filepath.Join(app.dir, id.String()),
		logs:        m.containerLogDir(id),
	}
	defer m.remove(dirs.work)
	defer m.remove(dirs.tokenFile())
	defer m.remove(dirs.secrets())

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	result := outcome{exit: records.ExitUnknown} // YARN's status for a container that never ran
	if err := prepare(ctx, dirs, app.files, request); err != nil {
		result.diagnostics = err.Error()
	} else {
		fetched()
		result = m.execute(ctx, stop, memoryMiB, supervisor.Job{
			Args:        request.Launch.Command,
			Env:         environment(node, request, dirs),
			Dir:         dirs.work,
			Stdout:      filepath.Join(dirs.logs, "stdout"),
			Stderr:      filepath.Join(dirs.logs, "stderr"),
			KillDelay:   m.killDelay,
			FilterLimit: records.FilterLimit,
		})
	}
	if cause, stopped := errors.AsType[*stopCause](context.Cause(ctx)); stopped {
		result = cause.outcome
	}
	m.logger.Debug("container ended", "container", id, "exit", int(result.exit))
	report(result)
}

func (m *Machine) execute(ctx context.Context, stop context.CancelCauseFunc, memoryMiB *atomic.Int64, job supervisor.Job) outcome {
	process, err := supervisor.Start(job)
	if err != nil {
		return outcome{exit: records.ExitUnknown, diagnostics: err.Error()}
	}
	defer context.AfterFunc(ctx, process.Stop)()
	defer m.memory.watch(process.PID(), memoryMiB, stop)()
	exit := process.Wait()
	return outcome{exit: records.ExitStatus(exit.Code), diagnostics: exit.Reason}
}

// folders are the paths that a container finds in its environment.
type folders struct {
	local, application, work, logs string
}

// tokenFile lies outside the working folder, where no shipped file can take its name.
func (f folders) tokenFile() string { return f.work + tokenSuffix }

const tokenSuffix = ".tokens"

func (f folders) secrets() string { return f.work + ".secrets" }

func prepare(ctx context.Context, dirs folders, cache *fileCache, request StartRequest) error {
	tokens := request.Tokens
	if len(tokens) == 0 {
		tokens = request.Launch.Credentials
	}
	if len(tokens) == 0 {
		tokens = noTokens
	}
	err := errors.Join(os.MkdirAll(dirs.logs, 0o700), os.MkdirAll(dirs.work, 0o700), os.WriteFile(dirs.tokenFile(), tokens, 0o600),
		writeSecrets(dirs.secrets(), request.Launch.Secrets))
	if err != nil {
		return fmt.Errorf("prepare the container's folders: %w", err)
	}
	for _, file := range request.Launch.Files {
		cached, err := cache.get(ctx, file)
		if err == nil {
			// No name lies inside another, so the folders on the way are all ours.
			path := filepath.Join(dirs.work, file.Name)
			err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), cached.Place(path))
		}
		if err != nil {
			return fmt.Errorf("localise %s: %w", file.Name, err)
		}
	}
	return ctx.Err()
}

func writeSecrets(dir string, secrets map[string][]byte) error {
	if len(secrets) == 0 {
		return nil
	}
	err := os.Mkdir(dir, 0o700)
	for name, content := range secrets {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return err
}

// noTokens is a Hadoop token file of version 0 with no tokens and no secrets.
var noTokens = []byte("HDTS\x00\x00\x00")

func (m *Machine) remove(path string) {
	if err := filetree.Remove(path); err != nil {
		m.logger.Warn("cannot remove a container's files", "error", err)
	}
}
