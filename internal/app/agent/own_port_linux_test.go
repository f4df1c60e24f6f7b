package agent

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPortCountsOnlyIfThisContainerHoldsIt(t *testing.T) {
	t.Setenv("CONTAINER_ID", t.Name())
	for container, own := range map[string]bool{t.Name(): true, "another": false} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(t, err)
		socket, err := listener.File()
		require.NoError(t, err)
		daemon := exec.Command("sleep", "600")
		daemon.Env, daemon.ExtraFiles = []string{"CONTAINER_ID=" + container}, []*os.File{socket}
		daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		require.NoError(t, daemon.Start())
		t.Cleanup(func() {
			assert.NoError(t, daemon.Process.Kill())
			assert.Error(t, daemon.Wait())
		})
		require.NoError(t, socket.Close())
		require.NoError(t, listener.Close())

		check := checker{host: "127.0.0.1", port: listener.Addr().(*net.TCPAddr).Port, owner: new(portOwner)}
		err = check.try(t.Context())
		if own {
			assert.NoError(t, err)
			assert.Nil(t, check.owner, "the processes would be searched again")
		} else {
			assert.ErrorContains(t, err, "is held by a process outside this container")
		}
	}
}
