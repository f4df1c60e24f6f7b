package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/staging"
)

// RunFolders gives each run of a command a fresh folder. That holds what a container's working folder
// held at the start, except for Bobbin's own files.
type RunFolders struct {
	source *filetree.Source
	// parent holds the current run's folder. It lies within the working folder, so that the two are on
	// one disk and are removed together.
	parent string
	folder *filetree.Folder
	runs   int
}

// NewRunFolders notes what is in workDir, an absolute path. The caller must call Close.
func NewRunFolders(workDir string) (*RunFolders, error) {
	source, err := filetree.Read(workDir, staging.Dir)
	if err != nil {
		return nil, fmt.Errorf("list the container's files: %w", err)
	}
	return &RunFolders{source: source, parent: filepath.Join(workDir, staging.Dir, "runs")}, nil
}

// Next returns the folder for a new run. The last run's folder is gone from then on.
func (f *RunFolders) Next() (path string, err error) {
	f.runs++
	path = filepath.Join(f.parent, strconv.Itoa(f.runs))
	if f.folder != nil && f.folder.Renew(path) == nil {
		return path, nil
	}
	// This is the first run, or the last one reached outside its folder and spoiled the parent.
	if err = errors.Join(f.Close(), os.MkdirAll(f.parent, 0o700)); err == nil {
		f.folder, err = filetree.NewFolder(f.source, path)
	}
	if err != nil {
		return "", fmt.Errorf("make a fresh folder: %w", err)
	}
	return path, nil
}

// Gather takes the files that match the patterns out of the current run's folder.
func (f *RunFolders) Gather(patterns []string) (*results.Gathered, error) {
	name := strconv.Itoa(f.runs)
	// They must outlast the parent, which Next may replace.
	return results.Gather(filepath.Join(f.parent, name), patterns, f.source, filepath.Join(filepath.Dir(f.parent), "collected", name))
}

// Close removes the last run's folder.
func (f *RunFolders) Close() error { return filetree.Remove(f.parent) }
