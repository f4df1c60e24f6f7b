package nm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/filetree"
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

// Logs lists the files in a container's log folder, by name.
func (m *Machine) Logs(id records.ContainerID) ([]records.LogFile, error) {
	entries, err := os.ReadDir(m.containerLogDir(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s has no logs: it never started, or they were removed", records.ErrNotFound, id)
	} else if err != nil {
		return nil, err
	}
	files := make([]records.LogFile, 0, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, records.LogFile{Name: entry.Name(), Size: info.Size()})
		}
	}
	return files, nil
}

// OpenLog opens one of the files that Logs lists.
func (m *Machine) OpenLog(id records.ContainerID, name string) (*os.File, error) {
	dir := m.containerLogDir(id)
	// A pipe would block the open, and a link could lead out of the folder.
	info, err := os.Lstat(filepath.Join(dir, name))
	if name != filepath.Base(name) || err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: %s has no log file %q", records.ErrNotFound, id, name)
	}
	return os.OpenInRoot(dir, name)
}

// RemoveLogs deletes the logs of all the application's containers.
func (m *Machine) RemoveLogs(app records.ApplicationID) error {
	return filetree.Remove(m.LogDir(app))
}
