package rundir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
)

// lockInterval is how often Keep tries a lock that another run holds.
const lockInterval = 50 * time.Millisecond

// Keep locks a folder that lasts from one run to the next, and makes it if need be. If another run
// has it, Keep calls waiting once, and waits for that run to end.
func Keep(ctx context.Context, path string, waiting func()) (*Folder, error) {
	for said := false; ; said = true {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
		folder, err := claim(path, os.O_CREATE)
		if err == nil {
			now := time.Now()
			if err := os.Chtimes(path, now, now); err != nil {
				folder.Release()
				return nil, err
			}
			return folder, nil
		} else if !errors.Is(err, errTaken) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if !said {
			waiting()
		}
		if err := clock.Sleep(ctx, lockInterval); err != nil {
			return nil, err
		}
	}
}

// Release unlocks a folder from Keep, and leaves all that is in it.
func (f *Folder) Release() { f.lock.Close() }

// SweepKept removes the folders in parent that Keep made, and that no run has used within a lifetime.
func SweepKept(parent string, lifetime time.Duration) error {
	isOld := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && time.Since(info.ModTime()) >= lifetime
	}
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if !isOld(path) {
			continue
		}
		folder, inUse := claim(path, 0)
		switch {
		case inUse != nil:
		case isOld(path): // A run may have come and gone since the first look.
			err = errors.Join(err, folder.Remove())
		default:
			folder.Release()
		}
	}
	return err
}
