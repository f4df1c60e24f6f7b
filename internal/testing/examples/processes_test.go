//go:build examples && linux

package examples

import (
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A process is the Python of one container. Both clusters run theirs on this machine.
type process struct {
	t   *testing.T
	pid int
}

// process finds the Python that runs in an instance's container.
func (a application) process(instance string) process {
	a.t.Helper()
	mark := "CONTAINER_ID=" + a.container(instance)
	folders, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(a.t, err)
	var found []int
	for _, folder := range folders {
		if program, _ := os.Readlink(folder + "/exe"); !strings.HasPrefix(filepath.Base(program), "python") {
			continue
		}
		if env, _ := os.ReadFile(folder + "/environ"); slices.Contains(strings.Split(string(env), "\x00"), mark) {
			pid, err := strconv.Atoi(filepath.Base(folder))
			require.NoError(a.t, err)
			found = append(found, pid)
		}
	}
	require.Len(a.t, found, 1, "the Python processes of %s", instance)
	return process{a.t, found[0]}
}

func (p process) signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, syscall.Kill(p.pid, signal))
}

// pause keeps a process from finishing, and so from ending its application, while the test looks at that.
func (p process) pause() (resume func()) {
	p.signal(syscall.SIGSTOP)
	return func() { p.signal(syscall.SIGCONT) }
}

// assertListensOnLoopback checks that the process listens, and only where no other machine can reach it.
func (p process) assertListensOnLoopback() {
	p.t.Helper()
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.pid))
	require.NoError(p.t, err)
	listeners, count := tcpListeners(p.t), 0
	for _, file := range files {
		target, _ := os.Readlink(file)
		if address, listens := listeners[target]; listens {
			count++
			assert.True(p.t, address.IsLoopback(), "a listener on %s", address)
		}
	}
	assert.Positive(p.t, count, "the number of listeners")
}

// tcpListeners returns each listening socket's address, by the name that a link to it has in /proc.
func tcpListeners(t *testing.T) map[string]net.IP {
	const local, state, inode, listening = 1, 3, 9, "0A"
	listeners := map[string]net.IP{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // IPv6 may be turned off.
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if fields[state] != listening {
				continue
			}
			host, _, _ := strings.Cut(fields[local], ":")
			address, err := hex.DecodeString(host)
			require.NoError(t, err)
			for word := range slices.Chunk(address, 4) { // The table has each as a little-endian number.
				slices.Reverse(word)
			}
			listeners["socket:["+fields[inode]+"]"] = address
		}
	}
	return listeners
}
