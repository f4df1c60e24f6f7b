//go:build unix

package rundir

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// remover waits until no process holds the other end of the pipe on descriptor 3. A program may close
// descriptors that it does not know, so the process itself is then waited for too.
const remover = `(
	read -r _ <&3
	pause=0.1
	while kill -0 "$1"; do sleep $pause || sleep 1; pause=2; done
	rm -rf "$2"
) &`

// CreateForExec makes a folder in parent for the program that this process is about to become. A small shell
// holds the folder's lock, and removes the folder once that program and its background jobs have ended.
func CreateForExec(parent string) (path string, err error) {
	var lock *os.File
	for lock == nil {
		if path, err = os.MkdirTemp(parent, prefix); err != nil {
			return "", err
		}
		if lock, err = lockedFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	defer lock.Close()
	if path, err = filepath.Abs(path); err == nil {
		err = startRemover(path, lock)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(filepath.Dir(lock.Name())))
	}
	return path, nil
}

// lockedFile fails with fs.ErrNotExist if another run's sweep found the folder before it was locked.
func lockedFile(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX) // On a filesystem without locks no sweep can claim the folder either.
	if _, err := os.Stat(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func startRemover(path string, lock *os.File) error {
	// A program may run for months, and systemd spares the old files of a temporary folder that is itself locked.
	folder, err := lockedFile(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer folder.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	defer writer.Close()
	// The shell leaves its work in the background, so that the program has no child that it did not start.
	shell := exec.Command("/bin/sh", "-c", remover, "bobbin-cleanup", strconv.Itoa(os.Getpid()), path)
	shell.Dir, shell.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	shell.ExtraFiles, shell.SysProcAttr = []*os.File{reader, lock, folder}, &syscall.SysProcAttr{Setsid: true}
	if err := shell.Run(); err != nil {
		return err
	}
	_, err = syscall.Dup(int(writer.Fd())) // Unlike the original, the copy stays open in the program.
	return err
}
