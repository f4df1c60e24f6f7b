package nm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/embedded/nm/supervisor"
	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/records"
)

// A place is one container's share of a Machine. Its runs use it one after another.
type place struct {
	machine *Machine
	dirs    folders
	files   *fileCache
	// name is that of the latest launch.
	name string
	// leave removes the container's files, but not its logs.
	leave func()
}

// enter touches no file yet.
func (m *Machine) enter(id records.ContainerID) *place {
	app, leaveApplication := m.useApplication(id.Attempt.Application)
	dirs := folders{local: m.localDir, application: app.dir, work: filepath.Join(app.dir, id.String()), logs: m.containerLogDir(id)}
	p := &place{machine: m, dirs: dirs, files: app.files}
	p.leave = func() {
		m.remove(dirs.secrets())
		m.remove(dirs.tokenFile())
		m.remove(dirs.work)
		m.noteEnded(app, id, p.name)
		leaveApplication()
	}
	return p
}

// fetch brings files into the application's cache.
func (p *place) fetch(ctx context.Context, files []records.LaunchFile) error {
	for _, file := range files {
		if _, err := p.files.get(ctx, file); err != nil {
			return fmt.Errorf("localise %s: %w", file.Name, err)
		}
	}
	return nil
}

// run makes a fresh working folder, runs the command there, and waits for all its processes. A
// *stopCause given to stop, which ends ctx, becomes the outcome.
func (p *place) run(
	ctx context.Context, stop context.CancelCauseFunc, node Config, request StartRequest, memoryMiB *atomic.Int64, started func(*supervisor.Process),
) outcome {
	result := outcome{exit: records.ExitUnknown} // YARN's status for a container that never ran
	p.name = request.Launch.Name
	if process, err := p.start(ctx, node, request); err != nil {
		result.diagnostics = err.Error()
	} else {
		started(process)
		defer context.AfterFunc(ctx, process.Stop)()
		defer p.machine.memory.watch(process.PID(), memoryMiB, stop)()
		exit := process.Wait()
		result = outcome{exit: records.ExitStatus(exit.Code), diagnostics: exit.Reason}
	}
	if cause, stopped := errors.AsType[*stopCause](context.Cause(ctx)); stopped {
		result = cause.outcome
	}
	p.machine.logger.Debug("a container's command ended", "container", request.Container.ID, "exit", int(result.exit))
	return result
}

func (p *place) start(ctx context.Context, node Config, request StartRequest) (*supervisor.Process, error) {
	if err := errors.Join(filetree.Remove(p.dirs.work), filetree.Remove(p.dirs.secrets())); err != nil {
		return nil, fmt.Errorf("clear the folders of the last run: %w", err)
	}
	if err := prepare(ctx, p.dirs, p.files, request); err != nil {
		return nil, err
	}
	return supervisor.Start(supervisor.Job{
		Args:        request.Launch.Command,
		Env:         environment(node, request, p.dirs),
		Dir:         p.dirs.work,
		Stdout:      filepath.Join(p.dirs.logs, "stdout"),
		Stderr:      filepath.Join(p.dirs.logs, "stderr"),
		KillDelay:   p.machine.killDelay,
		FilterLimit: records.FilterLimit,
	})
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
