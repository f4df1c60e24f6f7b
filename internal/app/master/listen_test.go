package master

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestListenKeepsToItsRange(t *testing.T) {
	taken, err := listen("127.0.0.1", spec.PortRange{})
	require.NoError(t, err)
	only := spec.PortRange{First: portOf(taken), Last: portOf(taken)}
	_, err = listen("127.0.0.1", only)
	require.ErrorContains(t, err, "needs two free ports in "+only.String())
	require.NoError(t, taken.Close())

	var again net.Listener
	again, err = listen("127.0.0.1", only)
	require.NoError(t, err)
	defer again.Close()
	assert.Equal(t, only.First, portOf(again))
}
