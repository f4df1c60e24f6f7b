//go:build !windows

package proctree

import "github.com/prometheus/procfs"

// Proportional returns the process's resident bytes with each shared page
// divided among its users. It costs a walk of the page tables.
func (p Process) Proportional() (int64, error) {
	proc, err := procfs.NewProc(p.PID)
	if err != nil {
		return 0, err
	}
	rollup, err := proc.ProcSMapsRollup()
	return int64(rollup.Pss), err
}
