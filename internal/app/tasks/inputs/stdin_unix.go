//go:build !windows

package inputs

import (
	"fmt"
	"os"
	"syscall"
)

// PipeID returns a text that no other pipe has while this one is open.
func PipeID(pipe os.FileInfo) string {
	stat := pipe.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}
