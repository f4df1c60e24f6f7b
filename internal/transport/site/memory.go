package site

import (
	"math"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
)

// goAddressSpaceMiB is what a Go program maps before it has used any memory: 1.2 GiB that the
// runtime reserves, the binary, and with cgo the C library's arenas and thread stacks. A cgo build of
// bobbin was seen at up to 1751 MiB.
const goAddressSpaceMiB = 1900

// FitGoProgram returns the memory that a container must ask for, if a Go program in it is to use
// memoryMiB. That is more only on a cluster whose nodes limit virtual memory.
func (c Config) FitGoProgram(memoryMiB int64) int64 {
	settings := conf.Conf(c.HadoopConf)
	// Nodes leave limits to cgroups while memory is "enforced", unless it is elastic too.
	polled := !settings.Bool("yarn.nodemanager.resource.memory.enforced", true) ||
		settings.Bool("yarn.nodemanager.elastic-memory-control.enabled", false)
	if !c.Capabilities().ChecksVirtualMemory || !polled || !settings.Bool("yarn.nodemanager.vmem-check-enabled", true) {
		return memoryMiB
	}
	ratio := max(settings.Float("yarn.nodemanager.vmem-pmem-ratio", 2.1), 1)
	return max(memoryMiB, int64(math.Ceil((goAddressSpaceMiB+float64(memoryMiB))/ratio)))
}
