package results

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"syscall"
)

// A taskWriter gives tasks their folders, each whole or not at all. It is safe for concurrent use.
type taskWriter struct {
	// folder must have the services' folders. Partial is on the same filesystem, and is never made here:
	// a resume removes it, so that what is left of an earlier application can save no more.
	folder, partial tree
	// sync makes each task's files durable before they get their place.
	sync bool
}

// errTaken means that a task has another run's files already.
var errTaken = errors.New("the task's folder is taken")

// write puts a run's files in the task's folder. What is there already stays, unless replace is set.
func (w taskWriter) write(ctx context.Context, record storedRecord, write contents, replace bool) error {
	unfinished, target := w.partial.sub(rand.Text()), w.folder.path(record.folder())
	err := w.fill(ctx, unfinished, record.Files, write)
	if err == nil {
		err = w.folder.files.Rename(ctx, unfinished.root, target)
		if isTaken(err) && replace {
			replaced := w.partial.sub(rand.Text())
			if err = w.folder.files.Rename(ctx, target, replaced.root); err == nil {
				err = errors.Join(w.folder.files.Rename(ctx, unfinished.root, target), replaced.remove(ctx, ""))
			}
		} else if isTaken(err) {
			err = errTaken
		}
	}
	if err != nil {
		_ = unfinished.remove(ctx, "") // At worst it goes with the folder that it is in.
	}
	return err
}

func isTaken(err error) bool { return errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTEMPTY) }

func (w taskWriter) fill(ctx context.Context, into tree, files []File, write contents) error {
	made := map[string]bool{}
	var mkdir func(name string) error
	mkdir = func(name string) error {
		if made[name] {
			return nil
		}
		if made[name] = true; name != "." {
			if err := mkdir(path.Dir(name)); err != nil {
				return err
			}
		}
		return into.mkdir(ctx, name)
	}
	err := mkdir(".")
	for i := 0; i < len(files) && err == nil; i++ {
		file, mode := files[i], fs.FileMode(0o666)
		if file.Executable {
			mode = fs.ModePerm
		}
		if file.EmptyFolder {
			err = errors.Join(mkdir(file.Name), write(i, io.Discard))
		} else if err = mkdir(path.Dir(file.Name)); err == nil {
			err = into.create(ctx, file.Name, mode, w.sync, func(to io.Writer) error { return write(i, to) })
		}
	}
	for name := range made {
		if err == nil && w.sync && len(files) > 0 {
			err = into.syncFolder(name)
		}
	}
	return err
}

// listFiles describes what is in a task's folder.
func listFiles(ctx context.Context, task tree, within string) (files []File, err error) {
	entries, err := task.files.List(ctx, task.path(within))
	if err == nil && len(entries) == 0 && within != "" {
		return []File{{Name: within, EmptyFolder: true}}, nil
	}
	for _, entry := range entries {
		name := path.Join(within, entry.Name())
		if !entry.IsDir() {
			files = append(files, fileOf(name, entry))
			continue
		}
		below, err := listFiles(ctx, task, name)
		if err != nil {
			return nil, err
		}
		files = append(files, below...)
	}
	return files, err
}

func fileOf(name string, info fs.FileInfo) File {
	return File{Name: name, Size: info.Size(), Executable: info.Mode()&0o100 != 0}
}

// checkWhole returns a notWhole unless a task's folder has each file of its record, at the recorded
// size. It may have others as well.
func checkWhole(ctx context.Context, folder tree, record storedRecord) error {
	task := folder.sub(record.folder())
	if len(record.Files) == 0 {
		return checkFile(ctx, task, File{EmptyFolder: true})
	}
	for _, file := range record.Files {
		if err := checkFile(ctx, task, file); err != nil {
			return err
		}
	}
	return nil
}

func checkFile(ctx context.Context, task tree, file File) error {
	switch info, err := task.files.Stat(ctx, task.path(file.Name)); {
	case isAbsent(err) || err == nil && info.IsDir() != file.EmptyFolder:
		return notWhole{fmt.Sprintf("%s is gone", task.sub(file.Name))}
	case err == nil && !info.IsDir() && info.Size() != file.Size:
		return notWhole{fmt.Sprintf("%s has %d bytes, and was saved with %d", task.sub(file.Name), info.Size(), file.Size)}
	default:
		return err
	}
}

// contentsIn returns the contents of a task's folder.
func contentsIn(ctx context.Context, folder tree, record storedRecord) contents {
	return func(index int, to io.Writer) error {
		file := record.Files[index]
		if file.Size == 0 {
			return nil
		}
		from, err := folder.files.Open(ctx, folder.sub(record.folder()).path(file.Name))
		if err != nil {
			return err
		}
		defer from.Close()
		return copyFile(to, from, file)
	}
}
