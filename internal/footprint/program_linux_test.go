package footprint

import (
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProgramRunsOnWithFewerOfItsPages(t *testing.T) {
	self, err := procfs.Self()
	require.NoError(t, err)
	before, err := self.NewStatus()
	require.NoError(t, err)
	UnmapProgram()
	after, err := self.NewStatus()
	require.NoError(t, err)
	assert.Less(t, after.RssFile, before.RssFile)
}
