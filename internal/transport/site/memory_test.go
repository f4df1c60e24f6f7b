package site

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFitGoProgram(t *testing.T) {
	const enforced, ratio = "yarn.nodemanager.resource.memory.enforced", "yarn.nodemanager.vmem-pmem-ratio"
	for _, test := range []struct {
		conf        map[string]string
		asked, want int64
	}{
		{nil, 128, 128},
		{map[string]string{enforced: "false"}, 128, 966},
		{map[string]string{enforced: "false"}, 4096, 4096},
		{map[string]string{enforced: "false", ratio: "4"}, 128, 507},
		{map[string]string{enforced: "false", "yarn.nodemanager.vmem-check-enabled": "false"}, 128, 128},
		{map[string]string{"yarn.nodemanager.elastic-memory-control.enabled": "true"}, 128, 966},
	} {
		assert.Equal(t, test.want, Config{Cluster: YARN, HadoopConf: test.conf}.FitGoProgram(test.asked), "%v", test.conf)
		assert.Equal(t, test.asked, Config{Cluster: "http://127.0.0.1:1", HadoopConf: test.conf}.FitGoProgram(test.asked), "%v", test.conf)
	}
}

func TestOldNodesCheckVirtualMemoryUnlessTheSiteSaysNot(t *testing.T) {
	checks := func(settings map[string]string, old bool) bool {
		return Config{Cluster: YARN, HadoopConf: settings}.ChecksVirtualMemory(old)
	}
	assert.True(t, checks(nil, true))
	assert.False(t, checks(map[string]string{"yarn.nodemanager.vmem-check-enabled": "false"}, true))
	assert.False(t, checks(map[string]string{checkKey: "false"}, true))
	assert.True(t, checks(map[string]string{checkKey: "true"}, false))
}
