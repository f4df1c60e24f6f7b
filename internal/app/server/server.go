// Package server serves a spec-driven master's two ports: the control API, which needs a
// credential, and the read-only status page, which does not.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// drainTime is how long replies in flight get when the attempt ends.
const drainTime = time.Second

// Cluster is what the routes ask of the resource manager.
type Cluster interface {
	// Maximum is the largest container that the cluster grants.
	Maximum() records.Resource
	// Explain says why requests are waiting.
	Explain(ctx context.Context) records.Explanation
	// ContainerTokens is the token file of a container that is launched now.
	ContainerTokens() []byte
}

// Server answers for one attempt. Set its exported fields, and then call Serve.
type Server struct {
	State *state.State
	// Spec is the spec as it was submitted.
	Spec *spec.Spec
	// Inputs holds, by service, the inputs of tasks that come from a file or are enqueued.
	Inputs map[string]*inputs.File
	// ServiceLog is the path of the attempt's services.jsonl, if it keeps one.
	ServiceLog string
	Cluster    Cluster
	Logs       *logs.NodeReader
	Manifest   *staging.Manifest
	// TrackingTLS, if set, is what the page is served with. It must admit only YARN's web proxy.
	TrackingTLS *tls.Config
	// Container is the master's own, which callers may not stop.
	Container records.ContainerID
	Logger    hclog.Logger

	// ended ends with the attempt, and cuts long polls short.
	ended context.Context
	// logReaders counts the calls for logs that are being served.
	logReaders atomic.Int32
	// followerDue is by when the follower of events that was last answered should have called again.
	followerDue atomic.Pointer[time.Time]
}

// Serve answers until ctx ends or a listener fails. The control API takes TLS only. The page cannot
// share its certificate, which YARN's web proxy would not trust.
func (s *Server) Serve(ctx context.Context, control, tracking net.Listener) error {
	certificate, err := s.Manifest.KeyPair()
	if err != nil {
		return err
	}
	secured := tls.NewListener(control, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	if s.TrackingTLS != nil {
		tracking = tls.NewListener(tracking, s.TrackingTLS)
	}
	ownPage, allPages := s.trackingPage()
	controlServer, pageServer := web.NewServer(s.authorized(web.Trusted(s.Router())), s.Logger), web.NewServer(allPages, s.Logger)
	var serving *errgroup.Group
	serving, s.ended = errgroup.WithContext(ctx)
	serving.Go(func() error { return controlServer.Serve(secured) })
	serving.Go(func() error { return pageServer.Serve(tracking) })

	<-s.ended.Done()
	serving.Go(func() error {
		ownPage.AwaitViewers()
		shutDownServer(pageServer)
		_ = pageServer.Close() // This ends the calls that Shutdown has lost sight of.
		return nil
	})
	s.awaitFollowers()
	shutDownServer(controlServer)
	if err := serving.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// shutDownServer lets the replies that are in flight finish, for up to drainTime.
func shutDownServer(server *web.Server) {
	draining, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
}
