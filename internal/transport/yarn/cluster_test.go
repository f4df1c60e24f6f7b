//go:build yarn

package yarn

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

func sharedSession(t *testing.T, submission records.Submission) *session {
	submission.Unmanaged = true
	return newSession(t, configFor(t, yarntest.Shared(t)), submission)
}

func (s *session) log(container records.Container, name string) string {
	reader, err := s.nm.ReadLog(s.ctx, container, name, 0)
	require.NoError(s.t, err)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	require.NoError(s.t, err)
	return string(content)
}

func TestYARNReportsAnApplicationFromStartToEnd(t *testing.T) {
	tag := rand.Text()
	s := sharedSession(t, records.Submission{Name: "ünï code", Type: "Bobbin", Queue: "batch", Tags: []string{tag}})
	container := s.grant(1)[0]

	listed, err := s.rm.Applications(s.ctx, records.ApplicationFilter{Tags: []string{tag}, Queue: "batch", States: []records.ApplicationState{records.ApplicationRunning}})
	require.NoError(t, err)
	require.Len(t, listed, 1)
	report := listed[0]
	assert.NotEmpty(t, report.User)
	assert.NotZero(t, report.Started)
	assert.Equal(t, records.ApplicationReport{
		ID: s.attempt.Application, Name: "ünï code", Type: "Bobbin", Queue: "batch", Tags: []string{strings.ToLower(tag)},
		Unmanaged: true, State: records.ApplicationRunning, FinalStatus: records.Undefined, Attempt: s.attempt,
		Host: "localhost", Port: 4321, Used: small, Containers: 1, LogAggregation: "DISABLED",
		User: report.User, Started: report.Started, TrackingURL: report.TrackingURL,
		QueueAsReported: "root.batch", MemorySeconds: report.MemorySeconds, VCoreSeconds: report.VCoreSeconds,
	}, report)

	held, err := s.rm.Containers(s.ctx, report.ID)
	require.NoError(t, err)
	require.Len(t, held, 1)
	assert.Equal(t, records.Container{ID: container.ID, Node: container.Node, NodeAddress: container.NodeAddress, Resource: small, Priority: 1}, held[0].Container)

	pools, err := s.rm.Pools(s.ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"batch", "default"}, each(pools, func(pool records.Pool) string { return pool.Name }))
	assert.EqualValues(t, 1638, pools[0].Share.MemoryMiB)
	assert.EqualValues(t, 16384, pools[0].Max.MemoryMiB)
	assert.GreaterOrEqual(t, pools[0].Used.MemoryMiB, small.MemoryMiB)

	recorded, err := s.master.Finish(s.ctx, records.FinishRequest{Status: records.Failed, Diagnostics: "on purpose"})
	require.NoError(t, err)
	assert.True(t, recorded)
	report = awaitEnd(t, s.rm, report.ID)
	assert.Equal(t, records.Failed, report.FinalStatus)
	assert.Equal(t, "on purpose", report.Diagnostics)
	assert.Zero(t, report.Used)
}

func TestYARNErrorsOfAMasterHaveTheirKinds(t *testing.T) {
	s := sharedSession(t, records.Submission{})
	_, err := s.master.Register(s.ctx, records.RegisterRequest{})
	assert.ErrorIs(t, err, records.ErrAlreadyRegistered)
	_, err = s.master.Allocate(s.ctx, records.AllocateRequest{ResponseID: 99})
	assert.ErrorIs(t, err, records.ErrOutOfSync)
	_, err = s.master.Allocate(s.ctx, records.AllocateRequest{Asks: []records.Ask{{Location: "*", Count: 1, Resource: small.Times(1000)}}})
	assert.ErrorIs(t, err, records.ErrInvalidResource)
	assert.NotContains(t, err.Error(), "\tat ", "a stack trace")
	_, err = s.master.Allocate(s.ctx, records.AllocateRequest{BlacklistAdd: []string{"*"}})
	assert.ErrorIs(t, err, records.ErrInvalid)
	_, err = s.rm.Application(s.ctx, records.ApplicationID{ClusterTime: 1, Sequence: 1})
	assert.ErrorIs(t, err, records.ErrNotFound)

	mistyped := s.token
	mistyped.Password = []byte("wrong")
	stranger := s.rm.Master(s.attempt, mistyped)
	defer stranger.Close()
	_, err = stranger.Register(s.ctx, records.RegisterRequest{})
	assert.ErrorIs(t, err, records.ErrDenied)

	require.NoError(t, s.rm.Kill(s.ctx, s.attempt.Application, "enough"))
	_, err = s.master.Allocate(s.ctx, records.AllocateRequest{})
	assert.ErrorIs(t, err, records.ErrAttemptEnded, "on the kept connection")
	late := s.rm.Master(s.attempt, s.token)
	defer late.Close()
	_, err = late.Register(s.ctx, records.RegisterRequest{})
	assert.ErrorIs(t, err, records.ErrAttemptEnded, "on a new connection")
}

func TestYARNNodeReportsEachContainerOfABatch(t *testing.T) {
	s := sharedSession(t, records.Submission{})
	granted := s.grant(3)
	granted[1].Token.Password = []byte("wrong")
	sleep := records.Launch{Command: []string{"sleep", "300"}}
	errs, err := s.nm.Start(s.ctx, each(granted, func(c records.Container) transport.Start { return transport.Start{Container: c, Launch: sleep} }))
	require.NoError(t, err)
	assert.NoError(t, errs[0])
	assert.ErrorIs(t, errs[1], records.ErrInvalidContainer)
	assert.NoError(t, errs[2])
	assert.ErrorIs(t, s.start(granted[0], sleep), records.ErrAlreadyStarted)

	statuses, errs, err := s.nm.Status(s.ctx, granted[:2])
	require.NoError(t, err)
	assert.NoError(t, errs[0])
	assert.Equal(t, records.ContainerRunning, statuses[0].State)
	assert.ErrorIs(t, errs[1], records.ErrNotFound)

	errs, err = s.nm.Stop(s.ctx, granted[:2])
	require.NoError(t, err)
	assert.NoError(t, errs[0])
	assert.ErrorIs(t, errs[1], records.ErrNotFound)
	assert.Equal(t, records.ExitStopped, s.awaitExit(granted[0]).ExitStatus)
}

func TestYARNDeliversTextUnchanged(t *testing.T) {
	s := sharedSession(t, records.Submission{})
	launch, want := awkwardLaunch()
	sources := t.TempDir()
	for i, name := range awkwardNames {
		// Each source serves two names.
		source := filepath.Join(sources, fmt.Sprintf("it's file (%d) é", i/2))
		if i%2 == 0 {
			require.NoError(t, os.WriteFile(source, []byte("content"), 0o644))
		}
		info, err := os.Stat(source)
		require.NoError(t, err)
		launch.Files = append(launch.Files, records.LaunchFile{Name: name, URL: "file://" + source, Modified: info.ModTime()})
	}
	assert.Equal(t, want, s.log(s.run(launch), "stdout"))

	launch.Command = append([]string{"cat", "--"}, awkwardNames...)
	assert.Equal(t, strings.Repeat("content", len(awkwardNames)), s.log(s.run(launch), "stdout"))
}

func TestYARNDiagnosticsHoldNoStderr(t *testing.T) {
	s := sharedSession(t, records.Submission{})
	container := s.grant(1)[0]
	require.NoError(t, s.start(container, records.Launch{Command: []string{"sh", "-c", "echo private >&2; exit 3"}}))
	status := s.awaitExit(container)
	assert.EqualValues(t, 3, status.ExitStatus)
	assert.Equal(t, "Container exited with a non-zero exit code 3.", status.Diagnostics)
	assert.Equal(t, "private\n", s.log(container, "stderr"))
}

func TestYARNExplainsAWait(t *testing.T) {
	s := sharedSession(t, records.Submission{})
	s.heartbeat(s.strictAsks("absent", 2)...)
	want := []records.WaitingRequests{{RequestID: 1, Priority: 1, Resource: small, Count: 2, Reasons: []string{"No node can take 128 MiB, 1 vcore: 2 outside absent."}}}

	explanation, err := s.master.Explain(s.ctx)
	require.NoError(t, err)
	assert.Equal(t, records.Explanation{Requests: want}, explanation, "to the master")
	explanation, err = s.rm.Explain(s.ctx, s.attempt.Application)
	require.NoError(t, err)
	assert.Equal(t, records.Explanation{Requests: want}, explanation, "to a client")
}

func TestYARNRemembersTheNodeOfAnEndedMaster(t *testing.T) {
	client := openRM(t, configFor(t, yarntest.Shared(t)))
	id := submit(t, client, records.Submission{Resource: small, MaxAttempts: 2, Launch: records.Launch{Command: []string{"false"}}})
	assert.Equal(t, records.ApplicationFailed, awaitEnd(t, client, id).State)

	attempts, err := client.Attempts(bounded(t), id)
	require.NoError(t, err)
	require.Len(t, attempts, 2)
	for i, attempt := range attempts {
		assert.EqualValues(t, i+1, attempt.ID.Number)
		assert.Contains(t, []string{yarntest.Host1, yarntest.Host2}, attempt.Master.Node.Host())
		assert.Regexp(t, `^[\w.]+:\d+$`, attempt.Master.NodeAddress)
	}
}
