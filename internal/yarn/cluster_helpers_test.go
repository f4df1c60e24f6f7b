//go:build yarn || yarnsecure

package yarn

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/site"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/yarntest"
	"github.com/bobbin/bobbin/records"
)

var small = records.Resource{MemoryMiB: 128, VCores: 1}

func configFor(t *testing.T, cluster *yarntest.Cluster) site.Config {
	config, err := site.Resolve(site.Config{Cluster: site.YARN, HadoopConfDir: cluster.ConfDir})
	require.NoError(t, err)
	return config
}

// bounded is the context of a test's calls: long enough for a loaded machine, but not endless.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// submit fills in the id, and kills the application when the test ends.
func submit(t *testing.T, client transport.RM, submission records.Submission) records.ApplicationID {
	var err error
	submission.ID, _, err = client.NewApplication(bounded(t))
	require.NoError(t, err)
	require.NoError(t, client.Submit(bounded(t), submission))
	t.Cleanup(func() { require.NoError(t, client.Kill(context.Background(), submission.ID, "")) })
	return submission.ID
}

func awaitEnd(t *testing.T, client transport.RM, id records.ApplicationID) records.Application {
	ctx, report := bounded(t), records.Application{ID: id}
	for !report.State.Ended() {
		var err error
		report, err = client.AwaitChange(ctx, report)
		require.NoError(t, err)
	}
	return report
}

// session is the least that an unmanaged master must do.
type session struct {
	t       *testing.T
	ctx     context.Context
	rm      transport.RM
	nm      transport.NM
	master  transport.Master
	attempt records.AttemptID
	token   records.Token

	responseID int32
	requestID  int64
	granted    []records.Container
	completed  map[records.ContainerID]records.ContainerStatus
}

func newSession(t *testing.T, config site.Config, submission records.Submission) *session {
	s := &session{t: t, ctx: bounded(t), rm: openRM(t, config), nm: NewNM(config), completed: map[records.ContainerID]records.ContainerStatus{}}
	t.Cleanup(func() { s.nm.Close() })
	submission.Unmanaged = true
	var err error
	s.attempt, s.token, err = s.rm.MasterToken(s.ctx, submit(t, s.rm, submission))
	require.NoError(t, err)
	s.master = s.rm.Master(s.attempt, s.token)
	t.Cleanup(func() { s.master.Close() })
	_, err = s.master.Register(s.ctx, records.RegisterRequest{Host: "localhost", Port: 4321})
	require.NoError(t, err)
	return s
}

func (s *session) heartbeat(asks ...records.Ask) {
	response, err := s.master.Allocate(s.ctx, records.AllocateRequest{ResponseID: s.responseID, Asks: asks})
	require.NoError(s.t, err)
	s.responseID = response.ResponseID
	s.granted = append(s.granted, response.Granted...)
	for _, token := range response.NodeTokens {
		s.nm.SetToken(token)
	}
	for _, status := range response.Completed {
		s.completed[status.ID] = status
	}
}

func (s *session) until(done func() bool) {
	for poll := newPoller(); !done(); s.heartbeat() {
		require.NoError(s.t, poll.pause(s.ctx))
	}
}

// grant returns count containers on the first node.
func (s *session) grant(count int) []records.Container {
	s.granted = nil
	s.heartbeat(s.strictAsks(yarntest.Host1, count)...)
	s.until(func() bool { return len(s.granted) >= count })
	return s.granted
}

func (s *session) strictAsks(host string, count int) []records.Ask {
	s.requestID++
	return each([]string{records.AnyLocation, records.DefaultRack, host}, func(location string) records.Ask {
		return records.Ask{Priority: 1, RequestID: s.requestID, Location: location, Count: count, Resource: small, Strict: location != host}
	})
}

func (s *session) start(container records.Container, launch records.Launch) error {
	errs, err := s.nm.Start(s.ctx, []transport.Start{{Container: container, Launch: launch}})
	require.NoError(s.t, err)
	return errs[0]
}

func (s *session) awaitExit(container records.Container) records.ContainerStatus {
	s.until(func() bool { return s.completed[container.ID].State == records.ContainerComplete })
	return s.completed[container.ID]
}

// run returns the output of a container that must succeed.
func (s *session) run(launch records.Launch) string {
	container := s.grant(1)[0]
	require.NoError(s.t, s.start(container, launch))
	status := s.awaitExit(container)
	require.Zero(s.t, status.ExitStatus, "%s\n%s", status.Diagnostics, s.log(container, "stderr"))
	return s.log(container, "stdout")
}

func (s *session) log(container records.Container, name string) string {
	reader, err := s.nm.ReadLog(s.ctx, container, name, 0)
	require.NoError(s.t, err)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	require.NoError(s.t, err)
	return string(content)
}
