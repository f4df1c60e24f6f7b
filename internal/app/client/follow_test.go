package client

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func TestAFollowerIsNotHeldUpByAMasterThatHasGoneSilent(t *testing.T) {
	manifest, _ := newManifest(t)
	dying := serve(t, manifest, func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.Query().Get("after") != "0" {
			panic(http.ErrAbortHandler)
		}
		return web.WriteJSON(w, http.StatusOK, api.EndpointList{Version: 7})
	})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	versions := []int64{7, 8} // The first is a wait that ran out with no change.
	next := serve(t, manifest, func(w http.ResponseWriter, r *http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/status") {
			return web.WriteJSON(w, http.StatusOK, api.Status{})
		}
		if len(versions) == 0 {
			panic(http.ErrAbortHandler)
		}
		list := api.EndpointList{Version: versions[0]}
		versions = versions[1:]
		return web.WriteJSON(w, http.StatusOK, list)
	})
	addresses := []string{dying, silent.Addr().String(), next}
	master := NewClient(func(context.Context) (Endpoint, error) {
		if len(addresses) == 0 {
			return Endpoint{}, ErrEnded
		}
		defer func() { addresses = addresses[1:] }()
		return endpointOf(manifest, addresses[0]), nil
	}, Options{})
	defer master.Close()

	// This is less than a TLS handshake may take, and far more than the probe.
	ctx, cancel := context.WithTimeout(t.Context(), 4*probeTimeout)
	defer cancel()
	var seen []int64
	for list, failure := range master.FollowEndpoints(ctx, "web") {
		if err = failure; err == nil {
			seen = append(seen, list.Version)
		}
	}
	require.ErrorIs(t, err, ErrEnded)
	assert.Equal(t, []int64{7, 8}, seen)
}

func TestARolloutIsReportedEvenIfAnotherHasBegun(t *testing.T) {
	manifest, _ := newManifest(t)
	address := serve(t, manifest, func(w http.ResponseWriter, r *http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/rollouts/1") {
			return web.WriteJSON(w, http.StatusOK, api.Rollout{Number: 1, State: api.RolledBack})
		}
		return web.WriteJSON(w, http.StatusOK, api.Status{Rollout: &api.Rollout{Number: 2, State: api.RolledOut}})
	})
	rollout, err := containerClient(t, manifest, address, Options{}).AwaitRollout(t.Context(), api.Rollout{Number: 1, State: api.Rolling}, nil)
	require.NoError(t, err)
	assert.Equal(t, api.RolledBack, rollout.State)
}

func TestAnOlderMasterIsToldFromAnAbsentService(t *testing.T) {
	manifest, _ := newManifest(t)
	masterAt := func(revision int) *Client {
		return containerClient(t, manifest, serve(t, manifest, func(w http.ResponseWriter, r *http.Request) error {
			if strings.HasSuffix(r.URL.Path, "/status") || strings.HasSuffix(r.URL.Path, "/scale") {
				return web.WriteJSON(w, http.StatusOK, api.Status{SpecRevision: revision})
			}
			return records.Refusal(records.ErrNotFound, "no such thing")
		}), Options{})
	}
	_, err := masterAt(1).Restart(t.Context(), "web")
	require.EqualError(t, err, "no such thing")
	old := masterAt(0)
	_, err = old.Restart(t.Context(), "web")
	require.ErrorIs(t, err, ErrOldMaster)
	_, err = old.NextEndpoints(t.Context(), "", 0)
	require.ErrorIs(t, err, ErrOldMaster)
	_, err = old.Rescale(t.Context(), "web", api.Scale{Instances: new(1), Remove: []string{"web_0"}})
	require.ErrorIs(t, err, ErrOldMaster)
}
