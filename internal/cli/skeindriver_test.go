//go:build unix

package cli

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
)

const startDriver = `"$JAVA_HOME/bin/java" -Dskein.log.level=INFO -Xmx1g com.anaconda.skein.Driver --jar skein.jar`

// launchDriver runs a script under "skein exec", with the variables that Skein's client sets, and connects to its driver.
func launchDriver(t *testing.T, script string) (program *exec.Cmd, stdin io.Closer, stdout *bufio.Reader, driver *rpc.Connection) {
	identity, err := rpc.NewIdentity()
	require.NoError(t, err)
	callback, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer callback.Close()
	env := userEnv(t)
	program = exec.Command(filepath.Join(binDir, "bobbin"), "skein", "exec", "--", "/bin/sh", "-c", script)
	program.Env = append(env, "JAVA_HOME=/no/java", "TMPDIR="+t.TempDir(), "SKEIN_CERTIFICATE="+string(identity.Certificate),
		"SKEIN_KEY="+string(identity.Key), fmt.Sprint("SKEIN_CALLBACK_PORT=", callback.Addr().(*net.TCPAddr).Port))
	stdin, err = program.StdinPipe()
	require.NoError(t, err)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	t.Cleanup(func() { reader.Close() })
	program.Stdout, program.Stderr = writer, os.Stderr
	require.NoError(t, program.Start())
	require.NoError(t, callback.SetDeadline(time.Now().Add(patience)))
	told, err := callback.Accept()
	require.NoError(t, err)
	defer told.Close()
	var port int32
	require.NoError(t, binary.Read(told, binary.BigEndian, &port))
	driver, err = rpc.Dial(fmt.Sprint("127.0.0.1:", port), identity)
	require.NoError(t, err)
	t.Cleanup(driver.Close)
	return program, stdin, bufio.NewReader(reader), driver
}

func callDriver[Out, In any](t *testing.T, driver *rpc.Connection, name string, in *In) *Out {
	reply, err := rpc.Caller[In, Out](driver, rpc.DriverService+name).CallUnary(t.Context(), connect.NewRequest(in))
	require.NoError(t, err, name)
	return reply.Msg
}

// containersEnvironment runs an application through a driver, and returns its logs.
func containersEnvironment(t *testing.T, driver *rpc.Connection) string {
	id := callDriver[skeinpb.ApplicationID](t, driver, "submit", &skeinpb.Spec{Master: &skeinpb.Master{Script: "env"}})
	for deadline := time.Now().Add(patience); callDriver[skeinpb.Application](t, driver, "getStatus", id).FinishedMillis == 0; {
		require.True(t, time.Now().Before(deadline))
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Sprint(callDriver[skeinpb.Logs](t, driver, "getLogs", id).ByContainer)
}

func TestAClientsDriverEndsWithItsInput(t *testing.T) {
	t.Parallel()
	program, stdin, _, driver := launchDriver(t, startDriver)
	assert.Contains(t, containersEnvironment(t, driver), "\nJAVA_HOME=/no/java\n")
	driver.Close()
	stdin.Close()
	assert.NoError(t, program.Wait())
}

func TestADaemonOutlivesItsProgram(t *testing.T) {
	t.Parallel()
	program, stdin, stdout, driver := launchDriver(t, `"$JAVA_HOME/bin/java" com.anaconda.skein.Driver --jar skein.jar --daemon & echo $!; cat`)
	line, _, err := stdout.ReadLine()
	require.NoError(t, err)
	pid, err := strconv.Atoi(string(line))
	require.NoError(t, err)
	defer func() {
		driver.Close()
		assert.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		_, err := io.ReadAll(stdout) // This returns when the daemon has ended.
		assert.NoError(t, err)
	}()
	stdin.Close()
	require.NoError(t, program.Wait())
	env := containersEnvironment(t, driver)
	assert.Contains(t, env, "\nJAVA_HOME=/no/java\n")
	assert.NotContains(t, env, "stand-ins")
	assert.NotContains(t, env, "PRIVATE KEY")
}
