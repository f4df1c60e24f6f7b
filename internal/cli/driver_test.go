package cli

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
)

// pythonIsRequired is set by the suite for real YARN, in which nothing may be skipped.
var pythonIsRequired bool

func needPython(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil && pythonIsRequired {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// runDriver runs the example driver from outside its application, whose master is killed half-way.
func runDriver(t *testing.T, env []string) {
	needPython(t)
	out := shell(t, env, `
		app=$(bobbin submit - <<<'{max_attempts: 2, master: {script: "bobbin kv put current master $PPID; sleep 600"}}')
		trap 'bobbin kill $app >&2' EXIT
		{
			bobbin kv get $app waiting --wait
			kill -9 $(bobbin kv get $app master --wait)
			bobbin kv put $app go yes
		} >&2 &
		{
			python3 examples/driver.py $app 'echo "task $TASK: é"' 'echo oops >&2; exit 3' \
				'bobbin kv put current waiting yes; bobbin kv get current go --wait' 2>&1 || echo "exit $?"
		} | LC_ALL=C sort
		bobbin status $app --json | grep -c '"attempt": 2'`)
	assert.Equal(t, "exit 1\noops\ntask 0: é\ntask 1 ended with exit 3\nyes\n1\n", out)
}

func TestDriver(t *testing.T) {
	t.Parallel()
	runDriver(t, serveCluster(t))
}
