package appmaster

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// pageMaster is an attempt that takes a step only when the test says so.
type pageMaster struct {
	Service
	saved journal.Entries
}

func newPageMaster(t *testing.T, saved journal.Entries) *pageMaster {
	restored, err := state.New(t.Context(), records.AttemptID{Number: 1}, spec.New(), func(s *spec.Spec) *spec.Spec { return s }, saved)
	require.NoError(t, err)
	m := &pageMaster{Service{State: restored}, saved}
	m.step()
	return m
}

func (m *pageMaster) step() {
	step := m.State.BeginStep()
	for _, change := range step.Changes {
		m.saved.Apply(journal.Entries{change.Key: change.Value})
	}
	m.State.Commit(step)
}

// Do serves a call with no network.
func (m *pageMaster) Do(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	m.Calls().ServeHTTP(reply, r)
	return reply.Result(), nil
}

func askPageMaster[Out, In any](t *testing.T, m *pageMaster, call string, in *In) (*Out, error) {
	reply, err := connect.NewClient[In, Out](m, "http://master"+rpc.MasterService+call).CallUnary(t.Context(), connect.NewRequest(in))
	if err != nil {
		return nil, err
	}
	return reply.Msg, nil
}

// changePage checks that a call is not answered before the next step, and returns its error.
func changePage[In any](t *testing.T, m *pageMaster, call string, in *In) error {
	answered := make(chan error, 1)
	go func() {
		_, err := askPageMaster[skeinpb.Empty](t, m, call, in)
		answered <- err
	}()
	synctest.Wait()
	assert.Empty(t, answered)
	m.step()
	return <-answered
}

func TestPagesAreDurableAndRefusedWithSkeinsCodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const target = "http://worker:8787"
		m := newPageMaster(t, journal.Entries{})
		require.NoError(t, changePage(t, m, "AddProxy", &skeinpb.Page{Route: "kept", Target: target, LinkName: "Kept"}))
		require.NoError(t, changePage(t, m, "AddProxy", &skeinpb.Page{Route: "gone", Target: target}))
		require.NoError(t, changePage(t, m, "RemoveProxy", &skeinpb.Route{Route: "gone"}))
		assert.Equal(t, connect.CodeFailedPrecondition, connect.CodeOf(changePage(t, m, "RemoveProxy", &skeinpb.Route{Route: "gone"})))
		for page, want := range map[*skeinpb.Page]connect.Code{
			{Route: "kept", Target: target}:                  connect.CodeAlreadyExists,
			{Route: "new", Target: target, LinkName: "Kept"}: connect.CodeAlreadyExists,
			{Route: "a/b", Target: target}:                   connect.CodeInvalidArgument,
			{Route: "new", Target: "no URL"}:                 connect.CodeInvalidArgument,
		} {
			assert.Equal(t, want, connect.CodeOf(changePage(t, m, "AddProxy", page)), page)
		}

		list, err := askPageMaster[skeinpb.PageList](t, newPageMaster(t, m.saved), "GetProxies", &skeinpb.Empty{})
		require.NoError(t, err)
		require.Len(t, list.Pages, 1)
		assert.Equal(t, []string{"kept", target, "Kept"}, []string{list.Pages[0].Route, list.Pages[0].Target, list.Pages[0].LinkName})
	})
}

func TestTheWebAddressesAreTheProxiesOrElseTheMasters(t *testing.T) {
	twoManagers := &staging.Manifest{Cluster: site.YARN, Application: records.ApplicationID{ClusterTime: 1, Sequence: 2}, HadoopConf: map[string]string{
		"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.ha.rm-ids": "a,b",
		"yarn.resourcemanager.hostname.a": "one", "yarn.resourcemanager.hostname.b": "two",
	}}
	for manifest, want := range map[*staging.Manifest][]string{
		twoManagers:                        {"http://one:8088/proxy/application_1_0002/", "http://two:8088/proxy/application_1_0002/"},
		{Cluster: "http://127.0.0.1:8088"}: {"http://localhost:4000/"},
	} {
		m := &pageMaster{Service: Service{Manifest: manifest, TrackingURL: "http://localhost:4000/"}}
		info, err := askPageMaster[skeinpb.WebAddresses](t, m, "UiInfo", &skeinpb.Empty{})
		require.NoError(t, err)
		assert.Equal(t, want, info.Addresses)
		assert.Equal(t, "/pages", info.PagePrefix)
	}
}
