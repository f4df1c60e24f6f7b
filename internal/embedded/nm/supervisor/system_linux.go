package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

const adoptsOrphans = true

// executable names this program even after its file was replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes this process the parent of every orphan below it.
func adoptOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}
