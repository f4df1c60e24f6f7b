package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/scriptfile"
)

// killDelay is the time between TERM and KILL for what a command has left running. It is that of a node.
const killDelay = 250 * time.Millisecond

// throughBash starts a command as a shell does, with its search of PATH, its messages and its codes 126
// and 127. On YARN, JVM_PID is the command's own id.
var throughBash = []string{"bash", "-c", `JVM_PID=${JVM_PID:+$$}; exec -- "$@"`, "bash"}

// A run is one start of the resident agent's command.
type run struct {
	command *proctree.Child
	// output is nil if the command has the container's own pipes.
	output *proctree.Output
	hooks  hookRunner
	// ceaseChecks returns once no check is running, or can report any more.
	ceaseChecks func()
}

// start runs the command and its checks, with own among their variables. They all stay in the
// container's process group, which is what a node signals.
func (a *resident) start(own map[string]string) (err error) {
	own["PWD"] = a.folder
	for i, name := range a.Ports {
		own[spec.PortVariable(name)] = strconv.Itoa(a.ports.numbers[i])
	}
	env := environment(a.baseEnv, own, a.Assignments)
	// The agent looks for checks and scripts where the command would.
	if err := errors.Join(os.Chdir(a.folder), os.Setenv("PATH", env["PATH"])); err != nil {
		return err
	}
	r := &run{hooks: hookRunner{reaper: a.reaper, env: entriesOf(env)}}
	if a.isStopped() {
		return nil
	}
	if a.results != nil {
		if err := a.results.begin(); err != nil {
			return err
		}
	}
	if r.output, err = a.log.newOutput(); err != nil {
		return err
	}
	r.command, err = a.reaper.Start("/bin/bash", append(throughBash, a.Command...), &os.ProcAttr{Env: r.hooks.env, Files: filesOf(r.output)})
	if err != nil {
		return fmt.Errorf("start the command: %w", err)
	}
	if r.output != nil {
		r.output.Started()
	}
	a.running.Store(r)
	a.watchHealth(r)
	return nil
}

// filesOf returns the first three files of a process that writes to output, or else to the container's pipes.
func filesOf(output *proctree.Output) []*os.File {
	if output == nil {
		return []*os.File{os.Stdin, os.Stdout, os.Stderr}
	}
	return []*os.File{os.Stdin, output.Stdout, output.Stderr}
}

func (a *resident) watchHealth(r *run) {
	if a.Ready == nil || len(a.Ports) > 0 {
		a.master.update(func(report *api.AgentReport) {
			if report.Ports = a.ports.numbers; a.Ready == nil {
				report.Ready = new(true)
			}
		})
	}
	h := health{
		ready: a.Ready, live: a.Live, note: a.log.note,
		tryReady: a.checkerOf(a.Ready, readyHook, r.hooks).try, tryLive: a.checkerOf(a.Live, liveHook, r.hooks).try,
		setReady: func(ready bool) { a.master.update(func(report *api.AgentReport) { report.Ready = &ready }) },
		fail:     func(why string) { a.master.update(func(report *api.AgentReport) { report.Failure = why }) },
	}
	ctx, cancel := context.WithCancel(context.Background())
	var checks sync.WaitGroup
	checks.Go(func() { h.watch(ctx) })
	r.ceaseChecks = func() { cancel(); checks.Wait() }
}

// finish deals with what a command has left that has ended by itself, or by the node's TERM.
func (a *resident) finish(r *run) (exit proctree.Exit, err error) {
	defer a.running.Store(nil)
	r.ceaseChecks()
	exit, stopped := r.command.Exit, a.isStopped()
	// With the container's own pipes, all of this is left to the node.
	if r.output != nil {
		_, cutShort := a.reaper.EndLeftovers(context.Background(), proctree.Ending{
			Output: r.output, FilterLimit: filterLimit, KillDelay: killDelay, GroupHadTERM: a.detector.Check() != nil, Hurried: a.OutlivesCommand,
		})
		if a.OutlivesCommand {
			_, err = a.reaper.KillAll()
		}
		exit = a.unlessIncomplete(exit, cmp.Or(r.output.Finish(), cutShort))
	}
	if exit.Code != 0 && !stopped {
		if reason := scriptfile.Explain(a.folder, a.Command); reason != "" {
			a.log.note("%s", reason)
		}
	}
	return exit, err
}

// unlessIncomplete returns a command's exit, but no success if why says that its output is not whole.
func (a *resident) unlessIncomplete(exit proctree.Exit, why error) proctree.Exit {
	if why != nil {
		fmt.Fprintln(a.log.stderr, proctree.Incomplete(why))
		exit.Code = cmp.Or(exit.Code, proctree.ExitIncomplete)
	}
	return exit
}

// stop ends the command, if it runs, as the service's stop says. It returns when nothing of it is left.
func (a *resident) stop() error {
	r := a.running.Load()
	if r == nil {
		return nil
	}
	defer a.running.Store(nil)
	r.ceaseChecks()
	stopping := proctree.Stopping{Signal: signalNamed(a.Stop.Signal), Grace: a.Stop.Grace.Duration}
	var scriptOutput *proctree.Output
	if a.StopCommand != nil {
		stopping.Filters = a.reaper.Filters()
		scriptOutput = a.runStopScript(r)
	}
	killed, err := a.reaper.Stop(stopping)
	var incomplete error
	for _, output := range []*proctree.Output{scriptOutput, r.output} {
		if output != nil {
			incomplete = cmp.Or(output.Finish(), incomplete)
		}
	}
	if len(killed) > 0 {
		a.log.note("killed what was still running %v after %s: %s", a.Stop.Grace, a.Stop.Signal, strings.Join(killed, ", "))
	}
	if err == nil {
		<-r.command.Ended
		a.lastExit = a.unlessIncomplete(r.command.Exit, incomplete)
	}
	return err
}

// runStopScript returns the script's output unfinished, since what it leaves running may still write there.
func (a *resident) runStopScript(r *run) *proctree.Output {
	ctx, cancel := context.WithTimeoutCause(context.Background(), a.Stop.Grace.Duration, fmt.Errorf("it took over %v", a.Stop.Grace))
	defer cancel()
	output, err := a.log.newOutput()
	if err == nil {
		err = r.hooks.run(ctx, stopHook, a.StopCommand, filesOf(output))
	}
	if err != nil {
		a.log.note("the stop script failed: %v", err)
	}
	return output
}
