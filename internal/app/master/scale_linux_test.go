package master

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// apartArgument makes the test binary a master, so that its memory can be
// measured apart from the cluster's.
const apartArgument = "master-apart"

// apart is what such a master reads from its standard input.
type apart struct {
	Cluster, Secret string
	Spec            *spec.Spec
	Manifest        *staging.Manifest
}

func init() {
	if slices.Equal(os.Args[1:], []string{apartArgument}) {
		fmt.Fprintln(os.Stderr, runApart())
		os.Exit(1)
	}
}

func runApart() error {
	var given apart
	if err := json.NewDecoder(os.Stdin).Decode(&given); err != nil {
		return err
	}
	saveMemory(given.Spec.Master.Resources.VCores)
	rm, err := rmclient.New(rmclient.Options{Cluster: given.Cluster, Secret: given.Secret})
	if err != nil {
		return err
	}
	folder, err := given.Manifest.OpenFolder()
	if err != nil {
		return err
	}
	config := Config{
		Spec: given.Spec, Manifest: given.Manifest, Folder: folder, JournalFolder: folder,
		Container: records.NewContainerID(records.AttemptID{Application: given.Manifest.Application, Number: 1}, 0, 0),
		Host:      "127.0.0.1", Connect: unmanaged(rm), Logger: hclog.NewNullLogger(),
	}
	if config.Control, err = listen(config.Host, spec.PortRange{}); err != nil {
		return err
	}
	if config.Tracking, err = listen(config.Host, spec.PortRange{}); err != nil {
		return err
	}
	fmt.Println(config.Control.Addr())
	return Run(context.Background(), config)
}

// startApart returns a client of a master in a process of its own, and that process's id.
func startApart(b *testing.B, s *spec.Spec) (*client.Client, int) {
	nodes := cluster.Uniform(100, records.Resource{MemoryMiB: 128 << 10, VCores: 128})
	running, err := cluster.Start(cluster.Options{Dir: b.TempDir(), Nodes: nodes, NoProcesses: true})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, running.Close()) })
	rm, err := rmclient.New(rmclient.Options{Cluster: running.URL, Secret: running.Secret})
	require.NoError(b, err)
	defer rm.Close()
	manifest := stage(b, rm, s)

	process := exec.CommandContext(b.Context(), os.Args[0], apartArgument)
	process.Stderr = os.Stderr
	input, err := process.StdinPipe()
	require.NoError(b, err)
	output, err := process.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, process.Start())
	b.Cleanup(func() { _ = process.Wait() }) // The context has killed it.
	require.NoError(b, json.NewEncoder(input).Encode(apart{running.URL, running.Secret, s, manifest}))
	address := bufio.NewScanner(output)
	require.True(b, address.Scan())
	endpoint := client.Endpoint{Address: address.Text(), Secret: manifest.Secret, Certificate: []byte(manifest.Certificate)}
	master := client.NewClient(func(context.Context) (client.Endpoint, error) { return endpoint, nil }, client.Options{})
	b.Cleanup(master.Close)
	return master, process.Process.Pid
}

// BenchmarkTenThousandContainers times 100 calls of `status`, each with its TLS handshake, on a
// master with 10,000 running containers. The peak memory covers starting them
// all and listing them ten times. It fails over 100 ms or 100 MiB.
func BenchmarkTenThousandContainers(b *testing.B) {
	const containers = 10_000
	master, pid := startApart(b, parseSpec(b, oneService(fmt.Sprint("instances: ", containers))))
	began := time.Now()
	awaitStatus(b, master, func(status api.Status) bool { return status.Services[0].Running == containers })
	startUp := time.Since(began)
	began = time.Now()
	for range 10 {
		listed, err := master.Containers(b.Context(), "", true)
		require.NoError(b, err)
		require.Len(b, listed, containers)
	}
	listing := time.Since(began) / 10

	var slowest time.Duration
	for b.Loop() {
		for range 100 {
			master.Close()
			began := time.Now()
			_, err := master.Status(b.Context())
			require.NoError(b, err)
			slowest = max(slowest, time.Since(began))
		}
	}
	process, err := procfs.NewProc(pid)
	require.NoError(b, err)
	memory, err := process.NewStatus()
	require.NoError(b, err)
	b.ReportMetric(float64(memory.VmHWM)/(1<<20), "peak-MiB")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-status-ms")
	b.ReportMetric(listing.Seconds()*1000, "list-ms")
	b.ReportMetric(startUp.Seconds(), "start-s")
	assert.Less(b, memory.VmHWM, uint64(100<<20), "peak bytes")
	assert.Less(b, slowest, 100*time.Millisecond, "slowest status")
}
