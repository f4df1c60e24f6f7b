package agent

import (
	"runtime"
	"runtime/debug"

	"github.com/bobbin/bobbin/internal/footprint"
)

// spareMemory sets the runtime up for a process that does little, in a container whose memory is the command's.
func spareMemory() {
	runtime.GOMAXPROCS(1)
	// By default the heap may grow to 4 MiB before its first collection.
	debug.SetGCPercent(25)
	footprint.ShrinkAfterStartup()
}
