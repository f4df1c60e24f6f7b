package footprint

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// UnmapProgram lets go of the pages of the program's file. Starting up touches most of them, and a node
// counts them against the container. Those that are still needed come back from the kernel's cache.
func UnmapProgram() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without it, the pages stay.
	var start, end uintptr
	readOnly := false
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnly = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+program+"\n")
		// A mapping with anonymous pages differs from the file, as one does that a dynamic loader has filled in.
		case readOnly && fields[0] == "Anonymous:" && fields[1] == "0":
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED) // If it fails, the pages stay.
		}
	}
}
