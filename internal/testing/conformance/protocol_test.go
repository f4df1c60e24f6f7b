package conformance

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// bareMaster speaks the protocol with no ledger in between.
type bareMaster struct {
	*rmclient.Session
	attempt    records.AttemptID
	token      records.Token
	responseID int32
}

func (s *testEnv) bareMaster() *bareMaster {
	id, _, err := s.rm.NewApplication(s.ctx)
	require.NoError(s, err)
	require.NoError(s, s.rm.Submit(s.ctx, records.Submission{ID: id, Name: s.Name(), Unmanaged: true}))
	s.killAtEnd(id)
	attempt, token, err := s.rm.MasterToken(s.ctx, id)
	require.NoError(s, err)
	b := &bareMaster{Session: s.rm.Session(attempt, token), attempt: attempt, token: token}
	s.Cleanup(func() { b.Close() })
	_, err = b.Allocate(s.ctx, records.AllocateRequest{})
	require.ErrorIs(s, err, records.ErrNotRegistered)
	must(b.Register(s.ctx, records.RegisterRequest{}))(s)
	return b
}

func (s *testEnv) killAtEnd(id records.ApplicationID) {
	s.Cleanup(func() { assert.NoError(s, s.rm.Kill(context.WithoutCancel(s.ctx), id, "the test is over")) })
}

func (b *bareMaster) heartbeat(s *testEnv, request records.AllocateRequest) (records.AllocateResponse, error) {
	request.ResponseID = b.responseID
	response, err := b.Allocate(s.ctx, request)
	if err == nil {
		b.responseID = response.ResponseID
	}
	return response, err
}

func ask(id, memory int64) []records.Ask {
	return []records.Ask{{Priority: 1, RequestID: id, Location: records.AnyLocation, Count: 1, Resource: records.Resource{MemoryMiB: memory, VCores: 1}}}
}

// grantOne returns the response that carries the grant of one new ask.
func (b *bareMaster) grantOne(s *testEnv, id int64) records.AllocateResponse {
	response := must(b.heartbeat(s, records.AllocateRequest{Asks: ask(id, minimumMiB)}))(s)
	s.eventually(func(t *assert.CollectT) {
		if len(response.Granted) == 0 {
			var err error
			response, err = b.heartbeat(s, records.AllocateRequest{})
			require.NoError(t, err)
		}
		assert.Len(t, response.Granted, 1)
	})
	assert.Equal(s, id, response.Granted[0].RequestID)
	return response
}

func heartbeatReplay(s *testEnv) {
	b := s.bareMaster()
	_, err := b.Register(s.ctx, records.RegisterRequest{})
	assert.ErrorIs(s, err, records.ErrAlreadyRegistered)
	granted := b.grantOne(s, 7)
	require.Len(s, granted.NodeTokens, 1)

	replayed := must(b.Allocate(s.ctx, records.AllocateRequest{ResponseID: b.responseID - 1, Asks: ask(8, minimumMiB)}))(s)
	assert.Equal(s, granted, replayed)
	_, err = b.Allocate(s.ctx, records.AllocateRequest{ResponseID: b.responseID + 5})
	assert.ErrorIs(s, err, records.ErrOutOfSync)
	b.grantOne(s, 9) // had the replay's body been applied, 8 would come first
}

func rejectedHeartbeat(s *testEnv) {
	b := s.bareMaster()
	held := b.grantOne(s, 1).Granted[0]
	_, err := b.heartbeat(s, records.AllocateRequest{Asks: ask(2, 1<<30), Release: []records.ContainerID{held.ID}})
	require.ErrorIs(s, err, records.ErrInvalidResource)
	assert.Empty(s, must(b.heartbeat(s, records.AllocateRequest{}))(s).Completed, "the release was rejected with the rest")
	assert.Len(s, must(s.rm.Containers(s.ctx, b.attempt.Application))(s), 1)
}

func nodeCalls(s *testEnv) {
	granted := s.bareMaster().grantOne(s, 1)
	container := granted.Granted[0]
	nodes := nmclient.New(s.rm, nmclient.Options{})
	defer nodes.Close()
	nodes.SetToken(granted.NodeTokens[0])
	answer := make(chan error, 1)
	done := func(err error) { answer <- err }

	_, err := nodes.Status(s.ctx, container)
	assert.ErrorIs(s, err, records.ErrNotFound, "a node knows nothing of a grant until its start")
	nodes.Start(container, s.shell(`touch "$OUT/first"; sleep 300`), done)
	require.NoError(s, <-answer)
	assert.NotEqual(s, records.ContainerComplete, must(nodes.Status(s.ctx, container))(s).State)
	nodes.Start(container, s.shell(`touch "$OUT/second"`), done)
	assert.NoError(s, <-answer, "a repeat must be harmless, since replies get lost")
	s.awaitFile("first")
	nodes.Stop(container, done)
	assert.NoError(s, <-answer)
	s.eventually(func(t *assert.CollectT) {
		// A node may forget an ended container as soon as the resource manager has heard.
		if status, err := nodes.Status(s.ctx, container); !errors.Is(err, records.ErrNotFound) {
			assert.Equal(t, records.ExitStopped, status.ExitStatus)
		}
	})
	assert.NoFileExists(s, filepath.Join(s.dir, "second"))
}

func reports(s *testEnv) {
	m := s.masterOf(am.Application{Tags: []string{"Mixed-Case"}}, am.Callbacks{})
	id := m.Attempt().Application
	m.SetProgress(0.5)
	s.eventually(func(t *assert.CollectT) {
		report, err := s.rm.Application(s.ctx, id)
		require.NoError(t, err)
		assert.Equal(t, records.ApplicationRunning, report.State)
		assert.Equal(t, 0.5, report.Progress)
	})
	var found []records.ApplicationID
	filter := records.ApplicationFilter{Tags: []string{"mixed-case"}, States: []records.ApplicationState{records.ApplicationRunning}}
	for _, report := range must(s.rm.Applications(s.ctx, filter))(s) {
		found = append(found, report.ID)
	}
	assert.Contains(s, found, id)

	require.NoError(s, m.Finish(s.ctx, records.Failed, "the reason"))
	report := must(s.rm.Wait(s.ctx, id))(s)
	assert.Equal(s, records.ApplicationFinished, report.State)
	assert.Equal(s, records.Failed, report.FinalStatus)
	assert.Equal(s, "the reason", report.Diagnostics)
	assert.Equal(s, s.Name(), report.Name)
	assert.Equal(s, "default", strings.TrimPrefix(report.Queue, "root."))
	assert.Equal(s, []string{"mixed-case"}, report.Tags)
	assert.True(s, report.Unmanaged)

	_, err := s.rm.Application(s.ctx, records.ApplicationID{ClusterTime: 1, Sequence: 1})
	assert.ErrorIs(s, err, records.ErrNotFound)
}

func kill(s *testEnv) {
	m := s.master()
	running := s.gated(s.grant(m, small), "")
	pending := m.Request(on("no-such-host"))
	for range 2 {
		require.NoError(s, s.rm.Kill(s.ctx, m.Attempt().Application, "the reason"))
	}
	_, err := pending.Wait(s.ctx)
	assert.ErrorIs(s, err, am.ErrShutdown)
	require.NoError(s, s.ctx.Err())
	<-running.Exit().Done()
	report := must(s.rm.Application(s.ctx, m.Attempt().Application))(s)
	assert.Equal(s, records.ApplicationKilled, report.State)
	assert.Equal(s, records.Killed, report.FinalStatus)
	assert.Contains(s, report.Diagnostics, "the reason")
}
