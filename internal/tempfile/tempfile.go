// Package tempfile makes temporary files that cannot be left behind. The system frees one when it is
// closed or its process ends, even by kill -9.
package tempfile

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// New returns an empty file in the folder for temporary files, open for reading and writing.
func New() (*os.File, error) { return In(os.TempDir()) }

// In is New for another folder.
func In(folder string) (*os.File, error) {
	return create(filepath.Join(folder, "bobbin-"+rand.Text()))
}
