//go:build !windows

package tempfile

import (
	"errors"
	"os"
)

// create removes the file's name before anything is written, which leaves the open file usable.
func create(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(name); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
