//go:build !linux

package agent

// unmapProgram does nothing, because only Linux limits a container's memory.
func unmapProgram() {}
