// Package transport defines the interfaces through which rmclient and nmclient reach a cluster.
// Package rest implements them for the embedded cluster, and package yarn for Hadoop. Where the two
// differ in what they can do, site.Capabilities says so.
//
// Implementations are safe for concurrent use, and their errors wrap those of package records.
// Calls on RM and Master are retried while the server cannot be reached, within the context and
// site.Config.RetryFor, and then fail with ErrUnavailable.
package transport

import (
	"context"

	"github.com/bobbin/bobbin/records"
)

// RM is a client's view of a resource manager.
type RM interface {
	Info(ctx context.Context) (records.ClusterInfo, error)
	// NewApplication reserves an id, and returns the largest container on offer.
	NewApplication(ctx context.Context) (records.ApplicationID, records.Resource, error)
	// Submit is safe to repeat.
	Submit(ctx context.Context, submission records.Submission) error
	Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error)
	// AwaitChange returns the report once its state, attempt, address or
	// diagnostics differ from known's. It may return sooner, but never at once
	// with nothing changed, so callers can loop on it.
	AwaitChange(ctx context.Context, known records.ApplicationReport) (records.ApplicationReport, error)
	Applications(ctx context.Context, filter records.ApplicationFilter) ([]records.ApplicationReport, error)
	// Attempts lists them oldest first, each with its master's node where it can be known.
	Attempts(ctx context.Context, id records.ApplicationID) ([]records.Attempt, error)
	// Containers lists those that the RM remembers: on YARN only the live ones.
	Containers(ctx context.Context, id records.ApplicationID) ([]records.ContainerReport, error)
	// Kill returns once the application has ended.
	Kill(ctx context.Context, id records.ApplicationID, diagnostics string) error
	// SetPriority returns the priority in force, which the cluster may have cut to its maximum.
	SetPriority(ctx context.Context, id records.ApplicationID, priority int32) (int32, error)
	// Move is safe to repeat.
	Move(ctx context.Context, id records.ApplicationID, queue string) error
	// Queue returns a queue with all those under it, or ErrNotFound.
	Queue(ctx context.Context, name string) (records.Queue, error)
	// Nodes lists them in every state.
	Nodes(ctx context.Context) ([]records.Node, error)
	Pools(ctx context.Context) ([]records.Pool, error)
	Explain(ctx context.Context, id records.ApplicationID) (records.Explanation, error)
	// MasterToken waits until an unmanaged application's attempt can register.
	MasterToken(ctx context.Context, id records.ApplicationID) (records.AttemptID, records.Token, error)
	// Master speaks for an attempt. It makes no call until it is used.
	Master(attempt records.AttemptID, token records.Token) Master
	Close() error
}

// Master is one attempt's connection to the resource manager. When the resource manager replaces
// the master's token, it switches to the new one by itself.
type Master interface {
	Register(ctx context.Context, request records.RegisterRequest) (records.Registration, error)
	// Allocate retries with the identical request, which the RM replays. An ask for something that the
	// cluster does not offer fails the whole call with errors.ErrUnsupported.
	Allocate(ctx context.Context, request records.AllocateRequest) (records.AllocateResponse, error)
	// AwaitNews blocks until an Allocate would bring something or would fail, and reports true. If
	// the server's time for one poll runs out first, it reports false. It may run at the same time
	// as Allocate. Without Capabilities.PushesNews, it fails at once with errors.ErrUnsupported.
	AwaitNews(ctx context.Context) (bool, error)
	// Finish reports whether the RM has recorded the result. Callers repeat it until then.
	Finish(ctx context.Context, request records.FinishRequest) (bool, error)
	// Nodes, DefaultLabel, Explain and SetPriority make RM's calls with whatever credential a master has. On
	// a secure YARN cluster that may be none, and they fail promptly with ErrDenied.
	Nodes(ctx context.Context) ([]records.Node, error)
	// DefaultLabel is that of the application's pool.
	DefaultLabel(ctx context.Context) (string, error)
	Explain(ctx context.Context) (records.Explanation, error)
	SetPriority(ctx context.Context, priority int32) (int32, error)
	Close() error
}
