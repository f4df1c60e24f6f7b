package agent

import (
	"net"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHeldPortCanBeBoundButNotTaken(t *testing.T) {
	held, err := takePorts(32)
	require.NoError(t, err)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(held.numbers))), 32)
	port := held.numbers[0]
	assert.False(t, ephemeralPorts().has(port))
	socket, err := bind(syscall.AF_INET, syscall.SOCK_STREAM, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	require.NoError(t, err)
	require.NoError(t, socket.Close())

	var other heldPorts
	require.NoError(t, other.fill(1, portRange{port, port}, portRange{}))
	assert.Empty(t, other.numbers)
	held.release()
	require.NoError(t, other.fill(1, portRange{port, port}, portRange{}))
	assert.Equal(t, []int{port}, other.numbers)
	other.release()
}

func TestAPortInUseIsPassedOver(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	_, err = claimPort(listener.Addr().(*net.TCPAddr).Port)
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
}
