package proctree

import (
	"os"

	"golang.org/x/sys/unix"
)

// AdoptsOrphans tells whether a Reaper can keep hold of orphans on this system.
const AdoptsOrphans = true

func adoptOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// SetMark marks this process and all that it goes on to start, so that they can be found even when no
// parent is left. The mark is kept as the limit on file locks, which Linux no longer enforces. Unlike a
// session, a folder, an open file or a variable, that is nothing that a daemon sheds.
func SetMark(mark uint64) {
	// This fails if an administrator has set that limit. The processes then go unmarked.
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: mark, Max: unix.RLIM_INFINITY})
}

// Mark returns the number that SetMark gave the process, if it gave one.
func (p Process) Mark() uint64 {
	var limit unix.Rlimit
	_ = unix.Prlimit(p.PID, unix.RLIMIT_LOCKS, nil, &limit) // Another user's process has no mark of ours.
	return limit.Cur
}
