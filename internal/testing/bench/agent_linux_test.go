package bench

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

const (
	// checksServed is how many checks the server answers before the agent is measured, and
	// outputPerCheck how much it writes for each.
	checksServed, outputPerCheck = 2000, 256 << 10
	// measuredVariable names the file to which the server writes its figures.
	measuredVariable = "BENCH_MEASURED"
)

// agentSpec gives the agent all of its jobs. Its checks are 25 and 100 times as frequent as by default.
const agentSpec = `
services:
  web:
    resources: {memory: 256 MiB}
    command: [%q, -test.run, ^TestServerBelowAnAgent$]
    env: {` + measuredVariable + `: %q}
    ports: [http, admin]
    ready: {port: http, http: /, interval: 20ms}
    live: {script: "true", interval: 100ms, timeout: 1m}
    stop: {script: "true"}
    logs: {max_size: 10 MiB, keep: 2}
`

// BenchmarkAgentMemory measures the agent of a busy service under `bobbin run`. Private and anonymous
// memory are the worst of many samples. Resident memory is the last, and includes the pages of the program's
// file that the agent shares with the master.
func BenchmarkAgentMemory(b *testing.B) {
	const target = 8 << 20
	c := build(b)
	specFile, measured := filepath.Join(c.home, "app.yaml"), filepath.Join(c.home, "measured")
	self, err := os.Executable()
	require.NoError(b, err)
	require.NoError(b, os.WriteFile(specFile, fmt.Appendf(nil, agentSpec, self, measured), 0o600))

	for b.Loop() {
		var stderr strings.Builder
		run := c.command("run", specFile)
		run.Stderr = &stderr
		// Output that is rotated away before `run` has read it fails the run, which is no matter here.
		runErr := run.Run()
		figures, err := os.ReadFile(measured)
		require.NoError(b, err, "%v: %s", runErr, &stderr)
		var private, anonymous, resident uint64
		_, err = fmt.Sscan(string(figures), &private, &anonymous, &resident)
		require.NoError(b, err)
		b.ReportMetric(float64(private)/(1<<20), "private-MiB")
		b.ReportMetric(float64(anonymous)/(1<<20), "anonymous-MiB")
		b.ReportMetric(float64(resident)/(1<<20), "resident-MiB")
		require.LessOrEqual(b, max(private, anonymous), uint64(target))
	}
}

// TestServerBelowAnAgent is the service of BenchmarkAgentMemory. It measures its parent.
func TestServerBelowAnAgent(t *testing.T) {
	measured := os.Getenv(measuredVariable)
	if measured == "" {
		t.Skip("BenchmarkAgentMemory runs this in a container")
	}
	agent, err := procfs.NewProc(os.Getppid())
	require.NoError(t, err)
	argv, err := agent.CmdLine()
	require.NoError(t, err)
	require.Equal(t, []string{"agent"}, argv[1:])
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", os.Getenv("BOBBIN_PORT_HTTP")))
	require.NoError(t, err)
	defer listener.Close()
	var served atomic.Int64
	lines := strings.Repeat(strings.Repeat("x", 127)+"\n", outputPerCheck/128)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Print(lines)
			fmt.Fprint(w, strconv.FormatInt(served.Add(1), 10))
		}))
	}()
	var private, anonymous, resident uint64
	for samples := time.Tick(100 * time.Millisecond); served.Load() < checksServed; <-samples {
		memory, err := agent.ProcSMapsRollup()
		require.NoError(t, err)
		private, anonymous, resident = max(private, memory.PrivateClean+memory.PrivateDirty), max(anonymous, memory.Anonymous), memory.Rss
	}
	require.NoError(t, os.WriteFile(measured, fmt.Appendln(nil, private, anonymous, resident), 0o600))
}
