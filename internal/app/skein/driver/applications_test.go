//go:build unix

package driver

import (
	"crypto/tls"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
)

const (
	neverRegisters = "exec sleep 600"
	twoPools       = "pools:\n  default: {weight: 1}\n  batch: {weight: 1}\n"
)

func (h *harness) stagedApplications() []string {
	info, err := h.driver.RM.Info(h.Context())
	require.NoError(h, err)
	root, err := url.Parse(info.Staging)
	require.NoError(h, err)
	folders, err := filepath.Glob(filepath.Join(root.Path, "applications", "*"))
	require.NoError(h, err)
	return folders
}

func TestAnApplicationFromSubmitToKill(t *testing.T) {
	h := start(t, amtest.Options{}, neverRegisters)
	s := oneService()
	s.Name, s.User, s.Tags = "nightly", "bob", []string{"one"}
	id := h.submit(s)
	app := h.status(id)
	assert.Equal(t, []string{"nightly", "bob", "default", "N/A"}, []string{app.Name, app.User, app.Queue, app.Host})
	assert.Equal(t, []string{"one"}, app.Tags)
	assert.Equal(t, skeinpb.Application_ACCEPTED, app.State)
	assert.EqualValues(t, -1, app.Port)
	assert.Zero(t, app.FinishedMillis)
	assert.Len(t, h.stagedApplications(), 1)

	waited := make(chan *skeinpb.Application)
	go func() {
		app, err := try[skeinpb.Application](h, "waitForStart", &skeinpb.ApplicationID{Id: id.String()})
		assert.NoError(t, err)
		waited <- app
	}()
	refused(h, "getLogs", &skeinpb.ApplicationAsUser{Id: id.String()}, connect.CodeInvalidArgument, "has not ended")
	for range 2 { // It is no error to kill one that has ended.
		call[skeinpb.Empty](h, "kill", &skeinpb.ApplicationAsUser{Id: id.String(), User: "bob"})
	}
	app = <-waited
	assert.Equal(t, skeinpb.Application_KILLED, app.GetState())
	assert.Equal(t, skeinpb.FinalStatus_FINAL_KILLED, app.GetFinalStatus())
	assert.Empty(t, h.stagedApplications())
}

func TestARunningApplicationHasItsMastersAddressAndItsUsage(t *testing.T) {
	h := start(t, amtest.Options{}, "")
	m := h.running(am.Application{})
	_, err := m.Request(records.Request{Resource: records.Resource{MemoryMiB: 512, VCores: 2}}).Wait(t.Context())
	require.NoError(t, err)
	app := call[skeinpb.Application](h, "waitForStart", &skeinpb.ApplicationID{Id: m.Attempt().Application.String()})
	assert.Equal(t, "localhost", app.Host)
	assert.EqualValues(t, 4321, app.Port)
	assert.EqualValues(t, 1, app.Usage.Containers)
	assert.EqualValues(t, 512, app.Usage.Used.MemoryMib)
	assert.EqualValues(t, 2, app.Usage.Needed.Vcores)
}

func TestABadIDIsAnInvalidArgument(t *testing.T) {
	h := start(t, amtest.Options{}, "")
	foreign := h.running(am.Application{Type: "BOBBIN"}).Attempt().Application.String()
	for id, words := range map[string]string{"oops": "not an application id", "application_1_0001": "does not know", foreign: "not a Skein application"} {
		for _, name := range []string{"getStatus", "waitForStart", "kill", "getLogs"} {
			refused(h, name, &skeinpb.ApplicationID{Id: id}, connect.CodeInvalidArgument, words)
		}
	}
}

func TestASubmitThatFailsLeavesNothing(t *testing.T) {
	h := start(t, amtest.Options{Config: twoPools}, neverRegisters)
	for _, c := range []struct {
		change func(*skeinpb.Spec)
		code   connect.Code
		words  string
	}{
		{func(s *skeinpb.Spec) { s.Queue = "nowhere" }, connect.CodeInternal, "nowhere"},
		{func(s *skeinpb.Spec) { s.Services = nil }, connect.CodeInternal, "neither a service"},
		{func(s *skeinpb.Spec) { s.Services["work"].Resources.Gpus = 1 }, connect.CodeInvalidArgument, "yarn.io/gpu"},
		{func(s *skeinpb.Spec) {
			s.Services["work"].Files = map[string]*skeinpb.File{
				"data": {Source: &skeinpb.URL{Scheme: "file", Path: "/no/such/file"}, Visibility: skeinpb.File_APPLICATION},
			}
		}, connect.CodeInternal, "/no/such/file"},
	} {
		s := oneService()
		c.change(s)
		refused(h, "submit", s, c.code, c.words)
	}
	assert.Empty(t, h.stagedApplications())
}

func TestFilters(t *testing.T) {
	h := start(t, amtest.Options{}, "")
	h.running(am.Application{Name: "live", Queue: "batch"})
	h.running(am.Application{Name: "foreign", Type: "SPARK"})
	id := h.running(am.Application{Name: "ended"}).Attempt().Application
	require.NoError(t, h.driver.RM.Kill(t.Context(), id, ""))
	ended, both := h.status(id), []skeinpb.Application_State{skeinpb.Application_RUNNING, skeinpb.Application_KILLED}
	for _, c := range []struct {
		filter *skeinpb.ApplicationFilter
		want   string
	}{
		{&skeinpb.ApplicationFilter{}, "live"},
		{&skeinpb.ApplicationFilter{States: both}, "live ended"},
		{&skeinpb.ApplicationFilter{States: both, Name: "ended"}, "ended"},
		{&skeinpb.ApplicationFilter{States: both, Queue: "batch"}, "live"},
		{&skeinpb.ApplicationFilter{States: both, Queue: "nowhere"}, ""},
		{&skeinpb.ApplicationFilter{States: both, User: "nobody-else"}, ""},
		{&skeinpb.ApplicationFilter{States: both, Name: "ended", StartedFromMillis: ended.StartedMillis, StartedUntilMillis: ended.StartedMillis}, "ended"},
		{&skeinpb.ApplicationFilter{States: both, StartedFromMillis: ended.StartedMillis + 1}, ""},
		{&skeinpb.ApplicationFilter{States: both, FinishedFromMillis: ended.FinishedMillis}, "ended"},
		{&skeinpb.ApplicationFilter{States: both, FinishedUntilMillis: ended.FinishedMillis - 1}, "live"},
	} {
		var names []string
		for _, app := range call[skeinpb.ApplicationList](h, "getApplications", c.filter).Applications {
			names = append(names, app.Name)
		}
		assert.Equal(t, c.want, strings.Join(names, " "), c.filter)
	}
}

func TestMoving(t *testing.T) {
	h := start(t, amtest.Options{Config: twoPools}, "")
	id := h.running(am.Application{}).Attempt().Application
	call[skeinpb.Empty](h, "moveApplication", &skeinpb.Move{Id: id.String(), Queue: "batch"})
	assert.Equal(t, "batch", h.status(id).Queue)
	refused(h, "moveApplication", &skeinpb.Move{Id: id.String(), Queue: "nowhere"}, connect.CodeInvalidArgument, "nowhere")
	refused(h, "moveApplication", &skeinpb.Move{Id: "oops", Queue: "batch"}, connect.CodeInvalidArgument, "oops")
	refused(h, "moveApplication", &skeinpb.Move{Id: "application_1_0001", Queue: "batch"}, connect.CodeInvalidArgument, "application_1_0001")
	require.NoError(t, h.driver.RM.Kill(t.Context(), id, ""))
	refused(h, "moveApplication", &skeinpb.Move{Id: id.String(), Queue: "default"}, connect.CodeInvalidArgument, "KILLED")
}

func (h *harness) runToEnd() *skeinpb.ApplicationAsUser {
	id := h.submit(oneService())
	_, err := h.driver.RM.Wait(h.Context(), id)
	require.NoError(h, err)
	return &skeinpb.ApplicationAsUser{Id: id.String()}
}

func TestLogsHaveHadoopsHeadingsAndValidText(t *testing.T) {
	h := start(t, amtest.Options{}, `printf 'caf\351\n' > "$LOG_DIRS/a.log"; printf two > "$LOG_DIRS/b.log"`)
	app := h.runToEnd()
	all := call[skeinpb.Logs](h, "getLogs", app).ByContainer
	require.Len(t, all, 1)
	assert.Regexp(t, "^LogType:a.log\nLog Upload Time:.+\nLogLength:5\nLog Contents:\ncaf\uFFFD\n\nEnd of LogType:a.log\n\n"+
		"LogType:b.log\nLog Upload Time:.+\nLogLength:3\nLog Contents:\ntwo\nEnd of LogType:b.log$",
		all[strings.Replace(app.Id, "application", "container", 1)+"_01_000001"])
}

func TestLogsThatTheClientCannotTakeAreRefused(t *testing.T) {
	for name, script := range map[string]string{
		"as written":         "yes | head -c 5000000",
		"once they are text": `yes "$(printf '\377')" | head -c 3000000`,
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, amtest.Options{}, script)
			app := h.runToEnd()
			refused(h, "getLogs", app, connect.CodeInternal, "bobbin logs "+app.Id)
		})
	}
}

func TestScriptsAndVariablesAreRestored(t *testing.T) {
	s := oneService()
	s.Master = &skeinpb.Master{Script: "/stand-in/bin/java", Env: map[string]string{"A": "/stand-in"}}
	s.Services["work"].Env = map[string]string{"JAVA_HOME": "/stand-in"}
	(&Driver{Restore: strings.NewReplacer("/stand-in", "/real")}).restore(s)
	assert.Equal(t, []string{"/real/bin/java", "/real", "/real"}, []string{s.Master.Script, s.Master.Env["A"], s.Services["work"].Env["JAVA_HOME"]})
}

func TestAnotherCertificateIsNotAdmitted(t *testing.T) {
	h := start(t, amtest.Options{}, "")
	call[skeinpb.Empty](h, "ping", &skeinpb.Empty{})
	other, err := rpc.NewIdentity()
	require.NoError(t, err)
	config, err := other.TLS()
	require.NoError(t, err)
	config.VerifyConnection = nil // So it is the driver that refuses.
	connection, err := tls.Dial("tcp", h.address, config)
	require.NoError(t, err)
	defer connection.Close()
	_, err = connection.Read(make([]byte, 1))
	assert.ErrorContains(t, err, "bad certificate")
}
