package site

import (
	"maps"
	"math"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

// goAddressSpaceMiB is what a Go program maps before it has used any memory: 1.2 GiB that the
// runtime reserves, the binary, and with cgo the C library's arenas and thread stacks. A cgo build of
// bobbin was seen at up to 1751 MiB.
const goAddressSpaceMiB = 1900

// checkKey is a property of Bobbin's own that says whether nodes check virtual memory. A submitter
// sets it for its containers, and a site can set it where Hadoop's own settings mislead.
const checkKey = "bobbin.virtual-memory-check"

// ChecksVirtualMemory reports whether nodes kill a container for the address space that it maps.
func (c Config) ChecksVirtualMemory(beforeHadoop32 bool) bool {
	settings := conf.Conf(c.HadoopConf)
	// Since Hadoop 3.2, nodes leave limits to cgroups while memory is "enforced", unless it is elastic too.
	polled := beforeHadoop32 || !settings.Bool("yarn.nodemanager.resource.memory.enforced", true) ||
		settings.Bool("yarn.nodemanager.elastic-memory-control.enabled", false)
	return c.Capabilities().ChecksVirtualMemory && settings.Bool(checkKey, polled && settings.Bool("yarn.nodemanager.vmem-check-enabled", true))
}

// Knowing returns the configuration with what the resource manager has told of its nodes.
func (c Config) Knowing(info records.ClusterInfo) Config {
	if info.ChecksVirtualMemory {
		settings := map[string]string{checkKey: "true"}
		maps.Copy(settings, c.HadoopConf)
		c.HadoopConf = settings
	}
	return c
}

// FitGoProgram returns the memory that a container must ask for, if a Go program in it is to use
// memoryMiB. That is more only on a cluster whose nodes limit virtual memory. The configuration
// must have come from Knowing, or from a manifest.
func (c Config) FitGoProgram(memoryMiB int64) int64 {
	if !c.ChecksVirtualMemory(false) {
		return memoryMiB
	}
	ratio := max(conf.Conf(c.HadoopConf).Float("yarn.nodemanager.vmem-pmem-ratio", 2.1), 1)
	return max(memoryMiB, int64(math.Ceil((goAddressSpaceMiB+float64(memoryMiB))/ratio)))
}
