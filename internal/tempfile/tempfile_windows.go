package tempfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// create has Windows remove the file, because an open file's name cannot be removed there.
func create(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
