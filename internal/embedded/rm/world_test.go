package rm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// testCluster drives a core step by step, and checks its totals after each.
type testCluster struct {
	*Core
	t        testing.TB
	launches []MasterLaunch
	stops    []ContainerStop
}

func newTestCluster(t testing.TB, config Config, nodes int) *testCluster {
	w := &testCluster{Core: NewCore(config, epoch), t: t}
	for range nodes {
		w.addNode(NodeSpec{Capacity: size(8192, 8)})
	}
	return w
}

func size(memory int64, vcores int) records.Resource {
	return records.Resource{MemoryMiB: memory, VCores: vcores}
}

func anywhere(id int64, count int, resource records.Resource) records.Ask {
	return records.Ask{Priority: 1, RequestID: id, Location: records.AnyLocation, Count: count, Resource: resource}
}

func ids(containers []records.Container) (list []records.ContainerID) {
	for _, container := range containers {
		list = append(list, container.ID)
	}
	return list
}

func exits(statuses []records.ContainerStatus) map[records.ContainerID]records.ExitStatus {
	byID := map[records.ContainerID]records.ExitStatus{}
	for _, status := range statuses {
		byID[status.ID] = status.ExitStatus
	}
	return byID
}

func (w *testCluster) flush() Effects {
	w.t.Helper()
	effects := w.Flush()
	w.launches, w.stops = append(w.launches, effects.Launch...), append(w.stops, effects.Stop...)
	require.NoError(w.t, w.Check())
	return effects
}

func (w *testCluster) pass(d time.Duration) {
	w.t.Helper()
	w.Advance(w.now.Add(d))
	w.flush()
}

func (w *testCluster) addNode(spec NodeSpec) {
	w.t.Helper()
	_, err := w.AddNode(spec)
	require.NoError(w.t, err)
}

func (w *testCluster) submit(submission records.Submission) records.ApplicationID {
	w.t.Helper()
	submission.ID, _ = w.NewApplication()
	if !submission.Unmanaged {
		submission.Resource, submission.Launch = size(512, 1), records.Launch{Command: []string{"master"}}
	}
	require.NoError(w.t, w.Submit(submission, ""))
	w.flush()
	return submission.ID
}

func (w *testCluster) report(id records.ApplicationID) records.ApplicationReport {
	w.t.Helper()
	report, err := w.Application(id)
	require.NoError(w.t, err)
	return report
}

func (w *testCluster) exit(id records.ContainerID, status records.ExitStatus) {
	w.t.Helper()
	w.ContainerExited(completion(id, status, ""))
	w.flush()
}

// master is one attempt's side of the protocol.
type master struct {
	*testCluster
	app          records.ApplicationID
	attempt      records.AttemptID
	own          records.ContainerID
	registration records.Registration
	responseID   int32
}

func (w *testCluster) unmanaged() *master { return w.unmanagedIn("") }

func (w *testCluster) unmanagedIn(pool string) *master {
	w.t.Helper()
	id := w.submit(records.Submission{Unmanaged: true, Queue: pool})
	m := &master{testCluster: w, app: id, attempt: w.report(id).Attempt}
	m.register()
	return m
}

// launched registers the master that the cluster launched last.
func (w *testCluster) launched() *master {
	w.t.Helper()
	own := w.launches[len(w.launches)-1].Container.ID
	m := &master{testCluster: w, app: own.Attempt.Application, attempt: own.Attempt, own: own}
	m.register()
	return m
}

func (m *master) register() {
	m.t.Helper()
	var err error
	m.registration, err = m.Register(m.attempt, records.RegisterRequest{Host: "here", Port: 7})
	require.NoError(m.t, err)
	m.responseID = 0
}

func (m *master) try(request records.AllocateRequest) (records.AllocateResponse, error) {
	m.t.Helper()
	request.ResponseID = m.responseID
	response, err := m.Allocate(m.attempt, request)
	if err == nil {
		m.responseID = response.ResponseID
	}
	m.flush()
	return response, err
}

func (m *master) send(request records.AllocateRequest) records.AllocateResponse {
	m.t.Helper()
	response, err := m.try(request)
	require.NoError(m.t, err)
	return response
}

func (m *master) ask(asks ...records.Ask) records.AllocateResponse {
	m.t.Helper()
	return m.send(records.AllocateRequest{Asks: asks})
}

func (m *master) beat() records.AllocateResponse { m.t.Helper(); return m.ask() }

func (m *master) start(container records.Container) error {
	_, _, err := m.StartContainer(m.attempt, container.Node, container)
	return err
}

// obtain is granted count containers of 1 GiB, and starts the first few.
func (m *master) obtain(count, started int) []records.Container {
	m.t.Helper()
	granted := m.ask(anywhere(1, count, size(1024, 1))).Granted
	require.Len(m.t, granted, count)
	for _, container := range granted[:started] {
		require.NoError(m.t, m.start(container))
	}
	return granted
}
