//go:build examples && linux

package examples

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestDaskCountsRight(t *testing.T) {
	python := python(t)
	disturbances := map[string]func(*testing.T, application){
		"a worker is killed":      killWorker,
		"the scheduler is killed": killScheduler,
		"a worker is scaled away": scaleDown,
	}
	onBothClusters(t, func(t *testing.T, u user) {
		for name, disturb := range disturbances {
			t.Run(name, func(t *testing.T) {
				app := u.submit(t, "examples/dask/cluster.yaml", "python="+python)
				app.awaitOutput("client", "20 of 100 blocks")
				// The cluster computes on while the client is paused.
				resume := app.process("client_0").pause()
				for _, server := range []string{"scheduler_0", "worker_0", "worker_1"} {
					app.process(server).assertListensOnLoopback()
				}
				disturb(t, app)
				resume()
				assert.Contains(t, app.result("client"), "\n148933 primes below 2000000\n")
			})
		}
	})
}

func killWorker(t *testing.T, app application) {
	victim, survivor := app.container("worker_1"), app.container("worker_0")
	app.process("worker_1").signal(syscall.SIGKILL)
	app.awaitEndpoints("worker", 2, victim)
	assert.Equal(t, survivor, app.container("worker_0"))
	assert.Equal(t, 1, app.service("worker").Restarts)
	if failures := app.status().Failures; assert.Len(t, failures, 1) {
		assert.Equal(t, victim, failures[0].ID)
	}
}

func killScheduler(t *testing.T, app application) {
	scheduler, workers := app.container("scheduler_0"), []string{app.container("worker_0"), app.container("worker_1")}
	app.process("scheduler_0").signal(syscall.SIGKILL)
	app.awaitEndpoints("scheduler", 1, scheduler)
	app.awaitEndpoints("worker", 2, workers...)
	assert.Equal(t, 1, app.service("scheduler").Restarts)
	assert.Zero(t, app.service("worker").Restarts, "a worker that loses its scheduler has not failed")
}

func scaleDown(t *testing.T, app application) {
	leaver := app.container("worker_1")
	app.run("scale", "worker", "--remove=worker_1")
	app.awaitEvent(func(e api.Event) bool { return e.Type == api.EventExited && e.Container.ID == leaver })
	schedulerLog := app.run("cat", "scheduler_0", "stderr")
	assert.Contains(t, schedulerLog, "Retired worker")
	assert.NotContains(t, schedulerLog, "to lose already computed task")
	assert.Empty(t, app.status().Failures)
}
