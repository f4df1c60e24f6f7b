package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

const inheritingRole = "inheriting master"

// inherit leaves containers in several states in the first attempt. The second reports them, and
// waits to be asked to shut down.
func inherit(ctx context.Context) error {
	asked := make(chan records.FinishRequest, 1)
	m, err := am.Connect(ctx, am.Options{Callbacks: am.Callbacks{ShutdownRequested: func(result records.FinishRequest) { asked <- result }}})
	if err != nil {
		return err
	}
	if m.Attempt().Number == 1 {
		if err := leaveContainers(ctx, m); err != nil {
			return err
		}
		os.Exit(1)
	}
	if err := reportInherited(ctx, m); err != nil {
		return err
	}
	result, web := <-asked, m.Adopted()[0]
	web.Stop()
	exit, err := web.Exit().Wait(ctx)
	if err = errors.Join(err, exit.Err()); err != nil {
		return err
	}
	return m.Finish(ctx, result.Status, result.Diagnostics+" "+exit.Name)
}

func leaveContainers(ctx context.Context, m *am.Master) error {
	held := map[string]*am.Container{}
	for _, tag := range []string{"web", "fails", "idle", "quick"} {
		container, err := m.Request(records.Request{Resource: small.Resource, Tag: tag}).Wait(ctx)
		if held[tag] = container; err != nil {
			return err
		}
	}
	launch := func(tag, script string) error {
		_, err := held[tag].Launch(records.Launch{Name: tag + "_0", Command: []string{"sh", "-c", script}}).Wait(ctx)
		return err
	}
	return errors.Join(
		launch("web", "sleep 600"),
		launch("fails", fmt.Sprintf("while kill -0 %d; do sleep 0.1; done; exit 3", os.Getpid())),
		awaitNodeReport(ctx, m, held["web"].Node), awaitNodeReport(ctx, m, held["fails"].Node),
		m.Store().Put(ctx, "note", []byte("from the first")),
		launch("quick", "true"),
	)
}

func reportInherited(ctx context.Context, m *am.Master) error {
	note, _ := m.Store().Get("note")
	lines := []string{string(note)}
	for _, container := range m.Adopted() {
		if container.Tag == "" {
			continue // It came from awaitNodeReport, and its exit was not yet put away.
		}
		line := fmt.Sprintf("%s %q launched: %t", container.Tag, container.Name(), container.Launched())
		if container.Tag != "web" {
			exit, err := container.Exit().Wait(ctx)
			if err != nil {
				return err
			}
			// YARN may abort a container that is so new before its command has run.
			if container.Tag != "quick" || exit.Status != 0 && exit.Fault != callbacks.ClusterFault {
				line += fmt.Sprint(", exit ", int(exit.Status))
			}
		}
		lines = append(lines, line)
	}
	return writeReport("inherited", strings.Join(lines, "\n"))
}

func inheritance(s *testEnv) {
	app := s.managed()
	app.MaxAttempts, app.KeepContainers, app.Env[roleVariable] = 2, true, inheritingRole
	id := s.submit(app)
	assert.Equal(s, `from the first
web "web_0" launched: true
fails "fails_0" launched: true, exit 3
idle "" launched: false, exit -100
quick "quick_0" launched: true`, s.awaitReport(id, "inherited"))

	assert.NoError(s, am.RequestShutdown(s.ctx, s.rm, id, records.FinishRequest{Status: records.Succeeded, Diagnostics: "drained"}))
	report := must(s.rm.Wait(s.ctx, id))(s)
	assert.Equal(s, records.Succeeded, report.FinalStatus, s.whyEnded(report))
	assert.Contains(s, report.Diagnostics, "drained web_0")
}
