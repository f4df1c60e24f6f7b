package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A reader who starts a cluster in the background waits for it to come up before typing the
// next command, so the test does too.
var backgroundCluster = regexp.MustCompile(`(?m)^.*bobbin cluster.*&.*$`)

const (
	awaitCluster = "$0\nuntil bobbin nodes >/dev/null 2>&1; do kill -0 $$!; sleep 0.05; done"
	stopJobs     = "trap 'for job in $(jobs -p); do kill $job || true; done; wait' EXIT\n"
)

// runReadme runs, in one shell, the README's blocks that are fenced as "```" + language.
func runReadme(t *testing.T, language string, env []string) {
	readme, err := os.ReadFile(filepath.Join(repository, "README.md"))
	require.NoError(t, err)
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllSubmatch(readme, -1) {
		script.Write(backgroundCluster.ReplaceAll(block[1], []byte(awaitCluster)))
	}
	require.Contains(t, script.String(), "bobbin", "the README has no ```%s block to run", language)
	shell(t, append(env, goSettings(t)...), stopJobs+script.String())
}

// goSettings keeps the go command's caches and settings when HOME changes.
func goSettings(t *testing.T) []string {
	names := []string{"GOCACHE", "GOENV", "GOFLAGS", "GOMODCACHE", "GOPROXY", "GOTOOLCHAIN", "CGO_ENABLED"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	require.NoError(t, err)
	values := strings.Split(string(out), "\n")
	for i := range names {
		names[i] += "=" + values[i]
	}
	return names
}

func TestReadme(t *testing.T) {
	t.Parallel()
	runReadme(t, "sh", userEnv(t))
}
