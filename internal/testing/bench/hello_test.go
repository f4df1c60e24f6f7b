//go:build unix

package bench

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkHello times `bobbin run examples/hello.yaml` from exec to exit, private cluster included.
func BenchmarkHello(b *testing.B) {
	const runs, target = 21, 300 * time.Millisecond
	home := b.TempDir()
	binary := filepath.Join(home, "bobbin")
	build := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../../../cmd/bobbin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(b, err, "%s", output)

	var times []time.Duration
	for b.Loop() {
		for range runs {
			var stdout, stderr bytes.Buffer
			run := exec.CommandContext(b.Context(), binary, "run", "../../../examples/hello.yaml")
			// With a home of its own, the run cannot find a cluster that the user has running.
			run.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
			run.Stdout, run.Stderr = &stdout, &stderr
			began := time.Now()
			err := run.Run()
			times = append(times, time.Since(began))
			require.NoError(b, err, stderr.String())
			require.Equal(b, 3, strings.Count(stdout.String(), "hello from greet"), stdout.String())
		}
	}
	reportTimes(b, times, target)
}
