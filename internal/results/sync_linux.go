package results

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncAll makes all that is in a local folder durable. One call for its whole filesystem is far quicker
// than one for each of many small files.
func syncAll(folder string) error {
	opened, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer opened.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(opened.Fd())))
}
