//go:build unix

package server

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/nm"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/testing/apitest"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

const secret = "the-test-secret"

var (
	nodeSize = records.Resource{MemoryMiB: 4096, VCores: 4, Named: map[string]int64{"yarn.io/gpu": 1}}
	small    = records.Resource{MemoryMiB: 256, VCores: 1}
)

// harness is a two-node cluster with real processes, whose every exchange is checked against
// docs/openapi.yaml.
type harness struct {
	t        *testing.T
	url      string
	manager  *rm.Manager
	contract *apitest.Contract
	client   *rest.RM
	nodes    *rest.NM
}

func loadContract(t *testing.T) *apitest.Contract {
	return apitest.Load(t, "yarn", "cluster", "protocol", "node", "open")
}

func start(t *testing.T, config Config) *harness {
	return startWith(t, config, loadContract(t))
}

func startWith(t *testing.T, config Config, contract *apitest.Contract) *harness {
	web := httptest.NewUnstartedServer(nil)
	t.Cleanup(web.Close)
	machine, err := nm.NewMachine(nm.MachineConfig{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(machine.Close)
	manager, err := rm.New(rm.Config{Address: web.Listener.Addr().String(), User: "owner", Version: "1.2.3"}, rm.Host{Machine: machine})
	require.NoError(t, err)
	t.Cleanup(manager.Close)
	for range 2 {
		_, err := manager.AddNode(rm.NodeSpec{Capacity: nodeSize})
		require.NoError(t, err)
	}
	config.RM, config.Secret = manager, secret
	web.Config.Handler = contract.Watch(New(config))
	web.Start()
	reach := site.Config{Cluster: web.URL, Secret: secret}
	h := &harness{t: t, url: web.URL, manager: manager, contract: contract, client: rest.NewRM(reach), nodes: rest.NewNM(reach)}
	t.Cleanup(func() { h.client.Close(); h.nodes.Close() })
	return h
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes a request as curl would, with the secret unless adjust changes that.
func (h *harness) send(method, path, body string, adjust ...func(*http.Request)) response {
	h.t.Helper()
	r, err := http.NewRequestWithContext(h.t.Context(), method, h.url+path, strings.NewReader(body))
	require.NoError(h.t, err)
	r.Header.Set("Authorization", "Bearer "+secret)
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	for _, change := range adjust {
		change(r)
	}
	resp, err := http.DefaultClient.Do(r)
	require.NoError(h.t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(h.t, err)
	return response{resp.StatusCode, resp.Header, string(data)}
}

func bearing(credential string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+credential) }
}

func anonymous(r *http.Request) { r.Header.Del("Authorization") }

// field returns the JSON found by following names from the root of a successful reply.
func (h *harness) field(reply response, names ...string) string {
	h.t.Helper()
	require.Equal(h.t, http.StatusOK, reply.status, reply.body)
	value := json.RawMessage(reply.body)
	for _, name := range names {
		var object map[string]json.RawMessage
		require.NoError(h.t, json.Unmarshal(value, &object))
		require.Contains(h.t, object, name)
		value = object[name]
	}
	return strings.Trim(string(value), "\"\n")
}

func (r response) refusal(t *testing.T) httpapi.Error {
	t.Helper()
	var body struct{ RemoteException httpapi.Error }
	require.NoError(t, json.Unmarshal([]byte(r.body), &body), r.body)
	return body.RemoteException
}

// session is a registered unmanaged master.
type session struct {
	transport.Master
	h          *harness
	attempt    records.AttemptID
	token      records.Token
	nodeTokens map[records.NodeID]string
	responseID int32
}

func (h *harness) submit(submission records.Submission) records.ApplicationID {
	h.t.Helper()
	var err error
	submission.ID, _, err = h.client.NewApplication(h.t.Context())
	require.NoError(h.t, err)
	require.NoError(h.t, h.client.Submit(h.t.Context(), submission))
	return submission.ID
}

func (h *harness) register(submission records.Submission) *session {
	h.t.Helper()
	submission.Unmanaged = true
	attempt, token, err := h.client.MasterToken(h.t.Context(), h.submit(submission))
	require.NoError(h.t, err)
	s := &session{Master: h.client.Master(attempt, token), h: h, attempt: attempt, token: token, nodeTokens: map[records.NodeID]string{}}
	h.t.Cleanup(func() { s.Close() })
	_, err = s.Register(h.t.Context(), records.RegisterRequest{Host: "localhost", Port: 1234, TrackingURL: "http://localhost:1235/"})
	require.NoError(h.t, err)
	return s
}

func (s *session) heartbeat(request records.AllocateRequest) records.AllocateResponse {
	s.h.t.Helper()
	request.ResponseID = s.responseID
	reply, err := s.Allocate(s.h.t.Context(), request)
	require.NoError(s.h.t, err)
	s.responseID = reply.ResponseID
	for _, token := range reply.NodeTokens {
		s.h.nodes.SetToken(token)
		s.nodeTokens[token.Node] = wire.Credential(token.Token)
	}
	return reply
}

// until heartbeats, starting with request, until pick finds something.
func until[T any](s *session, request records.AllocateRequest, pick func(records.AllocateResponse) []T) T {
	s.h.t.Helper()
	for {
		if found := pick(s.heartbeat(request)); len(found) > 0 {
			return found[0]
		}
		request = records.AllocateRequest{}
		news, err := s.AwaitNews(s.h.t.Context())
		require.NoError(s.h.t, err)
		require.True(s.h.t, news)
	}
}

func ask(count int) records.AllocateRequest {
	return records.AllocateRequest{Asks: []records.Ask{{Priority: 1, RequestID: 1, Location: records.AnyLocation, Count: count, Resource: small}}}
}

func (s *session) grant() records.Container {
	return until(s, ask(1), func(r records.AllocateResponse) []records.Container { return r.Granted })
}

func (s *session) exit() records.ContainerStatus {
	return until(s, records.AllocateRequest{}, func(r records.AllocateResponse) []records.ContainerStatus { return r.Completed })
}

func (s *session) run(command ...string) records.Container {
	s.h.t.Helper()
	container := s.grant()
	errs, err := s.h.nodes.Start(s.h.t.Context(), []transport.Start{{Container: container, Launch: records.Launch{Command: command}}})
	require.NoError(s.h.t, err)
	require.Equal(s.h.t, []error{nil}, errs)
	return container
}

func (h *harness) log(container records.Container, name string, offset int64) string {
	h.t.Helper()
	log, err := h.nodes.ReadLog(h.t.Context(), container, name, offset)
	require.NoError(h.t, err)
	defer log.Close()
	data, err := io.ReadAll(log)
	require.NoError(h.t, err)
	return string(data)
}

func (h *harness) awaitEnd(id records.ApplicationID) records.ApplicationReport {
	h.t.Helper()
	report := records.ApplicationReport{ID: id}
	for !report.State.Ended() {
		var err error
		report, err = h.client.AwaitChange(h.t.Context(), report)
		require.NoError(h.t, err)
	}
	return report
}
