//go:build !linux

package results

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// syncAll makes the files in a local folder durable. One that is read-only was not written here.
func syncAll(folder string) error {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	err := filepath.WalkDir(folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			group.Go(func() error {
				file, err := os.OpenFile(name, os.O_WRONLY, 0)
				if err != nil {
					return unless(err, fs.ErrPermission)
				}
				return errors.Join(file.Sync(), file.Close())
			})
		}
		return err
	})
	return errors.Join(err, group.Wait())
}
