// Package rundir manages the temporary folders of private clusters, so that none stays for ever.
//
// A folder that is in use has a locked file. The system frees that lock however the process ends,
// which is how a later run tells a killed run's folder from a live one's. A folder that was kept on
// purpose holds only its logs and a mark.
package rundir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/records"
)

// KeepDays is how long kept logs stay.
const KeepDays = 7

const (
	prefix = "bobbin-run-"
	// These are the names in a folder that this package knows. The cluster makes logs.
	lockName, keptName, logsName, stagedName = "lock", "kept", "logs", "staged-elsewhere"
)

// Folder is one run's folder, locked until Remove or KeepLogs.
type Folder struct {
	Path string
	lock *flock.Flock
}

// Create makes a folder in parent.
func Create(parent string) (*Folder, error) {
	for {
		path, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		folder, err := claim(path, os.O_CREATE)
		switch {
		case errors.Is(err, errTaken) || errors.Is(err, fs.ErrNotExist):
			continue // Another run's sweep found the folder before it was locked, and is removing it.
		case err != nil:
			// On a filesystem without locks no sweep can claim the folder either, so the run is safe.
			return &Folder{path, flock.New(filepath.Join(path, lockName))}, nil //nolint:nilerr // as explained
		}
		return folder, nil
	}
}

var errTaken = errors.New("another process has the folder")

func claim(path string, flag int) (*Folder, error) {
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDWR|flag))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = errTaken
	}
	if err == nil {
		// A holder removes or renames the file before it unlocks, and may just have done so.
		_, err = os.Stat(lock.Path())
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Folder{path, lock}, nil
}

// Logs is the folder in which the cluster keeps logs, as APPLICATION/CONTAINER/FILE.
func (f *Folder) Logs() string { return filepath.Join(f.Path, logsName) }

// StagesIn notes that the run's application has its staging folder in dir, outside this folder, so
// that it is removed too.
func (f *Folder) StagesIn(dir string) error {
	return os.WriteFile(filepath.Join(f.Path, stagedName), []byte(dir), 0o600)
}

// Remove removes the folder. If that fails, the lock file stays, so that a sweep tries again.
func (f *Folder) Remove() error {
	err := f.clear(lockName)
	if err == nil {
		_ = os.Remove(f.lock.Path()) // Windows refuses while the file is open.
	}
	if err = errors.Join(err, f.lock.Close()); err != nil {
		return err
	}
	return os.RemoveAll(f.Path)
}

// KeepLogs removes all but the logs, which a sweep removes after KeepDays.
func (f *Folder) KeepLogs() error {
	cleared := f.clear(lockName, logsName)
	// Unlike making a file, renaming one works on a full disk.
	return errors.Join(cleared, os.Rename(f.lock.Path(), filepath.Join(f.Path, keptName)), f.lock.Close())
}

func (f *Folder) clear(except ...string) error {
	entries, err := os.ReadDir(f.Path)
	err = errors.Join(err, f.clearStaged())
	for _, entry := range entries {
		if !slices.Contains(except, entry.Name()) {
			err = errors.Join(err, filetree.Remove(filepath.Join(f.Path, entry.Name())))
		}
	}
	return err
}

func (f *Folder) clearStaged() (err error) {
	dir, _ := os.ReadFile(filepath.Join(f.Path, stagedName))
	applications, _ := os.ReadDir(f.Logs()) // A run need have neither.
	for _, entry := range applications {
		if _, notAnID := records.ParseApplicationID(entry.Name()); notAnID == nil && len(dir) > 0 {
			err = errors.Join(err, os.RemoveAll(filepath.Join(string(dir), entry.Name())))
		}
	}
	return err
}

// Sweep removes this user's folders in parent whose runs were killed, and those whose logs have been
// kept for KeepDays. It leaves any that it cannot be sure of.
func Sweep(parent string) error {
	dir, err := os.Open(parent)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			err = errors.Join(err, sweepOne(filepath.Join(parent, name)))
		}
	}
	return err
}

func sweepOne(path string) error {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() || !isOurs(info) {
		return nil //nolint:nilerr // another sweep has removed it
	}
	if killed, err := claim(path, 0); err == nil {
		return killed.Remove()
	}
	if _, err := os.Lstat(filepath.Join(path, keptName)); err != nil {
		_ = os.Remove(path) // This works only if it is empty, as when a run is killed before it has its lock.
		return nil          //nolint:nilerr // the folder is a live run's, or not this package's
	}
	// Making the mark was the last change to the folder.
	if info, err := os.Lstat(path); err == nil && time.Since(info.ModTime()) >= KeepDays*24*time.Hour {
		return filetree.Remove(path)
	}
	return nil
}
