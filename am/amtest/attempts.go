package amtest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/staging/inprocess"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

const (
	// programVariable, in a master's launch, says which of the cluster's programs it stands for. The
	// launch can come before Submit has returned the application's id.
	programVariable = "AMTEST_PROGRAM"
	// placeholder occupies the master's container on a cluster that runs real processes.
	placeholder = "#!/bin/sh\nexec sleep 1000000\n"
	// exitKilled is the status of a process that was sent KILL.
	exitKilled records.ExitStatus = 137
)

// program is a func that stands in for a master's process. The cluster's mu guards the fields
// that change.
type program struct {
	run func(context.Context) error
	// container is that of the latest attempt, and gone is closed when all that ran in it has returned.
	container records.Container
	gone      chan struct{}
	// connected is the latest attempt in which am.Connect succeeded.
	connected records.AttemptID
}

// Submit starts a managed application whose master is a func. The cluster calls run once for each
// attempt, on a goroutine of its own, and am.Connect works with the context that run is given. The
// application's Program and Args are not used.
//
// When the master's container ends, as after CrashMaster, the context ends, the master's futures
// settle and its callbacks stop. Run must then return, and the next attempt waits for that. If run
// returns before the application has a result, the attempt fails, as when a process exits.
func (c *Cluster) Submit(app am.Application, run func(ctx context.Context) error) records.ApplicationID {
	c.t.Helper()
	c.mu.Lock()
	index := len(c.programs)
	c.programs = append(c.programs, &program{run: run})
	c.mu.Unlock()
	env := map[string]string{programVariable: strconv.Itoa(index)}
	maps.Copy(env, app.Env)
	app.Env, app.Program = env, filepath.Join(c.t.TempDir(), "master")
	if err := os.WriteFile(app.Program, []byte(placeholder), 0o700); err != nil {
		c.t.Fatalf("amtest: %v", err)
	}
	id, err := am.Submit(c.t.Context(), c.client, app)
	if err != nil {
		c.t.Fatalf("amtest: submit: %v", err)
	}
	return id
}

// CrashMaster kills the master of an application from Submit, which uses one of its attempts. It
// waits first for a master's am.Connect to have succeeded, and afterwards for the next one's, or for the
// application to have ended. Either wait ends the test after a minute.
func (c *Cluster) CrashMaster(id records.ApplicationID) {
	c.t.Helper()
	report := c.awaitMasterAfter(id, 0)
	for _, master := range c.masters() {
		if master.ID.Attempt == report.Attempt && c.exitMaster(master, exitKilled, "crashed by the test") {
			c.awaitMasterAfter(id, report.Attempt.Number)
			return
		}
	}
	c.t.Fatalf("amtest: %s has no running master that came from Submit", id)
}

func (c *Cluster) awaitMasterAfter(id records.ApplicationID, attempt int32) records.ApplicationReport {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, awaitTimeout)
	defer cancel()
	ready := func(report records.ApplicationReport) bool {
		return report.State.Ended() || report.State == records.ApplicationRunning && report.Attempt.Number > attempt
	}
	report, err := c.rm.AwaitChange(ctx, id, ready)
	if err != nil {
		c.t.Fatalf("amtest: %v", err)
	} else if !ready(report) {
		c.t.Fatalf("amtest: waited %s for a master of %s to register; has the last one's func returned?", awaitTimeout, id)
	}
	// Connect has more to do after it has registered, and would fail if its master were crashed meanwhile.
	if !c.await(func() bool { return !c.isConnecting(report.Attempt) }) {
		c.t.Fatalf("amtest: waited %s for am.Connect to return in %s", awaitTimeout, report.Attempt)
	}
	return report
}

func (c *Cluster) isConnecting(attempt records.AttemptID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.programs, func(p *program) bool {
		return p.container.ID.Attempt == attempt && c.simulated[p.container.ID] != nil && p.connected != attempt
	})
}

// masters lists the containers in which programs run.
func (c *Cluster) masters() (running []records.Container) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.programs {
		if c.simulated[p.container.ID] != nil {
			running = append(running, p.container)
		}
	}
	return running
}

// exitMaster reports whether the container was still running.
func (c *Cluster) exitMaster(master records.Container, status records.ExitStatus, diagnostics string) bool {
	running := c.rm.NodeManager(master.Node).Exit(master.ID, status, diagnostics) == nil
	c.sawEnd(master.ID) // A silent node would not report the end, and the master must die all the same.
	return running
}

func (c *Cluster) sawMaster(launch rm.MasterLaunch) {
	c.observe(func() {
		index, err := strconv.Atoi(launch.Launch.Env[programVariable])
		if err != nil {
			return // This master came from am.Submit.
		}
		life, die := context.WithCancel(c.ctx)
		p, gone := c.programs[index], make(chan struct{})
		earlier := p.gone
		c.simulated[launch.Container.ID], p.container, p.gone = die, launch.Container, gone
		c.spawn(func() {
			defer close(gone)
			if earlier != nil {
				<-earlier
			}
			c.runAttempt(life, launch, p)
		})
	})
}

func (c *Cluster) runAttempt(life context.Context, launch rm.MasterLaunch, p *program) {
	var masters sync.WaitGroup
	defer masters.Wait()
	// This is deferred because run may end its goroutine, as a test's FailNow does.
	status, diagnostics := records.ExitStatus(1), ""
	defer func() { c.exitMaster(launch.Container, status, diagnostics) }()

	attempt := launch.Container.ID.Attempt
	manifest, err := c.manifest(life, attempt.Application)
	if err == nil && life.Err() == nil {
		err = p.run(inprocess.With(life, inprocess.Master{
			Attempt: attempt, Token: launch.Token, Manifest: manifest, Cluster: c.client.Options(), Life: life,
			Connected: func(tidy func()) {
				masters.Go(tidy)
				c.observe(func() { p.connected = attempt })
			},
		}))
	}
	if err == nil {
		status = records.ExitSuccess
	} else if life.Err() == nil {
		diagnostics = err.Error()
		c.t.Logf("amtest: the master of %s returned: %v", attempt, err)
	}
}

func (c *Cluster) manifest(ctx context.Context, id records.ApplicationID) (*staging.Manifest, error) {
	area, err := staging.Open(ctx, site.Config(c.client.Options()), c.client)
	if err != nil {
		return nil, err
	}
	defer area.Close()
	return area.Folder(id).Manifest(ctx)
}

// crashMaster gives the status of a lost node, which does not count against the limit on attempts.
func crashMaster(run *chaosRun, random *rand.Rand) string {
	masters := run.cluster.masters()
	if len(masters) == 0 {
		return ""
	}
	master := oneOf(random, masters)
	run.cluster.exitMaster(master, records.ExitAborted, "crashed by chaos")
	return fmt.Sprint("crash the master of ", master.ID.Attempt)
}
