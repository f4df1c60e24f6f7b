package agent

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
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

		err = tryCheck(t.Context(), spec.Check{Port: spec.Port{Number: listener.Addr().(*net.TCPAddr).Port}}, "127.0.0.1")
		if own {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "is held by a process outside this container")
		}
	}
}
