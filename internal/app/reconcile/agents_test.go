package reconcile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// playedAgent is what the world knows of a container's agent.
type playedAgent struct {
	report api.AgentReport
	// orders are the last that it acted on. It sees others only when it has been woken.
	orders api.Orders
	asleep bool
	// runs means that its command does.
	runs bool
}

// brokenScript never gets ready.
const brokenScript = "broken"

// act lets a container's agent take one step, and reports whether it had one to take.
func (w *world) act(id records.ContainerID) bool {
	c := w.live[id]
	if c == nil || c.name == "" || c.leaving || !c.spec.HasAgent() || c.agent.asleep {
		return false
	}
	agent := &c.agent
	orders, err := w.Orders(id)
	if agent.asleep = true; err != nil || orders.Version == agent.orders.Version {
		return false
	}
	agent.orders, agent.asleep = orders, false
	if orders.Order == api.OrderExit {
		w.note("exit %s", c.name)
		w.complete(id, 143)
		w.settle()
		return true
	}
	if agent.report.Ports == nil || orders.Order == api.OrderPrepare {
		agent.report = api.AgentReport{Generation: orders.Generation, Exit: agent.report.Exit, Ports: []int{}}
		for range c.spec.Ports {
			w.lastPort++
			agent.report.Ports = append(agent.report.Ports, w.lastPort)
		}
	}
	if agent.runs = orders.Order == api.OrderRun; agent.runs && c.spec.Script != brokenScript {
		agent.report.Ready = new(true)
	}
	w.do(w.Report(id, agent.report, w.now))
	return true
}

// letAgentsAct goes on until no agent has anything to do.
func (w *world) letAgentsAct() {
	for busy := true; busy; {
		busy = false
		for _, id := range w.liveIDs() {
			busy = w.act(id) || busy
		}
	}
}

// run lets a healthy cluster, and the agents, work for a while.
func (w *world) run(duration time.Duration) {
	for end := w.now.Add(duration); ; w.wait(100 * time.Millisecond) {
		for busy := true; busy; {
			w.letAgentsAct()
			busy = false
			for _, host := range w.hosts {
				if granted, found := w.allocate(host); found {
					w.Granted(granted, w.now)
					w.settle()
					busy = true
				}
			}
			for _, id := range w.probes {
				w.Running(id, w.now)
			}
			w.probes = nil
			w.settle()
		}
		if !w.now.Before(end) {
			return
		}
	}
}

// started is newWorld, once all runs.
func started(t require.TestingT, services ...string) *world {
	w := newWorld(t, services...)
	w.run(0)
	w.forgetLog()
	return w
}

// tell changes what an agent reports.
func (w *world) tell(name string, change func(*api.AgentReport)) {
	id := w.id(name)
	change(&w.live[id].agent.report)
	w.do(w.Report(id, w.live[id].agent.report, w.now))
}

// listed returns the names of the instances among the endpoints.
func (w *world) listed() string {
	list, err := w.Endpoints("")
	require.NoError(w.t, err)
	var names []string
	for _, endpoint := range list.Endpoints {
		names = append(names, endpoint.Instance)
	}
	return strings.Join(names, " ")
}

func TestRestartAlwaysBacksOffAfterACleanExitAndUsesNoRestart(t *testing.T) {
	w := started(t, "web: restart: always, max_restarts: 0")
	for _, delay := range []time.Duration{firstBackoff, 2 * firstBackoff} {
		w.exit("web_0", 0)
		w.wait(delay - time.Millisecond)
		w.expect()
		w.wait(time.Millisecond)
		w.grant("a")
		w.expect("request 1 web on a", "launch web_0 on a")
	}
	assert.Zero(t, w.service("web").Restarts)
	w.exit("web_0", 1)
	assert.Equal(t, api.Failed, w.Outcome().Status, "a failure still needs a restart")
}

func TestRestartAlwaysHasNoLimitUnlessOneIsGiven(t *testing.T) {
	w := started(t, "web: restart: always")
	w.exit("web_0", 1)
	w.run(time.Second)
	assert.Equal(t, []int{1, 1}, []int{w.service("web").Restarts, w.service("web").Ready})
}

func TestRestartNeverDoesNotRunACommandTwice(t *testing.T) {
	w := newWorld(t, "job: restart: never")
	w.slowNodes = true
	w.grant("a")
	w.exit("job_0", records.ExitAborted) // Its node never took the launch.
	w.slowNodes = false
	w.run(time.Second)
	require.Nil(t, w.Outcome())
	w.exit("job_0", records.ExitPreempted)
	assert.Contains(t, w.Outcome().Diagnostics, `with "restart: never" it does not run again`)
}

func TestEndpointsFollowReadinessAndReplacements(t *testing.T) {
	w := started(t, "web: instances: 2, ports: [http, admin], ready: {port: http}, restart: always", "plain: instances: 1")
	first, err := w.Endpoints("web")
	require.NoError(t, err)
	assert.Equal(t, api.Endpoint{Instance: "web_0", Service: "web", Container: w.id("web_0").String(), Name: "admin", Host: "b", Port: 2}, first.Endpoints[1])
	_, err = w.Endpoints("plain")
	assert.ErrorContains(t, err, `has no "ports"`)

	w.tell("web_0", func(report *api.AgentReport) { report.Ready = new(false) })
	list, _ := w.Endpoints("web")
	assert.Equal(t, 1, list.Missing)
	assert.NotEqual(t, first.Version, list.Version)
	assert.Equal(t, []string{"1 web: It was ready, but its check now fails; its stderr says why."}, w.why())
	w.restart()
	assert.Equal(t, "web_1 web_1", w.listed())
	w.tell("web_0", func(report *api.AgentReport) { report.Ready = new(true) })
	list, _ = w.Endpoints("web")
	assert.Equal(t, first, list, "the next attempt gives the same list the same version")

	w.exit("web_0", 1)
	w.run(time.Second)
	list, _ = w.Endpoints("web")
	assert.Equal(t, []int{5, 6}, []int{list.Endpoints[0].Port, list.Endpoints[1].Port})
}

func TestAnInstanceIsNotListedWhileTheMastersDeathCouldAbortIt(t *testing.T) {
	w := newWorld(t, "web: instances: 2, ports: [http], ready: {port: http, timeout: 500ms}")
	w.SetReportDelay(time.Second)
	w.grant("a")
	w.letAgentsAct()
	w.wait(999 * time.Millisecond)
	assert.Empty(t, w.listed())
	w.wait(time.Millisecond)
	assert.Equal(t, "web_0", w.listed())

	w.grant("b")
	w.letAgentsAct()
	late := w.id("web_1")
	w.restart(late)
	w.tell("web_1", func(*api.AgentReport) {})
	assert.Equal(t, "web_0", w.listed(), "the cluster has not said that web_1 survives")
	w.Adopted(w.live[late].Container, w.now)
	w.settle()
	assert.Equal(t, "web_0 web_1", w.listed())
}

func TestAReportMustHaveTheServicesPorts(t *testing.T) {
	w := started(t, "web: ports: [http]")
	for _, ports := range [][]int{nil, {0}, {70000}, {1, 2}} {
		assert.ErrorIs(t, w.Report(w.id("web_0"), api.AgentReport{Ports: ports}, w.now), records.ErrInvalid)
	}
}

func TestAHungInstanceIsStoppedAndCountsAsAFailure(t *testing.T) {
	w := started(t, "web: live: {script: check}, max_restarts: 1")
	w.tell("web_0", func(report *api.AgentReport) { report.Failure = "failed its live check: no answer" })
	w.restart()
	w.run(firstBackoff)
	w.expect("exit web_0", "request 1 web on a", "launch web_0 on a")
	w.restart()
	assert.Equal(t, 1, w.service("web").Restarts)
	assert.Equal(t, "failed its live check: no answer", w.Status().Failures[0].Diagnostics)
}

func TestEveryOrderedStopLeavesTheEndpointsFirst(t *testing.T) {
	for name, order := range map[string]func(*world){
		"scale":      func(w *world) { w.do(w.Scale("web", api.Scale{Remove: []string{"web_0"}})) },
		"stop":       func(w *world) { w.do(w.Stop(named("web_0"))) },
		"replace":    func(w *world) { w.do(w.Stop(api.Removal{Containers: []string{"web_0"}, Replace: true})) },
		"update":     func(w *world) { w.update("web: instances: 2, ports: [http], env: {A: b}") },
		"liveness":   func(w *world) { w.tell("web_0", func(report *api.AgentReport) { report.Failure = "hung" }) },
		"preemption": func(w *world) { w.Preemption(w.id("web_0"), w.now); w.settle() },
	} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/crash=%t", name, crash), func(t *testing.T) {
				w := started(t, "web: instances: 2, ports: [http]")
				order(w)
				delay := time.Second
				if crash {
					w.restart()
					delay = followerWait
				}
				assert.Equal(t, "web_1", w.listed())
				w.wait(delay - time.Millisecond)
				w.letAgentsAct()
				w.expect()
				w.wait(time.Millisecond)
				w.letAgentsAct()
				assert.Equal(t, "exit web_0", w.log[0])
				assert.Equal(t, name == "liveness", w.Outcome() != nil, "only a failure needs a restart")
			})
		}
	}
}

func TestTheDelayRunsFromWhenTheJournalHasTheStop(t *testing.T) {
	w := started(t, "web: ports: [http]")
	require.NoError(t, w.Stop(named("web")))
	w.Reconcile(w.now)
	w.now = w.now.Add(time.Minute) // That write was slow.
	w.settle()
	w.letAgentsAct()
	w.expect()
}

func TestAnAgentThatDoesNotStopIsStoppedByItsNodeAndThenTakenFromIt(t *testing.T) {
	w := started(t, "web: stop: {grace: 30s, script: drain}")
	w.slowNodes = true
	w.do(w.scaleTo("web", 0))
	w.wait(time.Minute + nodeDelay - time.Millisecond)
	w.expect()
	w.wait(time.Millisecond)
	w.expect("stop web_0")
	w.wait(nodeDelay)
	w.expect("release web_0")
}

func TestServicesStopInTheReverseOfTheirDependencyOrder(t *testing.T) {
	for _, crash := range []bool{false, true} {
		w := started(t, "db: stop: {}", "setup: depends: [db]", "web: depends: [setup]", "front: depends: [web], stop: {}", "other: instances: 1")
		w.exit("setup_0", 0)
		w.End(api.Outcome{Status: api.Succeeded})
		for _, next := range []string{"front_0", "db_0"} {
			if w.settle(); crash {
				w.restart()
			}
			require.False(t, w.Finished())
			for _, id := range w.liveIDs() {
				orders, err := w.Orders(id)
				require.NoError(t, err)
				require.Equal(t, w.live[id].name == next, orders.Order == api.OrderExit, w.live[id].name)
			}
			w.act(w.id(next))
		}
		w.expect("exit front_0", "stop web_0", "exit db_0")
		assert.True(t, w.Finished(), "the cluster ends the service that nothing outlives")
		assert.Equal(t, api.Succeeded, w.Outcome().Status)
	}
}

func TestScaleNamesTheInstancesThatGo(t *testing.T) {
	w := started(t, "web: instances: 4", "db: instances: 1")
	assert.ErrorIs(t, w.Scale("web", api.Scale{Remove: []string{"db_0"}}), records.ErrNotFound)
	assert.ErrorContains(t, w.Scale("web", api.Scale{Instances: new(4), Remove: []string{"web_1"}}), "those named leave 3")
	w.do(w.Scale("web", api.Scale{Instances: new(2), Remove: []string{"web_1", w.id("web_1").String()}}))
	w.expect("release web_1", "release web_3")
	w.do(w.Stop(api.Removal{Containers: []string{"web"}, Replace: true}))
	w.run(0)
	assert.Equal(t, []string{"stop web_0", "stop web_2"}, w.log[:2])
	assert.Equal(t, 2, w.service("web").Ready)
}
