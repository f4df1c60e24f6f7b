//go:build !linux

package proctree

// AdoptsOrphans tells whether a Reaper can keep hold of orphans on this system.
const AdoptsOrphans = false

func adoptOrphans() error { return nil }

// SetMark does nothing: only Linux shows another process's limits.
func SetMark(uint64) {}

// Mark returns 0.
func (Process) Mark() uint64 { return 0 }
