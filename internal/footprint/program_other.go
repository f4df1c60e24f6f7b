//go:build !linux

package footprint

// unmapProgram does nothing, because only Linux limits a container's memory.
func unmapProgram() {}
