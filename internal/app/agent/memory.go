package agent

import (
	"runtime"
	"runtime/debug"
	"time"
)

// startupTime is how long after its start an agent has usually made its first calls and checks.
const startupTime = 3 * time.Second

// spareMemory sets the runtime up for a process that does little, in a container whose memory is the command's.
func spareMemory() {
	runtime.GOMAXPROCS(1)
	// By default the heap may grow to 4 MiB before its first collection.
	debug.SetGCPercent(25)
	time.AfterFunc(startupTime, func() {
		debug.FreeOSMemory()
		unmapProgram()
	})
}
