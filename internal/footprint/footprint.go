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
	UnmapProgram()
}

// ShrinkAfterStartup calls Shrink once, a little later.
func ShrinkAfterStartup() { time.AfterFunc(startupTime, Shrink) }
