package cli

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	soak       = flag.Duration("soak", 0, "repeat TestChaos with fresh seeds for this long")
	freshSeeds = flag.Int("seeds", 0, "run TestChaos on this many fresh seeds")
	firstSeed  = flag.Uint64("seed", 1, "run TestChaos on this seed first")
)

// chaosScript is run for each task or instance. It notes its run, checks that it is on its own, and
// prints its rows in one of the ways that are easy to get wrong. With tasks, some fail at first.
const chaosScript = `
n=${BOBBIN_TASK:-$BOBBIN_INDEX}
[ ! -e litter ] && [ "$(cat data/input)" = clean ] || echo "$n found what another run left"
touch litter; sed -i s/clean/dirty/ data/input 2>/dev/null
case $((n % 20)) in
1) echo "$n a"; echo noise >/dev/stderr; echo "$n b" >/dev/stdout ;;
2) printf '%s a\n%s b' $n $n ;;
3) printf '%s a\n%s b\n' $n $n > >(sleep 0.2; cat) ;;
4) sleep 600 >/dev/null 2>&1 & printf '%s a\n%s b\n' $n $n ;;
*) printf '%s a\n%s b\n' $n $n ;;
esac
echo $n >>"$DIR/runs"
[ -z "$BOBBIN_TASK" ] || [ $((n % 20)) != 5 ] || ! mkdir "$DIR/failed-$n" 2>/dev/null
`

// chaos is one `bobbin run` whose master is killed at random points of its progress.
type chaos struct {
	env []string
	// With tasks, count is of those, and otherwise of instances.
	count, kills int
	tasks        bool
	// staged adds a second stage, which must run once, after every run of the first.
	staged bool
	// spared is how many runs end before the first kill.
	spared int
	// cutShort, if set, returns the instances that the cluster stopped half-way. They may run twice.
	cutShort func(t *testing.T, app string) []int
}

func TestChaos(t *testing.T) {
	t.Parallel()
	env, began := serveCluster(t), time.Now()
	count := 0
	for seed := *firstSeed; !t.Failed() && (count <= *freshSeeds || time.Since(began) < *soak); seed, count = rand.Uint64(), count+1 {
		t.Run(fmt.Sprint("tasks, seed ", seed), func(t *testing.T) { chaos{env: env, count: 600, kills: 6, tasks: true}.run(t, seed) })
		t.Run(fmt.Sprint("instances, seed ", seed), func(t *testing.T) { chaos{env: env, count: 150, kills: 6, staged: true}.run(t, seed) })
	}
	if !t.Failed() {
		t.Logf("the command's TestChaos passed %d seeds in %s", count, time.Since(began).Round(time.Second))
	}
}

func (c chaos) run(t *testing.T, seed uint64) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "data"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "input"), []byte("clean\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "runs"), nil, 0o644))
	size := fmt.Sprint("instances: ", c.count)
	if c.tasks {
		size = fmt.Sprint("instances: 4, tasks: ", c.count)
	}
	var stage string
	if c.staged {
		stage = fmt.Sprintf(`, last: {after: [work], resources: {memory: 128}, env: {DIR: %q}, script: 'grep -c "" "$DIR/runs" >>"$DIR/last"'}`, dir)
	}
	// The containers are large enough that only some run at once.
	text := fmt.Sprintf("max_attempts: %d\nmaster: {env: {DIR: %[2]q}}\n"+
		"services: {work: {%s, resources: {memory: 2048}, files: [data], env: {DIR: %[2]q}, script: %[4]q}%s}", c.kills+1, dir, size, chaosScript, stage)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(text), 0o644))

	var stdout, stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(binDir, "bobbin"), "run", "--timeout", (2 * patience).String(), "app.yaml")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, c.env, &stdout, &stderr
	require.NoError(t, cmd.Start())
	killed := c.killMasters(t, dir, rand.New(rand.NewPCG(seed, 0)))
	require.NoError(t, cmd.Wait(), stderr.String())
	require.NotEmpty(t, killed)

	var wantRows, wantRuns []string
	for n := range c.count {
		wantRows = append(wantRows, fmt.Sprintf("%d a\n", n), fmt.Sprintf("%d b\n", n))
		if wantRuns = append(wantRuns, fmt.Sprintln(n)); c.tasks && n%20 == 5 {
			wantRuns = append(wantRuns, fmt.Sprintln(n))
		}
	}
	// The last rows of all may be those that have no newline.
	rows, runs := slices.Collect(strings.Lines(strings.TrimSuffix(stdout.String(), "\n")+"\n")), runsIn(dir)
	if c.cutShort != nil {
		for _, n := range c.cutShort(t, regexp.MustCompile(`application_\d+_\d+`).FindString(stderr.String())) {
			rows = withoutRepeat(withoutRepeat(rows, fmt.Sprintf("%d a\n", n)), fmt.Sprintf("%d b\n", n))
			runs = withoutRepeat(runs, fmt.Sprintln(n))
		}
	}
	assert.ElementsMatch(t, wantRows, rows)
	assert.ElementsMatch(t, wantRuns, runs)
	if c.staged {
		seen, err := os.ReadFile(filepath.Join(dir, "last"))
		assert.NoError(t, err)
		assert.Equal(t, fmt.Sprintln(len(wantRuns)), string(seen))
	}
}

// withoutRepeat removes one of a line that is there more than once.
func withoutRepeat(lines []string, line string) []string {
	if first := slices.Index(lines, line); first >= 0 && slices.Contains(lines[first+1:], line) {
		return slices.Delete(lines, first, first+1)
	}
	return lines
}

func runsIn(dir string) []string {
	runs, _ := os.ReadFile(filepath.Join(dir, "runs")) // Without it, the count of runs fails the test.
	return slices.Collect(strings.Lines(string(runs)))
}

// killMasters kills a master each time the runs pass a random number. It stops early if they have
// all ended, since the last master may then be gone.
func (c chaos) killMasters(t *testing.T, dir string, random *rand.Rand) (killed []int) {
	points := random.Perm(c.count*3/4 - c.spared)[:c.kills]
	slices.Sort(points)
	for _, point := range points {
		assert.Eventually(t, func() bool {
			done := len(runsIn(dir))
			if done <= c.spared+point {
				return false
			}
			pid := masterWith("DIR=" + dir)
			if pid != 0 && !slices.Contains(killed, pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed = append(killed, pid)
				return true
			}
			return done >= c.count
		}, patience, 5*time.Millisecond)
	}
	return killed
}

// masterWith finds the master that has this entry in its environment, or returns 0.
func masterWith(variable string) int {
	processes, _ := procfs.AllProcs() // Any of these fails for a process that has just ended.
	for _, process := range processes {
		if args, _ := process.CmdLine(); len(args) == 2 && args[1] == "master" {
			if env, _ := process.Environ(); slices.Contains(env, variable) {
				return process.PID
			}
		}
	}
	return 0
}
