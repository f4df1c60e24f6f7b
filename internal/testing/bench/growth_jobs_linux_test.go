package bench

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/proctree"
)

// runInstances runs `true` in each instance, on a cluster that afterwards can say how each ended.
func runInstances(c *commandLine, count int) measurement {
	cluster := c.serveCluster()
	run := c.startRun(cluster.pid, "-n", strconv.Itoa(count), "--", "true")
	result := run.wait(0)
	result.cluster = peakMemory(cluster.pid)
	succeeded := map[string]bool{}
	eachListed(c, func(container api.Container) {
		if container.State == api.ContainerSucceeded && strings.HasPrefix(container.Name, "main_") {
			succeeded[container.Name] = true
		}
	}, "containers", run.application())
	require.Equal(c.b, count, len(succeeded), "instances that succeeded")
	cluster.stop()
	return result
}

// runInstancesPrivately includes the start of a private cluster, and the removal of its files. Nothing is
// left to ask afterwards, so each instance prints its index.
func runInstancesPrivately(c *commandLine, count int) measurement {
	run := c.startRun(privateCluster, "-n", strconv.Itoa(count), "--", "printenv", "BOBBIN_INDEX")
	run.readIndexes(count)
	return run.wait(0)
}

// readIndexes reads one line for each number below count, in any order.
func (r *watchedRun) readIndexes(count int) {
	var indexes []int
	for len(indexes) < count && r.stdout.Scan() {
		index, err := strconv.Atoi(r.stdout.Text())
		require.NoError(r.b, err)
		indexes = append(indexes, index)
	}
	if len(indexes) < count {
		r.wait(0) // If the run failed, this says why.
	}
	require.Equal(r.b, count, len(indexes), "lines of output")
	slices.Sort(indexes)
	for want, index := range indexes {
		require.Equal(r.b, want, index)
	}
}

func startLastingInstances(c *commandLine, count int) measurement {
	start, _ := startAndStop(c, count)
	return start
}

func stopLastingInstances(c *commandLine, count int) measurement {
	_, stop := startAndStop(c, count)
	return stop
}

// startAndStop times instances that all stay running: until each has printed its index, and then from
// Ctrl-C until the last process has gone.
func startAndStop(c *commandLine, count int) (start, stop measurement) {
	const exitKilled = 1
	cluster := c.serveCluster()
	run := c.startRun(cluster.pid, "-n", strconv.Itoa(count), "--", "sh", "-c", "echo $BOBBIN_INDEX; exec sleep 3600")
	run.readIndexes(count)
	untilRunning := time.Since(run.began)
	require.Greater(c.b, len(cluster.processes()), count, "processes that are running")

	run.began = time.Now()
	require.NoError(c.b, run.cmd.Process.Signal(os.Interrupt))
	stop = run.wait(exitKilled)
	for len(cluster.processes()) > 0 {
		require.NoError(c.b, clock.Sleep(c.b.Context(), lookInterval))
		require.Less(c.b, time.Since(run.began), 10*time.Minute, "processes are left")
	}
	stop.elapsed = time.Since(run.began)
	stop = cluster.finish(stop)
	start = stop
	start.elapsed = untilRunning
	return start, stop
}

func (s servedCluster) processes() []proctree.Process {
	below, err := proctree.Descendants(s.pid)
	require.NoError(s.b, err)
	return below
}

// runTasks runs `true` for each task, on as many workers as there are cores.
func runTasks(c *commandLine, count int) measurement {
	cluster := c.serveCluster()
	run := c.startRun(cluster.pid, "--tasks", strconv.Itoa(count), "-n", strconv.Itoa(runtime.NumCPU()), "--", "true")
	result := run.wait(0)
	result.cluster = peakMemory(cluster.pid)
	type listedTask struct {
		Task, Runs int
		State      string
	}
	next := 0
	eachListed(c, func(task listedTask) {
		require.Equal(c.b, listedTask{Task: next, Runs: 1, State: "succeeded"}, task)
		next++
	}, "tasks", run.application())
	require.Equal(c.b, count, next, "tasks that succeeded")
	cluster.stop()
	return result
}

// heldSpec does some work, and then stays until it is told to go. So all such applications run at once.
const heldSpec = `
services:
  work: {instances: 5, resources: {memory: 128}, command: [printenv, BOBBIN_INDEX]}
  hold:
    after: [work]
    resources: {memory: 128}
    script: bobbin kv put current held yes && bobbin kv get current go --wait >/dev/null
`

// runApplications submits all the applications at the same moment, and ends when `bobbin wait` has for each.
func runApplications(c *commandLine, count int) measurement {
	cluster, specFile, apps := c.serveCluster(), c.writeSpec(heldSpec), make([]string, count)
	forEach := func(do func(i int) error) time.Duration {
		var team errgroup.Group
		began := time.Now()
		for i := range count {
			team.Go(func() error { return do(i) })
		}
		require.NoError(c.b, team.Wait())
		return time.Since(began)
	}
	var result measurement
	result.elapsed = forEach(func(i int) (err error) {
		if apps[i], err = c.try("submit", specFile); err == nil {
			_, err = c.try("kv", "get", apps[i], "held", "--wait")
		}
		return err
	})
	masters := mastersBelow(cluster.pid)
	require.Len(c.b, masters, count)
	for _, pid := range masters {
		result.masters += peakMemory(pid)
	}
	result.elapsed += forEach(func(i int) (err error) {
		if _, err = c.try("kv", "put", apps[i], "go", "yes"); err == nil {
			_, err = c.try("wait", apps[i])
		}
		return err
	})
	for _, app := range apps {
		require.ElementsMatch(c.b, strings.Fields(numberLines(5)), strings.Fields(c.run("logs", app, "work")))
	}
	return cluster.finish(result)
}
