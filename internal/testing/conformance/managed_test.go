package conformance

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// roleVariable makes the test binary, shipped to the cluster, a master or a worker.
const roleVariable = "CONFORMANCE_ROLE"

// doomedVariable tells a master that the test will kill it.
const doomedVariable = "CONFORMANCE_DOOMED"

// hostVariable, if set, tells a master where to run its worker.
const hostVariable = "CONFORMANCE_HOST"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	if os.Getenv(hostVariable) == yarntest.NamedHost {
		yarntest.ResolveAllToLoopback()
	}
	if err := runRole(context.Background(), role); err != nil {
		// The test shows this file if the application fails.
		fmt.Fprintln(os.Stderr, err, writeReport("error", err.Error()))
		os.Exit(1)
	}
}

func writeReport(name, content string) error {
	return os.WriteFile(filepath.Join(os.Getenv("OUT"), name), []byte(content), 0o600)
}

func runRole(ctx context.Context, role string) error {
	if role == "worker" {
		return work(ctx)
	}
	if role == inheritingRole {
		return inherit(ctx)
	}
	m, err := am.Connect(ctx, am.Options{})
	if err != nil {
		return err
	}
	defer m.Close()
	switch role {
	case blacklistingRole:
		return blacklistAndDie(ctx, m)
	case askingRole:
		return askWhetherSucceeded(ctx, m)
	}
	var worker *am.Container
	if adopted := m.Adopted(); len(adopted) > 0 { // The worker is the oldest.
		worker = adopted[0]
	} else if worker, err = startWorker(ctx, m); err != nil {
		return err
	}
	if err := writeReport(fmt.Sprint("attempt-", m.Attempt().Number), fmt.Sprint(os.Getpid())); err != nil {
		return err
	}
	exit, err := worker.Exit().Wait(ctx)
	if err = errors.Join(err, exit.Err()); err != nil {
		return err
	}
	return m.Finish(ctx, records.Succeeded, worker.ID.String())
}

// startWorker runs the master's own program again, with a file that the master has not been given.
func startWorker(ctx context.Context, m *am.Master) (*am.Container, error) {
	local, _ := filepath.Glob("for-*")
	seen := append(append(local, os.Args[1:]...), os.Getenv("TEXT"))
	program, programErr := m.Program()
	file, fileErr := m.File("for-worker")
	hosts := strings.Fields(os.Getenv(hostVariable))
	container, err := m.Request(records.Request{Resource: records.Resource{MemoryMiB: 1024}, Hosts: hosts, Strict: len(hosts) > 0}).Wait(ctx)
	if err = errors.Join(err, programErr, fileErr, writeReport("seen", strings.Join(seen, "\x00"))); err != nil {
		return nil, err
	}
	_, err = container.Launch(records.Launch{
		Command: []string{program.Name}, Files: []records.LaunchFile{program, file},
		Env: map[string]string{roleVariable: "worker", "OUT": os.Getenv("OUT")},
	}).Wait(ctx)
	if err != nil || os.Getenv(doomedVariable) == "" {
		return container, err
	}
	return container, awaitNodeReport(ctx, m, container.Node)
}

// awaitNodeReport runs a container to its end on a node. YARN keeps for the next attempt only
// containers that their node has reported running, and an exit proves a report.
func awaitNodeReport(ctx context.Context, m *am.Master, node records.NodeID) error {
	container, err := m.Request(on(node.Host())).Wait(ctx)
	if err != nil {
		return err
	}
	container.Launch(records.Launch{Command: []string{"true"}})
	_, err = container.Exit().Wait(ctx)
	return err
}

func work(ctx context.Context) error {
	if _, err := am.Connect(ctx, am.Options{}); !errors.Is(err, am.ErrNotSubmitted) {
		return fmt.Errorf("a worker connected as the master: %w", err)
	}
	content, _ := os.ReadFile("for-worker")
	if err := writeReport("worker", os.Getenv("CONTAINER_ID")+" "+string(content)); err != nil {
		return err
	}
	return awaitGate()
}

func awaitGate() error {
	for ; ; time.Sleep(poll) {
		if _, err := os.Stat(os.Getenv("OUT")); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(os.Getenv("OUT"), "gate")); err == nil {
			return nil
		}
	}
}

func (s *testEnv) managed() am.Application {
	return am.Application{
		Name: s.Name(), Resource: records.Resource{MemoryMiB: 512}, MaxAttempts: 1, Args: awkward,
		Env: map[string]string{roleVariable: "master", "OUT": s.dir, "TEXT": strings.Join(awkward, "")},
		Files: []am.File{
			{Name: "for-master", Content: []byte("m")},
			{Name: "for-worker", Content: []byte("w"), WorkersOnly: true},
		},
	}
}

func (s *testEnv) submit(app am.Application) records.ApplicationID {
	id := must(am.Submit(s.ctx, s.rm, app))(s)
	s.killAtEnd(id)
	return id
}

// awaitReport waits for a file from a managed application, and says why if that ends first.
func (s *testEnv) awaitReport(id records.ApplicationID, name string) string {
	s.Helper()
	for {
		if content, _ := os.ReadFile(filepath.Join(s.dir, name)); len(content) > 0 {
			return string(content)
		}
		report := must(s.rm.Application(s.ctx, id))(s)
		require.False(s, report.State.Ended(), s.whyEnded(report))
		time.Sleep(4 * poll)
	}
}

func (s *testEnv) whyEnded(report records.ApplicationReport) string {
	failure, _ := os.ReadFile(filepath.Join(s.dir, "error"))
	return report.Diagnostics + "\n" + string(failure)
}

// succeeds lets the worker end, and checks that the master saw that same worker end.
func (s *testEnv) succeeds(id records.ApplicationID) records.ApplicationReport {
	s.Helper()
	worker := s.awaitReport(id, "worker")
	s.openGate()
	report := must(s.rm.Wait(s.ctx, id))(s)
	require.Equal(s, records.Succeeded, report.FinalStatus, s.whyEnded(report))
	// A restarted resource manager puts a note of its own first.
	assert.True(s, strings.HasSuffix(report.Diagnostics+" w", worker), "%q does not end in %q", report.Diagnostics, worker)
	return report
}

func (s *testEnv) staged(id records.ApplicationID) error {
	area, err := staging.Open(s.ctx, site.Config(s.rm.Options()), s.rm)
	if err != nil {
		return err
	}
	defer area.Close()
	_, err = area.Folder(id).List(s.ctx)
	return err
}

func managedMaster(s *testEnv) {
	id := s.submit(s.managed())
	require.NoError(s, s.staged(id))
	s.succeeds(id)
	want := append(append([]string{"for-master"}, awkward...), strings.Join(awkward, ""))
	assert.Equal(s, want, strings.Split(s.read("seen"), "\x00"))
	s.eventually(func(t *assert.CollectT) { assert.ErrorIs(t, s.staged(id), fs.ErrNotExist) })
}

func masterThatDies(s *testEnv) {
	app := s.managed()
	app.MaxAttempts, app.KeepContainers, app.Env[doomedVariable] = 2, true, "yes"
	id := s.submit(app)
	var pid int
	must(fmt.Sscan(s.awaitReport(id, "attempt-1"), &pid))(s)
	first := s.awaitReport(id, "worker")
	require.NoError(s, must(os.FindProcess(pid))(s).Kill())
	s.awaitReport(id, "attempt-2")

	assert.EqualValues(s, 2, s.succeeds(id).Attempt.Number)
	assert.Equal(s, first, s.read("worker"), "the second attempt adopted the first one's worker")
	assert.Len(s, must(s.rm.Attempts(s.ctx, id))(s), 2)
}

func refusedSubmit(s *testEnv) {
	app := s.managed()
	app.Resource.MemoryMiB = 1 << 30
	_, err := am.Submit(s.ctx, s.rm, app)
	assert.ErrorIs(s, err, records.ErrInvalidResource)

	// Only the resource manager checks tags, so this one is refused after staging.
	app, options := s.managed(), s.rm.Options()
	app.Program, app.Tags = s.write("master", "#!/bin/sh\n"), []string{strings.Repeat("long", 100)}
	options.Staging = fileURL(filepath.Join(s.dir, "staging"))
	_, err = am.Submit(s.ctx, newTestEnv(s.T, options).rm, app)
	assert.ErrorContains(s, err, "100")
	assert.Empty(s, must(os.ReadDir(filepath.Join(s.dir, "staging", "applications")))(s))
}
