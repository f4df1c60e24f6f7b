package nm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/records"
)

// containerLogDir depends only on the container's id, so a restarted cluster can still find the
// logs.
func (m *Machine) containerLogDir(id records.ContainerID) string {
	return filepath.Join(m.LogDir(id.Attempt.Application), id.String())
}

// LogDir is the folder that holds a log folder for each of the application's containers.
func (m *Machine) LogDir(app records.ApplicationID) string {
	return filepath.Join(m.logDir, app.String())
}

// Logs lists the files in a container's log folder and its subfolders, by their paths with slashes.
func (m *Machine) Logs(id records.ContainerID) ([]records.LogFile, error) {
	files := []records.LogFile{}
	err := fs.WalkDir(os.DirFS(m.containerLogDir(id)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil:
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				files = append(files, records.LogFile{Name: name, Size: info.Size()})
			}
		case name == ".":
			return err
		case !errors.Is(err, fs.ErrNotExist):
			// A subfolder that cannot be read is listed as a file that cannot, so that readers name it.
			files = append(files, records.LogFile{Name: name + "/", Size: 1})
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s has no logs: it never started, or they were removed", records.ErrNotFound, id)
	}
	return files, err
}

// OpenLog opens one of the files that Logs lists.
func (m *Machine) OpenLog(id records.ContainerID, name string) (*os.File, error) {
	absent := fmt.Errorf("%w: %s has no log file %q that can be read", records.ErrNotFound, id, name)
	// A root follows no link out of the folder.
	root, err := os.OpenRoot(m.containerLogDir(id))
	if err != nil {
		return nil, absent
	}
	defer root.Close()
	// A pipe would block the open.
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || path.Clean(name) != name {
		return nil, absent
	}
	return root.Open(name)
}

// RemoveLogs deletes the logs of all the application's containers.
func (m *Machine) RemoveLogs(app records.ApplicationID) error {
	return filetree.Remove(m.LogDir(app))
}

// keptEnded is how many of the ended containers of one name keep their rotated output.
const keptEnded = 5

// noteEnded discards the rotated output of an instance's older containers. Otherwise a service that
// restarts often would fill the disk, however small its files. Output that is not rotated has no limit
// that its owner has agreed to, and stays.
func (m *Machine) noteEnded(app *application, id records.ContainerID, name string) {
	if name == "" || !rotation.Used(m.containerLogDir(id)) {
		return
	}
	m.mu.Lock()
	ended := append(app.rotated[name], id)
	excess := max(0, len(ended)-keptEnded)
	app.rotated[name] = ended[excess:]
	m.mu.Unlock()
	for _, old := range ended[:excess] {
		folder := m.containerLogDir(old)
		if err := errors.Join(rotation.Discard(folder, "stdout"), rotation.Discard(folder, "stderr")); err != nil {
			m.logger.Warn("cannot discard an old container's output", "container", old, "error", err)
		}
	}
}
