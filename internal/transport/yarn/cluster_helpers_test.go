//go:build yarn || yarnsecure

package yarn

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/site"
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
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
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

func awaitEnd(t *testing.T, client transport.RM, id records.ApplicationID) records.ApplicationReport {
	ctx, report := bounded(t), records.ApplicationReport{ID: id}
	for !report.State.Ended() {
		var err error
		report, err = client.AwaitChange(ctx, report)
		require.NoError(t, err)
	}
	return report
}

// session is the least that a master must do.
type session struct {
	t       *testing.T
	ctx     context.Context
	rm      transport.RM
	nm      transport.NM
	master  transport.Master
	attempt records.AttemptID
	token   records.Token
	// tokenFile is a copy of a managed master's.
	tokenFile string

	responseID int32
	requestID  int64
	granted    []records.Container
	completed  map[records.ContainerID]records.ContainerStatus
}

// newSession gets its token from the resource manager if the submission is unmanaged. Otherwise a
// stand-in master is launched, and the session takes over its token.
func newSession(t *testing.T, config site.Config, submission records.Submission) *session {
	s := &session{t: t, ctx: bounded(t), rm: openRM(t, config), nm: NewNM(config), completed: map[records.ContainerID]records.ContainerStatus{}}
	t.Cleanup(func() { s.nm.Close() })
	var err error
	if submission.Unmanaged {
		s.attempt, s.token, err = s.rm.MasterToken(s.ctx, submit(t, s.rm, submission))
		require.NoError(t, err)
	} else {
		s.launchStandIn(submission)
	}
	s.master = s.rm.Master(s.attempt, s.token)
	t.Cleanup(func() { s.master.Close() })
	_, err = s.master.Register(s.ctx, records.RegisterRequest{Host: "localhost", Port: 4321})
	require.NoError(t, err)
	return s
}

func (s *session) launchStandIn(submission records.Submission) {
	s.tokenFile = filepath.Join(s.t.TempDir(), "tokens")
	submission.Resource = small
	submission.Launch.Command = []string{"sh", "-c", `cp "$HADOOP_TOKEN_FILE_LOCATION" "$0.new" && mv "$0.new" "$0" && exec sleep 300`, s.tokenFile}
	s.attempt = records.AttemptID{Application: submit(s.t, s.rm, submission), Number: 1}
	var credentials tokens.Credentials
	require.NoError(s.t, poll(s.ctx, func() (found bool, err error) {
		if credentials, err = tokens.ReadFile(s.tokenFile); errors.Is(err, os.ErrNotExist) {
			return false, nil
		}
		return true, err
	}))
	token, _ := credentials.Find(tokens.KindMaster)
	s.token = records.Token{Identifier: token.Identifier, Password: token.Password, Kind: token.Kind}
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
	require.NoError(s.t, poll(s.ctx, func() (bool, error) {
		if !done() {
			s.heartbeat()
		}
		return done(), nil
	}))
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

// run returns a container that has run and succeeded.
func (s *session) run(launch records.Launch) records.Container {
	container := s.grant(1)[0]
	require.NoError(s.t, s.start(container, launch))
	status := s.awaitExit(container)
	require.Zero(s.t, status.ExitStatus, status.Diagnostics)
	return container
}
