package rmclient

import (
	"context"

	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

// Session is one attempt's connection to the resource manager. It speaks YARN's master protocol and
// keeps no record of requests or containers, which package am adds. When the resource manager
// replaces the master's token, it switches to the new one by itself.
type Session struct {
	master transport.Master
}

// MasterToken waits until a submitted unmanaged application can register, and
// returns what Session needs.
func (c *Client) MasterToken(ctx context.Context, id records.ApplicationID) (records.AttemptID, records.Token, error) {
	return c.rm.MasterToken(ctx, id)
}

// Session returns a session for an attempt. Close it before the client.
func (c *Client) Session(attempt records.AttemptID, token records.Token) *Session {
	return &Session{master: c.rm.Master(attempt, token)}
}

// Register announces the master. Call it first, and again whenever a call fails with
// records.ErrNotRegistered.
func (s *Session) Register(ctx context.Context, request records.RegisterRequest) (records.Registration, error) {
	return s.master.Register(ctx, request)
}

// Allocate is the heartbeat: it sends the master's changes, and returns the grants and exits since
// the last one. After records.ErrUnavailable, send the identical request again, because if the
// first arrived, the body of the second is ignored.
func (s *Session) Allocate(ctx context.Context, request records.AllocateRequest) (records.AllocateResponse, error) {
	return s.master.Allocate(ctx, request)
}

// AwaitNews blocks until an Allocate would bring something, and reports true. If nothing comes for
// a while, it reports false. On YARN it fails with errors.ErrUnsupported.
func (s *Session) AwaitNews(ctx context.Context) (bool, error) { return s.master.AwaitNews(ctx) }

// Finish sends the application's result, and reports whether the resource manager has stored it.
// Repeat the call until it has.
func (s *Session) Finish(ctx context.Context, request records.FinishRequest) (bool, error) {
	return s.master.Finish(ctx, request)
}

// Nodes is Client.Nodes with the master's credentials.
func (s *Session) Nodes(ctx context.Context) ([]records.Node, error) { return s.master.Nodes(ctx) }

// DefaultLabel returns the records.Pool.DefaultLabel of the application's pool.
func (s *Session) DefaultLabel(ctx context.Context) (string, error) {
	return s.master.DefaultLabel(ctx)
}

// Explain is Client.Explain with the master's credentials.
func (s *Session) Explain(ctx context.Context) (records.Explanation, error) {
	return s.master.Explain(ctx)
}

// SetPriority is Client.SetPriority with the master's credentials.
func (s *Session) SetPriority(ctx context.Context, priority int32) (int32, error) {
	return s.master.SetPriority(ctx, priority)
}

// Close drops the session's connections, and tells the resource manager nothing.
func (s *Session) Close() error { return s.master.Close() }
