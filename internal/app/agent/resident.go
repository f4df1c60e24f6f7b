package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/proctree"
)

// noGeneration is the generation of an agent that has prepared none.
const noGeneration = -1

// stoppedExit ends a container whose command never ran, or whose exit is to count for nothing.
var stoppedExit = proctree.Exit{Code: ExitStopped}

// Main is the resident agent. It runs the command that Launch gave it, and ends this process as that
// command ended. The context tells only of a stop that came before the agent could listen for one.
func Main(ctx context.Context) { runResident(ctx, client.Current) }

func runResident(ctx context.Context, connect func() (*client.Client, error)) {
	spareMemory()
	a := &resident{log: plainLog(), baseEnv: os.Environ(), generation: noGeneration, lastExit: stoppedExit, gotTERM: make(chan struct{})}
	exit, err := a.live(ctx, connect)
	if err != nil {
		a.log.note("%v", err)
		if exit = (proctree.Exit{Code: exitCannotRun}); errors.Is(err, ErrUnsaved) {
			exit.Code = api.ExitUnsaved
		}
	}
	exitAs(exit)
}

// A resident is the parent of a service's command. One goroutine takes it from order to order.
type resident struct {
	settings
	log      containerLog
	baseEnv  []string
	detector *StopDetector
	reaper   *proctree.Reaper
	master   *channel
	// folders is nil unless the command may run more than once.
	folders *RunFolders
	// results is nil unless the service's results are saved.
	results *instanceResults
	// gotTERM is closed when this process has had TERM.
	gotTERM chan struct{}

	// generation is the last that was prepared, and ports and folder are its own.
	generation int
	ports      heldPorts
	folder     string
	started    bool
	// running is nil between runs of the command.
	running  atomic.Pointer[run]
	lastExit proctree.Exit
}

// live returns how the container is to end. An error is the agent's fault or the node's.
func (a *resident) live(ctx context.Context, connect func() (*client.Client, error)) (exit proctree.Exit, err error) {
	if a.settings, err = readSettings(); err != nil {
		return exit, err
	}
	signals := catchSignals(a.Stop)
	if err := a.setUp(); err != nil {
		return exit, err
	}
	go a.handleSignals(signals)
	select {
	case <-ctx.Done():
		return stoppedExit, nil
	default:
	}
	a.master = newChannel(os.Getenv("CONTAINER_ID"), connect, a.log)
	go keepTokensFresh(context.WithoutCancel(ctx))
	var orders <-chan api.Orders
	if a.Stop != nil {
		if orders, err = a.master.followOrders(); err != nil {
			return exit, err
		}
	}
	if !a.AwaitsPeers {
		if a.ports, err = takePorts(len(a.Ports)); err != nil {
			return exit, err
		}
		if err := a.start(map[string]string{}); err != nil {
			return exit, err
		}
	}
	return a.serve(orders)
}

func (a *resident) setUp() (err error) {
	if a.Logs != nil {
		rotated, err := rotatedLog(a.Logs)
		if err != nil {
			return err
		}
		a.log = rotated
	}
	if a.detector, err = startTERMDetector(); err != nil {
		return err
	}
	if a.reaper, err = proctree.NewReaper(); err != nil { // It spares the detector, which came first.
		return err
	}
	a.reaper.Watch()
	if a.folder, err = os.Getwd(); err != nil {
		return err
	}
	if a.OutlivesCommand {
		// Only with pipes of its own can the agent tell when one run's output has ended.
		a.log.copied = true
		if a.folders, err = NewRunFolders(a.folder); err != nil {
			return err
		}
	}
	return a.setUpResults()
}

// serve waits for the command's end and for orders, until one of them ends the container.
func (a *resident) serve(orders <-chan api.Orders) (exit proctree.Exit, err error) {
	for {
		// While a command runs, it is for the command to answer TERM.
		running, event := a.running.Load(), a.gotTERM
		if running != nil {
			event = running.command.Ended
		} else if a.isStopped() {
			return stoppedExit, nil
		}
		var order api.Orders
		select {
		case <-event:
		case order = <-orders:
		}
		if running != nil && running.command.HasEnded() {
			if a.lastExit, err = a.conclude(running); err != nil || !a.OutlivesCommand {
				return a.lastExit, err
			}
		}
		switch {
		case a.running.Load() == nil && a.isStopped(): // No order matters any more.
		case order.Order == api.OrderExit:
			err = a.stop()
			a.master.awaitExitReport()
			return a.lastExit, err
		case !a.AwaitsPeers:
		case order.Order == api.OrderPrepare:
			err = a.prepare(order.Generation)
		case order.Order == api.OrderRun:
			err = a.runGeneration(order)
		}
		if err != nil {
			return exit, err
		}
	}
}

// isStopped reports whether the container has been sent TERM, even if this process has yet to notice.
func (a *resident) isStopped() bool {
	select {
	case <-a.gotTERM:
		return true
	default:
		return a.detector.Check() != nil
	}
}

// handleSignals passes on what was meant for the command but sent to the agent alone. That is how a
// container in Docker is signalled. What is sent to the group, the command has had already.
func (a *resident) handleSignals(signals <-chan os.Signal) {
	hadTERM := false
	for sig := range signals {
		if sig == syscall.SIGTERM && !hadTERM {
			hadTERM = true
			close(a.gotTERM)
		}
		agentAlone := sig == syscall.SIGTERM && a.detector.Check() == nil || sig == syscall.SIGQUIT && os.Getppid() == 1
		if running := a.running.Load(); running != nil && agentAlone {
			running.command.Signal(sig.(syscall.Signal))
		}
	}
}

// conclude deals with a command that has ended by itself. A gang's master hears of a failure at once, so
// that it can tell who was first, but of a success only when its result is saved.
func (a *resident) conclude(ended *run) (exit proctree.Exit, err error) {
	savesFirst := a.results != nil && ended.command.Exit.Code == 0
	if !savesFirst {
		a.reportExit(ended, ended.command.Exit)
	}
	if exit, err = a.finish(ended); err == nil && a.results != nil {
		exit, err = a.saveResult(ended, exit)
	}
	if savesFirst && err == nil {
		a.reportExit(ended, exit)
	}
	return exit, err
}

// reportExit is for a container that stays after its command. Any other tells by its own exit.
func (a *resident) reportExit(ended *run, how proctree.Exit) {
	if !a.OutlivesCommand || a.isStopped() {
		return
	}
	ended.ceaseChecks()
	exit := &api.CommandExit{Generation: a.generation, Code: how.Code, Time: ended.command.EndedAt.UTC()}
	a.master.update(func(report *api.AgentReport) {
		if report.Exit = exit; report.Ready != nil {
			report.Ready = new(false)
		}
	})
}

// prepare leaves nothing of earlier generations, and tells the master so.
func (a *resident) prepare(generation int) error {
	if generation <= a.generation {
		return nil
	}
	if err := a.stop(); err != nil || a.isStopped() {
		return err
	}
	// The old ports are held until the new ones are, so that no late call from an old peer can arrive.
	ports, err := takePorts(len(a.Ports))
	if err != nil {
		return err
	}
	a.ports.release()
	a.generation, a.ports, a.started = generation, ports, false
	a.master.update(func(report *api.AgentReport) {
		*report = api.AgentReport{Generation: generation, Ports: ports.numbers, Exit: report.Exit}
	})
	if a.folders != nil { // This is done while the master waits for the other members.
		a.folder, err = a.folders.Next()
	}
	return err
}

func (a *resident) runGeneration(order api.Orders) error {
	if err := a.prepare(order.Generation); err != nil || a.started || order.Generation != a.generation {
		return err
	}
	own := map[string]string{spec.GenerationVariable: strconv.Itoa(order.Generation), spec.WorldSizeVariable: strconv.Itoa(order.WorldSize)}
	if len(order.Peers) > 0 {
		host, port, err := net.SplitHostPort(order.Peers[0])
		if err != nil {
			return fmt.Errorf("read the leader's address: %w", err)
		}
		own[spec.PeersVariable], own[spec.LeaderHostVariable], own[spec.LeaderPortVariable] = strings.Join(order.Peers, ","), host, port
	}
	if a.started = true; order.Generation > 0 {
		a.log.note(api.GenerationStarts, order.Generation)
	}
	return a.start(own)
}
