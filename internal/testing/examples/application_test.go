//go:build examples && linux

package examples

import (
	"bufio"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
)

// An application is a submitted example, as its user's commands show it.
type application struct {
	t    *testing.T
	user user
	id   string
}

// submit starts a spec with the given variables, and kills it when the test ends.
func (u user) submit(t *testing.T, spec string, variables ...string) application {
	args := []string{"submit", spec}
	for _, variable := range variables {
		args = append(args, "--var", variable)
	}
	id := strings.TrimSpace(u.run(t, args...))
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := u.command(t, "logs", id, "--prefix", "--tail=40").CombinedOutput()
			t.Logf("the logs of %s:\n%s", id, logs)
		}
		_ = u.command(t, "kill", id).Run() // It has usually ended by now.
	})
	return application{t, u, id}
}

// run returns the standard output of "bobbin VERB APP ARGS...".
func (a application) run(verb string, args ...string) string {
	a.t.Helper()
	return a.user.run(a.t, append([]string{verb, a.id}, args...)...)
}

// follow runs "bobbin VERB APP --follow ARGS..." until it prints a line that is wanted.
func (a application) follow(wanted func(line string) bool, verb string, args ...string) {
	a.t.Helper()
	cmd := a.user.command(a.t, append([]string{verb, a.id, "--follow"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	require.NoError(a.t, err)
	require.NoError(a.t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if wanted(lines.Text()) {
			return
		}
	}
	require.FailNow(a.t, "the awaited line never came", "%s", cmd)
}

// awaitOutput waits until a service has printed some text.
func (a application) awaitOutput(service, text string) {
	a.t.Helper()
	a.follow(func(line string) bool { return strings.Contains(line, text) }, "logs", service, "--file=stdout")
}

// awaitEndpoints waits until a service has so many ready instances, in none of the containers that are to go.
func (a application) awaitEndpoints(service string, instances int, gone ...string) {
	a.t.Helper()
	a.follow(func(line string) bool {
		listed := map[string]bool{}
		for _, endpoint := range decode[api.EndpointList](a.t, line).Endpoints {
			listed[endpoint.Container] = true
		}
		return len(listed) == instances && !slices.ContainsFunc(gone, func(id string) bool { return listed[id] })
	}, "endpoints", service, "--json")
}

// awaitEvent returns the first event that is wanted.
func (a application) awaitEvent(wanted func(api.Event) bool) (event api.Event) {
	a.t.Helper()
	a.follow(func(line string) bool {
		event = decode[api.Event](a.t, line)
		return wanted(event)
	}, "events", "--json")
	return event
}

func (a application) status() api.Status {
	return decode[struct{ Master api.Status }](a.t, a.run("status", "--json")).Master
}

func (a application) service(name string) api.ServiceStatus {
	services := a.status().Services
	return services[slices.IndexFunc(services, func(s api.ServiceStatus) bool { return s.Name == name })]
}

// container returns the id of an instance's container.
func (a application) container(instance string) string {
	return decode[api.Container](a.t, a.run("container", instance, "--json")).ID
}

// result waits for the application to succeed, and returns the standard output of a service.
func (a application) result(service string) string {
	a.t.Helper()
	a.run("wait")
	return a.run("logs", service, "--file=stdout")
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}
