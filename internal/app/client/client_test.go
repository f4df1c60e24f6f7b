package client

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

var application = records.ApplicationID{ClusterTime: 1, Sequence: 1}

func newManifest(t *testing.T) (*staging.Manifest, string) {
	identity, err := staging.NewIdentity()
	require.NoError(t, err)
	dir := t.TempDir()
	return &staging.Manifest{
		Application: application, Identity: identity,
		Cluster: site.YARN, HadoopConf: map[string]string{"fs.defaultFS": "file:///"}, Folder: filesystem.LocalURL(dir),
	}, dir
}

// serve starts a master that has the manifest's certificate, and returns its address.
func serve(t *testing.T, manifest *staging.Manifest, handler web.Handler) string {
	certificate, err := manifest.KeyPair()
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = hclog.NewNullLogger().StandardLogger(nil)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func containerClient(t *testing.T, manifest *staging.Manifest, address string, options Options) *Client {
	master := ForContainer(manifest, address, options)
	t.Cleanup(master.Close)
	return master
}

func TestLostCallIsRepeatedToTheLatestAttemptWithItsKey(t *testing.T) {
	manifest, _ := newManifest(t)
	keys := make(chan string, 2)
	dying := serve(t, manifest, func(_ http.ResponseWriter, r *http.Request) error {
		keys <- r.Header.Get(api.IdempotencyHeader)
		panic(http.ErrAbortHandler)
	})
	next := serve(t, manifest, func(w http.ResponseWriter, r *http.Request) error {
		keys <- r.Header.Get(api.IdempotencyHeader)
		assert.True(t, web.HasSecret(r, manifest.Secret))
		return web.WriteJSON(w, http.StatusOK, api.Cancelled{Withdrawn: 7})
	})
	folder, err := manifest.OpenFolder()
	require.NoError(t, err)
	require.NoError(t, Publish(t.Context(), folder, 10, next))
	require.NoError(t, Publish(t.Context(), folder, 9, dying))

	withdrawn, err := containerClient(t, manifest, dying, Options{}).Cancel(t.Context(), api.Cancel{})
	require.NoError(t, err)
	assert.Equal(t, 7, withdrawn)
	key := <-keys
	assert.NotEmpty(t, key)
	assert.Equal(t, key, <-keys)
}

func TestSecretGoesOnlyToThePinnedCertificate(t *testing.T) {
	ours, _ := newManifest(t)
	another, _ := newManifest(t)
	address := serve(t, another, func(http.ResponseWriter, *http.Request) error {
		t.Error("another application's master was called")
		return nil
	})
	master := NewClient(func(context.Context) (Endpoint, error) { return endpointOf(ours, address), nil }, Options{Patience: time.Nanosecond})
	_, err := master.Status(t.Context())
	require.ErrorIs(t, err, ErrNoMaster)
	assert.ErrorContains(t, err, "its certificate is not this application's")
}

func TestRefusalKeepsItsKindAndReasonAndIsNotRepeated(t *testing.T) {
	manifest, _ := newManifest(t)
	for _, kind := range []error{records.ErrInvalid, records.ErrDenied, records.ErrNotFound, records.ErrEnding, records.ErrTooLarge} {
		var calls atomic.Int32
		address := serve(t, manifest, func(http.ResponseWriter, *http.Request) error {
			calls.Add(1)
			return records.Refusal(kind, "the reason")
		})
		_, err := containerClient(t, manifest, address, Options{}).Scale(t.Context(), "web", 1)
		require.ErrorIs(t, err, kind)
		require.EqualError(t, err, "the reason")
		assert.EqualValues(t, 1, calls.Load())
	}
}

func TestAddressFileIsVersioned(t *testing.T) {
	manifest, dir := newManifest(t)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	address, err := published(t.Context(), manifest)
	require.NoError(t, err)
	assert.Equal(t, "node7:41000", address)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "address-0000000003.json"), []byte(`{"version": 2}`), 0o600))
	_, err = published(t.Context(), manifest)
	require.ErrorContains(t, err, "has version 2, and this bobbin reads version 1")

	require.NoError(t, os.RemoveAll(dir))
	_, err = published(t.Context(), manifest)
	assert.ErrorIs(t, err, ErrEnded)
}
