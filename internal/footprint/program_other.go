//go:build !linux

package footprint

// UnmapProgram does nothing, because only Linux limits a container's memory.
func UnmapProgram() {}
