// Package page shows one application to people, as a live status page, and to Prometheus, as
// metrics. The page has two forms. [Tracking] is the read-only one, which the master serves
// at the URL that it registers with YARN. [Listen] serves the full one for `bobbin ui`,
// which adds logs, the spec and stored values, and needs a password. [WithAdded] serves an
// application's own pages beside the read-only one, and never beside the full one.
package page

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/web/layout"
)

//go:embed assets/*.html
var templateFiles embed.FS

var templates = layout.NewPages(templateFiles)

// Application is what the page reads of a master. A [client.Client] is one.
type Application interface {
	Status(ctx context.Context) (api.Status, error)
	Containers(ctx context.Context, service string, ended bool) ([]api.Container, error)
	Why(ctx context.Context) ([]api.Wait, error)
}

// readOnly returns the page that others may see. It has no logs, spec or stored values, and no
// containers' diagnostics, because node managers quote a container's stderr in those. For the same
// reason it does not say why a rollout turned back.
func readOnly(app Application) http.Handler {
	return layout.Handler(templates, "app.html", newSnapshots(app), newAppView)
}

// appSnapshot is the state that the page shows. Requests share it, so it must not be changed.
type appSnapshot struct {
	api.Status
	Now        time.Time
	Waits      []api.Wait
	Linked     []pages.Page
	containers []api.Container
}

func newSnapshots(app Application) *layout.Cache[*appSnapshot] {
	return &layout.Cache[*appSnapshot]{Read: func(ctx context.Context) (*appSnapshot, error) {
		status, err := app.Status(ctx)
		if err != nil {
			return nil, err
		}
		containers, err := app.Containers(ctx, "", true)
		if err != nil {
			return nil, err
		}
		waits, err := app.Why(ctx)
		if err != nil {
			return nil, err
		}
		linked, err := linkedPages(ctx, app)
		if err != nil {
			return nil, err
		}
		containers = slices.Clone(containers)
		slices.SortFunc(containers, func(a, b api.Container) int {
			return cmp.Or(strings.Compare(a.Service, b.Service), cmp.Compare(a.Request, b.Request),
				cmp.Compare(a.Index, b.Index), b.Granted.Compare(a.Granted))
		})
		return &appSnapshot{status, time.Now(), waits, linked, containers}, nil
	}}
}

// liveCheckOutput matches what an agent quotes of a check, which is as private as the logs are.
var liveCheckOutput = regexp.MustCompile(`(the live check failed)[^\n]*`)

type appView struct {
	*appSnapshot
	State       string
	Diagnostics string
	Rows        []serviceRow
	Tasks       []taskRow
	Waits       []api.Wait
	WaitPaging  layout.Paging
	Failures    []api.Container
	Filter      filter
	States      []api.ContainerState
	Timeline    timeline
	Containers  []api.Container
	Paging      layout.Paging
	// Private is nil on the read-only page.
	Private *privateView
}

type serviceRow struct {
	api.ServiceStatus
	Colour int
	Meter  layout.Meter
	Legend []layout.StateCount
}

type taskRow struct {
	api.TaskProgress
	Service    string
	Meter      layout.Meter
	Legend     []layout.StateCount
	Done       int
	Rate       float64
	Remaining  string
	InProgress bool
}

func newAppView(snapshot *appSnapshot, query url.Values) appView {
	view := appView{
		appSnapshot: snapshot,
		State:       "running",
		Failures:    slices.Clone(snapshot.Failures),
		Filter:      filter{query.Get("service"), query.Get("node"), api.ContainerState(query.Get("state"))},
		States: []api.ContainerState{
			api.ContainerHeld, api.ContainerStarting, api.ContainerRunning, api.ContainerStopping,
			api.ContainerSucceeded, api.ContainerFailed, api.ContainerLost, api.ContainerStopped,
		},
	}
	if snapshot.Outcome != nil {
		view.State, view.Diagnostics = string(snapshot.Outcome.Status), liveCheckOutput.ReplaceAllString(snapshot.Outcome.Diagnostics, "$1")
	}
	slices.Reverse(view.Failures)
	colours := map[string]int{}
	for i, service := range snapshot.Services {
		colours[service.Name] = 1 + i%(palette-1)
		view.Rows = append(view.Rows, newServiceRow(service, colours[service.Name]))
		if service.Tasks != nil {
			view.Tasks = append(view.Tasks, newTaskRow(service, snapshot.Now))
		}
	}
	if snapshot.Requests != (api.Counts{}) {
		view.Rows = append(view.Rows, newServiceRow(api.ServiceStatus{Counts: snapshot.Requests}, 0))
	}
	chosen := view.Filter.apply(snapshot.containers)
	view.Timeline = newTimeline(chosen, colours, snapshot.Started, snapshot.Now)
	view.Containers, view.Paging = layout.Paginate(chosen, query, "containers")
	view.Waits, view.WaitPaging = layout.Paginate(snapshot.Waits, query, "waits")
	return view
}

func newServiceRow(service api.ServiceStatus, colour int) serviceRow {
	row := serviceRow{ServiceStatus: service, Colour: colour}
	row.Meter, row.Legend = layout.Divide([]layout.StateCount{
		{State: "succeeded", Count: service.Succeeded}, {State: "failed", Count: service.Failed}, {State: "running", Count: service.Ready},
		{State: "unready", Count: service.Running - service.Ready}, {State: "starting", Count: service.Starting}, {State: "held", Count: service.Held},
		{State: "pending", Count: service.Pending}, {State: "waiting", Count: service.Waiting},
	})
	return row
}

func newTaskRow(service api.ServiceStatus, now time.Time) taskRow {
	tasks := *service.Tasks
	row := taskRow{TaskProgress: tasks, Service: service.Name, Done: tasks.Succeeded + tasks.Failed}
	row.Meter, row.Legend = layout.Divide([]layout.StateCount{
		{State: "succeeded", Count: tasks.Succeeded}, {State: "failed", Count: tasks.Failed},
		{State: "running", Count: tasks.Running}, {State: "waiting", Count: tasks.Waiting},
	})
	if row.Done > tasks.Resumed && row.Done < tasks.Total && !tasks.Open && !tasks.Started.IsZero() && now.After(tasks.Started) {
		row.InProgress = true
		row.Rate = float64(row.Done-tasks.Resumed) / now.Sub(tasks.Started).Seconds()
		row.Remaining = layout.Duration(time.Duration(float64(tasks.Total-row.Done) / row.Rate * float64(time.Second)))
	}
	return row
}

// filter narrows the timeline and the table of containers. An empty field admits all.
type filter struct {
	Service, Node string
	State         api.ContainerState
}

func (f filter) Active() bool { return f != filter{} }

func (f filter) apply(containers []api.Container) []api.Container {
	if !f.Active() {
		return containers
	}
	var chosen []api.Container
	for _, c := range containers {
		host, _, _ := strings.Cut(c.Node, ":")
		if (f.Service == "" || f.Service == c.Service) && (f.State == "" || f.State == c.State) &&
			(f.Node == "" || f.Node == c.Node || f.Node == host) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}
