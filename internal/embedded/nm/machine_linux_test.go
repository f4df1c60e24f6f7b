package nm

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

// escapees leaves processes that ignore TERM and hold the lifePipe $1: a child,
// an orphaned grandchild, and a daemon in a session of its own.
const escapees = `trap '' TERM; exec >"$1"; sleep 100 & (sleep 100 &); setsid bash -c 'sleep 100 &'; echo $PPID; `

func TestNothingOutlivesACommandThatExits(t *testing.T) {
	r, lifePipe := newTestNode(t, MachineConfig{}), newLifePipe(t)
	r.start(script(escapees+"exit 7", lifePipe.path))
	lifePipe.awaitLine()
	assert.Equal(t, records.ExitStatus(7), r.exit().ExitStatus)
	lifePipe.awaitEnd()
}

func TestNothingOutlivesAStop(t *testing.T) {
	r, lifePipe := newTestNode(t, MachineConfig{}), newLifePipe(t)
	id := r.start(script(escapees+"wait", lifePipe.path))
	lifePipe.awaitLine()
	r.node.Stop(id, records.ExitStopped, "")
	assert.Equal(t, records.ExitStopped, r.exit().ExitStatus)
	lifePipe.awaitEnd()
}

func TestNothingOutlivesAKilledCluster(t *testing.T) {
	if path := os.Getenv("NM_TEST_TETHER"); path != "" {
		r := newTestNode(t, MachineConfig{Dir: os.Getenv("NM_TEST_DIR")})
		r.start(script(escapees+"wait", path))
		r.exit()
		return
	}
	lifePipe := newLifePipe(t)
	cluster := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cluster.Env = append(os.Environ(), "NM_TEST_TETHER="+lifePipe.path, "NM_TEST_DIR="+t.TempDir())
	cluster.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cluster.Start())
	lifePipe.awaitLine()
	require.NoError(t, syscall.Kill(-cluster.Process.Pid, syscall.SIGKILL))
	assert.ErrorContains(t, cluster.Wait(), "killed")
	lifePipe.awaitEnd()
}

// daemon leaves a process with no parent, session, folder or variable of its container's.
const daemon = `(cd /; env -i setsid bash -c 'sleep 100 &' 2>/dev/null)`

func TestTheNodeClearsUpAfterAKilledSupervisor(t *testing.T) {
	r, lifePipe := newTestNode(t, MachineConfig{}), newLifePipe(t)
	r.start(script(`exec >"$1"; (sleep 100 &); setsid sleep 100 & `+daemon+`; echo $PPID; wait`, lifePipe.path))
	supervisor, err := strconv.Atoi(lifePipe.awaitLine())
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
	status := r.exit()
	assert.Equal(t, records.ExitStatus(137), status.ExitStatus)
	assert.Contains(t, status.Diagnostics, "supervisor died")
	lifePipe.awaitEnd()
}

func TestTheNextClusterClearsUpAfterOneKilledWithItsSupervisor(t *testing.T) {
	if path := os.Getenv("NM_TEST_TETHER"); path != "" {
		r := newTestNode(t, MachineConfig{Dir: os.Getenv("NM_TEST_DIR")})
		r.start(script(`exec >"$1"; `+daemon+`; echo $PPID; exec sleep 100`, path))
		r.exit()
		return
	}
	lifePipe, dir := newLifePipe(t), t.TempDir()
	cluster := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cluster.Env = append(os.Environ(), "NM_TEST_TETHER="+lifePipe.path, "NM_TEST_DIR="+dir)
	require.NoError(t, cluster.Start())
	supervisor, err := strconv.Atoi(lifePipe.awaitLine())
	require.NoError(t, err)
	// The supervisor is paused first, so that neither can clear up after the other.
	require.NoError(t, syscall.Kill(supervisor, syscall.SIGSTOP))
	require.NoError(t, cluster.Process.Kill())
	assert.ErrorContains(t, cluster.Wait(), "killed")
	require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
	newTestNode(t, MachineConfig{Dir: dir})
	lifePipe.awaitEnd()
}

func TestOnlyTheStandardFilesAreOpen(t *testing.T) {
	assert.Equal(t, "0\n1\n2\n", newTestNode(t, MachineConfig{}).output(script(`ls /proc/$$/fd; true`)))
}

func TestMemoryLimitCountsEveryProcess(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	// Each tail holds its 40 MiB line while the pipe stays open, which alone is within the limit.
	r.startSized(64, script(`for i in 1 2; do ({ head -c 40M /dev/zero; sleep 100; } | setsid tail -n 1 &); done; sleep 100`))
	status := r.exit()
	assert.Equal(t, records.ExitPhysicalMemory, status.ExitStatus)
	assert.Regexp(t, `^used \d+ MiB of memory, over its limit of 64 MiB$`, status.Diagnostics)
}

func TestForkedWorkersShareTheirMemory(t *testing.T) {
	r, lifePipe := newTestNode(t, MachineConfig{}), newLifePipe(t)
	id := r.startSized(200, script(`printf -v big '%*s' 30000000 ''; for i in {1..15}; do (sleep 100; :) & done; echo >"$1"; wait`, lifePipe.path))
	lifePipe.awaitLine()
	r.machine.memory.close()
	require.NoError(t, r.machine.memory.sample())
	require.NoError(t, r.machine.memory.sample())
	r.node.Stop(id, records.ExitStopped, "")
	assert.Equal(t, records.ExitStopped, r.exit().ExitStatus)
}

func TestResizeChangesTheMemoryLimitOfARunningProcess(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	lifePipe := newLifePipe(t)
	id := r.startSized(1024, script(`printf -v big '%*s' 50000000 ''; echo >"$1"; sleep 100; :`, lifePipe.path))
	lifePipe.awaitLine()
	require.NoError(t, r.node.Resize(id, records.Resource{MemoryMiB: 32}))
	status := r.exit()
	assert.Equal(t, records.ExitPhysicalMemory, status.ExitStatus)
	assert.Contains(t, status.Diagnostics, "over its limit of 32 MiB")
	assert.ErrorIs(t, r.node.Resize(id, records.Resource{MemoryMiB: 64}), records.ErrNotFound)
}
