package rest

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// master is a [transport.Master].
type master struct {
	connections
	path       string
	credential atomic.Pointer[credential]
}

func (m *master) use(token records.Token) { m.credential.Store(new(tokenFor("", token))) }

func (m *master) call(ctx context.Context, method, path string, in, out any) error {
	return m.do(ctx, *m.credential.Load(), httpapi.Call{Method: method, URL: m.path + path, In: in, Out: out})
}

// Register, repeated after a lost reply, fails with ErrAlreadyRegistered as it does on YARN.
func (m *master) Register(ctx context.Context, request records.RegisterRequest) (records.Registration, error) {
	var reply records.Registration
	err := m.call(ctx, http.MethodPost, "/register", request, &reply)
	return reply, err
}

func (m *master) Allocate(ctx context.Context, request records.AllocateRequest) (records.AllocateResponse, error) {
	// JSON has no NaN or infinity; YARN reads them as no progress, and as all.
	if !(request.Progress > 0) {
		request.Progress = 0
	}
	request.Progress = min(request.Progress, 1)
	var reply records.AllocateResponse
	err := m.call(ctx, http.MethodPost, "/allocate", request, &reply)
	if err != nil {
		return records.AllocateResponse{}, err
	}
	if !reply.MasterToken.IsZero() {
		m.use(reply.MasterToken)
	}
	return reply, nil
}

func (m *master) AwaitNews(ctx context.Context) (bool, error) {
	var reply wire.News
	err := m.call(ctx, http.MethodGet, "/news", nil, &reply)
	return reply.News, err
}

func (m *master) Finish(ctx context.Context, request records.FinishRequest) (bool, error) {
	var reply wire.Finished
	err := m.call(ctx, http.MethodPost, "/finish", request, &reply)
	return reply.Unregistered, err
}

func (m *master) Nodes(ctx context.Context) ([]records.Node, error) {
	var reply wire.Nodes
	err := m.call(ctx, http.MethodGet, "/nodes", nil, &reply)
	return reply.Nodes, err
}

func (m *master) Explain(ctx context.Context) (records.Explanation, error) {
	var reply records.Explanation
	err := m.call(ctx, http.MethodGet, "/why", nil, &reply)
	return reply, err
}

func (m *master) SetPriority(ctx context.Context, priority int32) (int32, error) {
	var reply wire.AppPriority
	err := m.call(ctx, http.MethodPut, "/priority", wire.AppPriority{Priority: priority}, &reply)
	return reply.Priority, err
}

// DefaultLabel needs no call, since the embedded cluster's pools have none.
func (m *master) DefaultLabel(context.Context) (string, error) { return "", nil }
