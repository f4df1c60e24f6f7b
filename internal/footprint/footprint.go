// Package footprint keeps small a process that is idle for most of its life.
package footprint

import (
	"runtime/debug"
	"time"
)

// startupTime is how long after its start a process has usually made its first calls and checks.
const startupTime = 3 * time.Second

// Shrink gives back the memory that the process has no present use for.
func Shrink() {
	debug.FreeOSMemory()
	unmapProgram()
}

// UnmapProgram lets go of the pages of the program's file, which a node counts against the container. Code
// that runs once touches most of them. Those that are still needed come back from the kernel's cache.
func UnmapProgram() { unmapProgram() }

// ShrinkAfterStartup calls Shrink once, a little later.
func ShrinkAfterStartup() { time.AfterFunc(startupTime, Shrink) }
