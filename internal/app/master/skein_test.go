package master

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

var skeinIdentity = sync.OnceValues(rpc.NewIdentity)

// skeinHarness runs a master that serves Skein's protocol. Its containers run until they are stopped,
// unless their script is "fail" or "succeed".
type skeinHarness struct {
	*harness
	// listener and launches are guarded by mu.
	listener *memnet.Listener
	launches map[string]records.Launch
	// keepsPort says whether the next attempt can have the port of the last.
	keepsPort bool
}

type numberedListener struct {
	net.Listener
	port int
}

func (l numberedListener) Addr() net.Addr { return &net.TCPAddr{Port: l.port} }

func withSkein(t *testing.T, text string, rules bool, test func(*testing.T, *skeinHarness)) {
	identity, err := skeinIdentity()
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		h := &skeinHarness{launches: map[string]records.Launch{}, keepsPort: true}
		h.harness = newHarness(t, text, amtest.Options{Run: h.play})
		keepContainers(h.harness)
		h.config.Spec.Skein, h.config.Spec.SkeinRules, h.config.SkeinIdentity, h.config.ListenForSkein = true, rules, identity, h.listen
		h.startAttempt()
		h.settle()
		test(t, h)
	})
}

func (h *skeinHarness) listen(wanted int) (net.Listener, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener = memnet.Listen(); wanted == 0 || !h.keepsPort {
		wanted++
	}
	return numberedListener{h.listener, wanted}, nil
}

func (h *skeinHarness) play(ctx context.Context, c amtest.Container) records.ExitStatus {
	h.mu.Lock()
	h.launches[c.Launch.Env["SKEIN_CONTAINER_ID"]] = c.Launch
	h.mu.Unlock()
	switch string(c.Launch.Secrets[agent.ScriptFile]) {
	case "fail":
		return 3
	case "succeed":
	default:
		<-ctx.Done()
	}
	return 0
}

func (h *skeinHarness) settle() { time.Sleep(time.Minute) }

func (h *skeinHarness) env(instance, name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.launches[instance].Env[name]
}

func (h *skeinHarness) crash() {
	h.stop()
	require.Error(h.t, <-h.ended)
	h.startAttempt()
	h.settle()
}

func callSkein[Out, In any](h *skeinHarness, name string, in *In) (*Out, error) {
	connection, err := rpc.DialWith("master", h.config.SkeinIdentity, func(ctx context.Context, network, _ string) (net.Conn, error) {
		h.mu.Lock()
		listener := h.listener
		h.mu.Unlock()
		return relayed(listener.Dial(ctx, network, listener.Addr().String()))
	})
	require.NoError(h.t, err)
	defer connection.Close()
	out, err := rpc.Caller[In, Out](connection, rpc.MasterService+name).CallUnary(h.t.Context(), connect.NewRequest(in))
	if err != nil {
		return nil, err
	}
	return out.Msg, nil
}

func (h *skeinHarness) described(list *skeinpb.InstanceList, err error) (lines []string) {
	require.NoError(h.t, err)
	for _, in := range list.Instances {
		lines = append(lines, fmt.Sprintf("%s_%d %s", in.Service, in.Index, in.State))
	}
	return lines
}

func (h *skeinHarness) instances() []string {
	return h.described(callSkein[skeinpb.InstanceList](h, "getContainers", &skeinpb.InstanceFilter{States: []skeinpb.Instance_State{0, 1, 2, 3, 4, 5}}))
}

func (h *skeinHarness) scale(service string, count, delta int32) []string {
	return h.described(callSkein[skeinpb.InstanceList](h, "scale", &skeinpb.Scale{Service: service, Count: count, Delta: delta}))
}

func (h *skeinHarness) kill(service string, index int32) error {
	_, err := callSkein[skeinpb.Empty](h, "killContainer", &skeinpb.InstanceID{Service: service, Index: index})
	return err
}

const webAndFlaky = `
services:
  web: {resources: {memory: 128}, script: serve, env: {A: service, B: service}}
  flaky: {instances: 0, max_restarts: 2, allow_failures: true, resources: {memory: 128}, script: fail}`

func TestSkeinsRulesNeverReuseAnIndexAndDropTheOldest(t *testing.T) {
	withSkein(t, webAndFlaky, true, func(t *testing.T, h *skeinHarness) {
		assert.Equal(t, []string{"web_1 REQUESTED", "web_2 REQUESTED"}, h.scale("web", 3, 0))
		h.settle()
		assert.Equal(t, []string{"web_0 KILLED"}, h.scale("web", 0, -1))
		h.crash()
		require.NoError(t, h.kill("web", 2))
		require.NoError(t, h.kill("web", 2), "one that has ended is passed over")
		_, err := h.client.Scale(t.Context(), "web", 2)
		require.NoError(t, err)
		_, err = callSkein[skeinpb.Instance](h, "addContainer", &skeinpb.NewInstance{Service: "flaky", Env: map[string]string{"A": "own"}})
		require.NoError(t, err)
		h.crash()
		assert.Equal(t, []string{
			"flaky_0 FAILED", "flaky_1 FAILED", "flaky_2 FAILED", "web_0 KILLED", "web_1 RUNNING", "web_2 KILLED", "web_3 RUNNING",
		}, h.instances())
		assert.Equal(t, "own", h.env("flaky_2", "A"), "a replacement keeps the instance's variables")

		assert.Equal(t, []string{"web_1 KILLED", "web_3 KILLED"}, h.scale("web", 0, -5))
		assert.Equal(t, records.Succeeded, h.result().FinalStatus, "the last instance has gone")
	})
}

func TestTheProtocolAloneLeavesBobbinsRules(t *testing.T) {
	withSkein(t, webAndFlaky, false, func(t *testing.T, h *skeinHarness) {
		added, err := callSkein[skeinpb.Instance](h, "addContainer", &skeinpb.NewInstance{Service: "web", Env: map[string]string{"A": "own"}})
		require.NoError(t, err)
		assert.EqualValues(t, 1, added.Index)
		h.scale("flaky", 1, 0)
		h.settle()
		assert.Equal(t, "own service", h.env("web_1", "A")+" "+h.env("web_1", "B"))
		assert.Equal(t, []string{"web_1 KILLED"}, h.scale("web", 1, 0))
		assert.Equal(t, []string{"web_1 REQUESTED"}, h.scale("web", 2, 0))
		h.keepsPort = false
		h.settle()
		h.crash()
		assert.Equal(t, []string{"flaky_0 FAILED", "web_0 RUNNING", "web_1 RUNNING"}, h.instances())
		assert.Equal(t, "service", h.env("web_1", "A"))
	})
}

func TestContainersThatKnowOnlyAnOldAddressAreReplaced(t *testing.T) {
	withSkein(t, webAndFlaky, true, func(t *testing.T, h *skeinHarness) {
		h.keepsPort = false
		h.crash()
		assert.Equal(t, []string{"web_0 KILLED", "web_1 RUNNING"}, h.instances())
		assert.Equal(t, "127.0.0.1:1", h.env("web_0", "SKEIN_APPMASTER_ADDRESS"))
		assert.Equal(t, "127.0.0.1:2", h.env("web_1", "SKEIN_APPMASTER_ADDRESS"))
	})
}

func TestAServiceWaitsForOneThatHasNeverHadAnInstance(t *testing.T) {
	withSkein(t, `
services:
  db: {instances: 0, resources: {memory: 128}, script: serve}
  web: {depends: [db], resources: {memory: 128}, script: serve}`, true, func(t *testing.T, h *skeinHarness) {
		assert.Equal(t, []string{"web_0 WAITING"}, h.instances())
		h.scale("db", 1, 0)
		h.settle()
		assert.Equal(t, []string{"db_0 RUNNING", "web_0 RUNNING"}, h.instances())
	})
}

func TestAFailedApplicationStartsOverWhileItHasAttempts(t *testing.T) {
	withSkein(t, "max_attempts: 2"+webAndFlaky, true, func(t *testing.T, h *skeinHarness) {
		fail := func(why string) {
			h.scale("web", 2, 0)
			_, err := callSkein[skeinpb.Empty](h, "shutdown", &skeinpb.Shutdown{FinalStatus: skeinpb.FinalStatus_FINAL_FAILED, Diagnostics: why})
			require.NoError(t, err)
		}
		require.NoError(t, h.client.Put(t.Context(), "k", nil))
		fail("first")
		require.ErrorContains(t, <-h.ended, "leaving the application to the next attempt")
		h.startAttempt()
		h.settle()
		assert.Equal(t, []string{"web_0 RUNNING"}, h.instances())
		keys, err := h.client.Keys(t.Context(), "")
		require.NoError(t, err)
		assert.Empty(t, keys)
		fail("second")
		assert.Equal(t, "second", h.result().Diagnostics)
	})
}

func TestBadCallsOfSkeinsAreInvalidAndChangeNothing(t *testing.T) {
	withSkein(t, webAndFlaky, true, func(t *testing.T, h *skeinHarness) {
		errorOf := func(_ *skeinpb.Empty, err error) error { return err }
		for want, err := range map[string]error{
			`no service "db"`:         h.kill("db", 0),
			"never had an instance 1": h.kill("web", 1),
			`no service "x"`:          errorOf(callSkein[skeinpb.Empty](h, "getContainers", &skeinpb.InstanceFilter{Services: []string{"x"}})),
			"not both":                errorOf(callSkein[skeinpb.Empty](h, "scale", &skeinpb.Scale{Service: "web", Count: 1, Delta: 1})),
			"cannot scale to -1":      errorOf(callSkein[skeinpb.Empty](h, "scale", &skeinpb.Scale{Service: "web", Count: -1})),
			"up to 20000":             errorOf(callSkein[skeinpb.Empty](h, "scale", &skeinpb.Scale{Service: "web", Delta: 1<<31 - 1})),
			"env.a b":                 errorOf(callSkein[skeinpb.Empty](h, "addContainer", &skeinpb.NewInstance{Service: "web", Env: map[string]string{"a b": ""}})),
			"from 0 to 1":             errorOf(callSkein[skeinpb.Empty](h, "SetProgress", &skeinpb.Progress{Fraction: 1.5})),
			"the status must be":      errorOf(callSkein[skeinpb.Empty](h, "shutdown", &skeinpb.Shutdown{})),
		} {
			refusal, is := errors.AsType[*connect.Error](err)
			require.True(t, is, want)
			assert.Equal(t, connect.CodeInvalidArgument, refusal.Code(), want)
			assert.Contains(t, refusal.Message(), want)
		}
		assert.Equal(t, []string{"web_0 RUNNING"}, h.instances())
	})
}

func TestProgressThatWasSetOutlivesTheMaster(t *testing.T) {
	withSkein(t, webAndFlaky, true, func(t *testing.T, h *skeinHarness) {
		_, err := callSkein[skeinpb.Empty](h, "SetProgress", &skeinpb.Progress{Fraction: 0.25})
		require.NoError(t, err)
		h.crash()
		status, err := h.client.Status(t.Context())
		require.NoError(t, err)
		assert.InDelta(t, 0.25, status.Progress, 0)
	})
}

func TestAnUpdateKeepsSkeinsRules(t *testing.T) {
	withSkein(t, webAndFlaky, true, func(t *testing.T, h *skeinHarness) {
		area, err := staging.Open(t.Context(), site.Config(h.cluster.Client().Options()), h.cluster.Client())
		require.NoError(t, err)
		update, err := PrepareUpdate(t.Context(), h.client, area, parseSpec(t, webAndFlaky+"\n  new: {resources: {memory: 128}, script: serve}"))
		require.NoError(t, err)
		plan, err := update.Begin(t.Context())
		require.NoError(t, err)
		require.Len(t, plan.Changes, 1)
		h.settle()
		_, err = h.client.Restart(t.Context(), "new")
		require.NoError(t, err)
		h.settle()
		assert.Equal(t, []string{"new_0 KILLED", "new_1 RUNNING", "web_0 RUNNING"}, h.instances())
	})
}
