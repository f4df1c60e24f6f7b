package pages

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	apppage "github.com/bobbin/bobbin/internal/app/page"
	clusterpage "github.com/bobbin/bobbin/internal/embedded/page"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// markup would run a script if any page took it for HTML.
const markup = `</pre></title>"'><img src=x onerror="window.ran=1"><script>window.ran=1</script>`

// fakeApp is a master whose state a test sets.
type fakeApp struct {
	mu         sync.Mutex
	status     api.Status
	containers []api.Container
	waits      []api.Wait
	endpoints  []api.Endpoint
	ended      bool
	err        error
	readings   int
}

func (a *fakeApp) change(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

func (a *fakeApp) Status(context.Context) (status api.Status, err error) {
	a.change(func() { a.readings++; status, err = a.status, a.err })
	return status, err
}

func (a *fakeApp) Containers(context.Context, string, bool) (containers []api.Container, _ error) {
	a.change(func() { containers = a.containers })
	return containers, nil
}

func (a *fakeApp) Why(context.Context) ([]api.Wait, error) { return a.waits, nil }

func (a *fakeApp) Endpoints(context.Context) ([]api.Endpoint, error) { return a.endpoints, nil }

func (a *fakeApp) HasEnded() (ended bool) {
	a.change(func() { ended = a.ended })
	return ended
}

func tracking(app *fakeApp) *apppage.Tracking { return apppage.NewTracking(app, nil) }

// newFakeApp makes up a five-minute-old job with about count containers over the nodes.
func newFakeApp(count, nodes int) *fakeApp {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	attempt := records.AttemptID{Application: records.ApplicationID{ClusterTime: 1798230000000, Sequence: 42}, Number: 1}
	app := &fakeApp{status: api.Status{
		ID: attempt.Application.String(), Name: "render-farm", Attempt: 1, Started: now.Add(-5 * time.Minute), Progress: 0.62,
	}}
	for _, plan := range []struct {
		name        string
		count, from int
	}{{"cache", max(count/8, 1), 0}, {"encode", count / 4, 100}, {"render", count * 5 / 8, 15}} {
		service := api.ServiceStatus{
			Name: plan.name, State: api.ServiceRunning, Instances: plan.count, Priority: 1,
			Resources: records.Resource{MemoryMiB: 2048, VCores: 1},
		}
		for index := range plan.count {
			granted := app.status.Started.Add(time.Duration(plan.from+random.IntN(10+plan.from)) * time.Second)
			c := api.Container{
				ID:   records.NewContainerID(attempt, 0, int64(len(app.containers)+2)).String(),
				Name: fmt.Sprint(plan.name, "_", index), Service: plan.name, Index: index, Resources: service.Resources,
				Node: fmt.Sprintf("node%d:8041", 1+random.IntN(nodes)), State: api.ContainerRunning, Granted: granted, Started: granted,
			}
			if plan.name == "render" && index%(plan.count/2) == 3 {
				failed := c
				failed.State, failed.ExitStatus, failed.Diagnostics = api.ContainerFailed, new(-104), "private-stderr"
				failed.Ended = granted.Add(time.Duration(40+random.IntN(160)) * time.Second)
				app.containers, app.status.Failures = append(app.containers, failed), append(app.status.Failures, failed)
				c.ID = records.NewContainerID(attempt, 0, int64(len(app.containers)+2)).String()
				c.Granted = failed.Ended.Add(5 * time.Second)
				service.Restarts++
			}
			app.containers = append(app.containers, c)
			service.Running, service.Ready = service.Running+1, service.Ready+1
		}
		app.status.Services = append(app.status.Services, service)
	}
	encode, render := &app.status.Services[1], &app.status.Services[2]
	encode.State, encode.Pending = api.ServiceStarting, 2
	render.Tasks = &api.TaskProgress{Total: 20000, Succeeded: 12400, Failed: 2, Running: render.Running, Waiting: 7598 - render.Running, Started: app.status.Started, FirstFailed: []int{17, 4021}}
	app.status.Results = "/private-results"
	app.status.Services[0].HasReadyCheck, app.status.Services[0].HasLiveCheck = true, true
	app.endpoints = []api.Endpoint{{Instance: "cache_0", Name: "http", Host: "node2", Port: 41833}}
	app.waits = []api.Wait{{
		Service: "encode", Count: 2, Priority: 1, Resources: encode.Resources, Since: now.Add(-95 * time.Second),
		Reason: "The pool batch is at its maximum of 48 GiB.",
	}}
	return app
}

// newMarkupApp puts markup in every text that a user or a cluster writes.
func newMarkupApp() *fakeApp {
	size := records.Resource{Named: map[string]int64{markup: 1}}
	c := api.Container{
		ID: markup, Name: markup, Service: markup, Node: markup, Resources: size, State: api.ContainerFailed,
		Diagnostics: markup, Granted: time.Now(), Started: time.Now(), Ended: time.Now(),
	}
	return &fakeApp{
		status: api.Status{
			ID: markup, Name: markup, Started: time.Now(), Failures: []api.Container{c}, Blacklisted: []string{markup},
			Outcome: &api.Outcome{Status: api.Failed, Diagnostics: markup},
			Services: []api.ServiceStatus{
				{Name: markup, State: api.ServiceRunning, Resources: size, Tasks: &api.TaskProgress{FirstFailed: []int{1}}, After: []string{"first"}}, {Name: "first"},
			},
			EndedGenerations: []api.EndedGeneration{{Service: markup, Member: markup, Reason: markup}},
		},
		containers: []api.Container{c},
		endpoints:  []api.Endpoint{{Instance: markup, Name: markup, Host: markup}},
		waits:      []api.Wait{{Service: markup, Reason: markup}},
	}
}

// fakeCluster names its first application, pool and rack with the given text.
func fakeCluster(text string, nodes int) func() clusterpage.State {
	now, unit := time.Now(), records.Resource{MemoryMiB: 2048, VCores: 1}
	return func() clusterpage.State {
		id := func(n int32) records.ApplicationID {
			return records.ApplicationID{ClusterTime: 1798230000000, Sequence: n}
		}
		state := clusterpage.State{
			Info: records.ClusterInfo{Version: "1.0.0", Started: now.Add(-3 * time.Hour)},
			Pools: []records.Pool{
				{Name: text, Weight: 1, Order: "fifo", Max: records.Resource{MemoryMiB: 12288}, Share: unit.Times(nodes), Used: unit.Times(2 * nodes), Demand: unit.Times(3 * nodes), Applications: 1},
				{Name: "web", Weight: 3, Order: "fair", Min: records.Resource{MemoryMiB: 2048}, Share: unit.Times(3 * nodes), Used: unit.Times(nodes), Demand: unit.Times(3 * nodes)},
			},
			Applications: []records.ApplicationReport{
				{ID: id(1), Name: text, Queue: text, State: records.ApplicationRunning, Progress: 0.4, Containers: 9, Started: now.Add(-time.Minute), TrackingURL: "javascript:window.ran=1"},
				{ID: id(2), Name: "nightly", Queue: "web", State: records.ApplicationFinished, FinalStatus: records.Failed, Started: now.Add(-time.Minute), Finished: now, Diagnostics: "load_2 failed with exit 3: " + text},
			},
		}
		for n := range nodes {
			state.Nodes = append(state.Nodes, records.Node{
				ID: records.NodeID(fmt.Sprintf("node%d:8041", n+1)), Rack: "/" + text, State: records.NodeRunning,
				Capacity: unit.Times(4), Used: unit.Times(3), Containers: 3,
			})
		}
		state.Nodes[nodes-1].BlacklistedFor = []string{"yarn.io/gpu"}
		return state
	}
}
