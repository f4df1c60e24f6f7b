package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMemory(t *testing.T) {
	for text, want := range map[string]Memory{
		"2G": 2048, "2g": 2048, "2GB": 2048, "2Gi": 2048, "2 GiB": 2048, "2\u00a0GiB": 2048,
		"512": 512, "512M": 512, "1.5GiB": 1536, "1e3": 1000, "1b": 1, "1025 k": 2, "GiB": 1024, "1T": 1 << 20,
	} {
		var got, again Memory
		assert.NoError(t, got.Set(text), text)
		assert.Equal(t, want, got, text)
		assert.NoError(t, again.Set(got.String()))
		assert.Equal(t, want, again, "%s printed as %s", text, got)
	}
	for _, text := range []string{"", " ", "-1", ".5G", "1,024", "1,5G", "1 024", "1 5G", "2X", "1ib", "NaN", "1e999", "9P", "0x10"} {
		assert.Error(t, new(Memory).Set(text), text)
	}
}

func TestPortRange(t *testing.T) {
	var ports PortRange
	assert.NoError(t, ports.Set("9000-9001"))
	assert.Equal(t, PortRange{9000, 9001}, ports)
	assert.ErrorContains(t, ports.Set("9000"), "needs two")
	for _, text := range []string{"", "0", "1-65536", "9-8", "a-b", "1-2-3"} {
		assert.Error(t, ports.Set(text), text)
	}
}

func TestDevicesBecomeNamedResources(t *testing.T) {
	assert.Nil(t, Resources{Memory: 1}.Resource().Named)
	assert.Equal(t, map[string]int64{"yarn.io/gpu": 2, "licence": 1},
		Resources{GPUs: 2, Named: map[string]int64{"licence": 1}}.Resource().Named)
}
