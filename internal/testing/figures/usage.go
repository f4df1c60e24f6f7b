package figures

import (
	"errors"

	"github.com/prometheus/procfs"
)

// Usage is what one or more processes have consumed.
type Usage struct {
	// PeakMiB is resident memory, as YARN counts it. PrivateMiB leaves out the pages of program
	// files, which processes share and the kernel can drop, and is the figure of the moment.
	PeakMiB, PrivateMiB float64
	CPUSeconds          float64
}

// UsageOf reads the kernel's figures for a running process.
func UsageOf(pid int) (Usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	return Usage{float64(status.VmHWM) / (1 << 20), float64(status.RssAnon) / (1 << 20), stat.CPUTime()}, errors.Join(statErr, statusErr)
}
