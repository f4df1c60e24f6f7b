package master

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// updatee is an application that has been staged, with a stand-in for its master.
type updatee struct {
	*testing.T
	area     *staging.Area
	manifest *staging.Manifest
	client   *client.Client
	current  *spec.Spec
	// answer, if set, is what an update that is not a dry run gets. Sent is the last one's spec.
	answer error
	sent   *spec.Spec
}

func newUpdatee(t *testing.T, s *spec.Spec) *updatee {
	cfg, err := site.Resolve(site.Config{Cluster: "http://localhost:1", Secret: "s", Staging: filesystem.LocalURL(t.TempDir())})
	require.NoError(t, err)
	u := &updatee{T: t}
	u.area, err = staging.Open(t.Context(), cfg, nil)
	require.NoError(t, err)
	app, err := Application(s)
	require.NoError(t, err)
	defer closeFiles(app.Files)
	var shipment staging.Shipment
	for _, file := range app.Files {
		shipment.Files = append(shipment.Files, staging.File(file))
	}
	u.manifest, err = u.area.Stage(t.Context(), records.ApplicationID{ClusterTime: 1, Sequence: 1}, shipment)
	require.NoError(t, err)
	u.current = withStagedFiles(withoutCredentials(s), u.manifest)

	certificate, err := u.manifest.KeyPair()
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(web.Handler(u.serve))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	u.client = client.NewClient(func(context.Context) (client.Endpoint, error) {
		return client.Endpoint{Address: server.Listener.Addr().String(), Certificate: []byte(u.manifest.Certificate)}, nil
	}, client.Options{Patience: -1})
	t.Cleanup(u.client.Close)
	return u
}

func (u *updatee) serve(w http.ResponseWriter, r *http.Request) error {
	switch path.Base(r.URL.Path) {
	case "status":
		return web.Reply(w, api.Status{ID: u.manifest.Application.String(), SpecRevision: 1, Rollout: &api.Rollout{Number: 4, State: api.RolledBack}}, nil)
	case "spec":
		return web.Reply(w, u.current, nil)
	}
	var update api.Update
	wanted := spec.New()
	assert.NoError(u, json.NewDecoder(r.Body).Decode(&update))
	assert.NoError(u, json.Unmarshal(update.Spec, wanted))
	assert.Equal(u, new(4), update.After)
	changes, err := spec.Compare(u.current, wanted)
	if err != nil || update.DryRun || len(changes) == 0 {
		return web.Reply(w, api.Plan{Changes: changes}, err)
	}
	u.sent = wanted
	return web.Reply(w, api.Plan{Changes: changes, Rollout: &api.Rollout{Number: 5}}, u.answer)
}

func (u *updatee) prepare(s *spec.Spec) *Update {
	update, err := PrepareUpdate(u.Context(), u.client, u.area, s)
	require.NoError(u, err)
	return update
}

func (u *updatee) uploads() (names []string) {
	entries, err := u.area.Folder(u.manifest.Application).List(u.Context())
	require.NoError(u, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "update-") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func fileHolding(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func specWithFiles(t *testing.T, files string) *spec.Spec {
	return parseSpec(t, `services: {web: {resources: {memory: 128}, command: ["true"], files: {`+files+`}}}`)
}

func TestAnUpdateUploadsOnlyNewContent(t *testing.T) {
	downloads := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(r.URL.RawQuery)) }))
	defer downloads.Close()
	u := newUpdatee(t, specWithFiles(t, "old: "+fileHolding(t, "same")))
	changing := fileHolding(t, "compared")
	next := specWithFiles(t, "moved: "+fileHolding(t, "same")+", changing: "+changing+`, fetched: "`+downloads.URL+`/x?hunter2"`)
	update := u.prepare(next)
	plan, err := update.DryRun(t.Context())
	require.NoError(t, err)
	assert.Len(t, plan.Changes, 1)
	assert.Empty(t, u.uploads())

	require.NoError(t, os.WriteFile(changing, []byte("uploaded"), 0o600))
	_, err = update.Begin(t.Context())
	require.NoError(t, err)
	files := u.sent.Services["web"].Files
	assert.Equal(t, u.current.Services["web"].Files["old"].Staged, files["moved"].Staged)
	assert.Equal(t, downloads.URL+"/x", files["fetched"].Source)
	assert.Equal(t, []string{path.Base(files["changing"].Staged.File.URL), path.Base(files["fetched"].Staged.File.URL)}, u.uploads())
	assert.Regexp(t, "^update-4-", u.uploads()[0])

	u.current = u.sent
	plan, err = u.prepare(next).Begin(t.Context())
	require.NoError(t, err)
	assert.Empty(t, plan.Changes, "the digests are those of the uploads")
	assert.Len(t, u.uploads(), 2)
}

func TestAnUpdatesFilesAreRemovedOnlyIfItCannotHaveBegun(t *testing.T) {
	for answer, left := range map[error]int{records.ErrInvalid: 0, records.ErrEnding: 0, records.ErrUnavailable: 1} {
		u := newUpdatee(t, specWithFiles(t, ""))
		u.answer = answer
		_, err := u.prepare(specWithFiles(t, "new: "+fileHolding(t, "new"))).Begin(t.Context())
		require.Error(t, err)
		assert.NotNil(t, u.sent)
		assert.Len(t, u.uploads(), left, answer)
	}
}

func TestAnUpdateKeepsWhatFlagsMayHaveSet(t *testing.T) {
	submitted := specWithFiles(t, "")
	submitted.Name, submitted.User, submitted.Tags, submitted.MaxAttempts = "shop", "alice", []string{"flag"}, 5
	submitted.NodeLabel, submitted.Services["web"].NodeLabel = "gpu", "gpu"
	u, next := newUpdatee(t, submitted), specWithFiles(t, "")
	update := u.prepare(next)
	assert.Equal(t, []string{"max_attempts", "name", "node_label", "tags"}, update.Kept)
	plan, err := update.Begin(t.Context())
	require.NoError(t, err)
	assert.Empty(t, plan.Changes)

	next.Name, next.Tags = "other", []string{"other"}
	_, err = u.prepare(next).Begin(t.Context())
	assert.ErrorContains(t, err, "name, tags cannot change")
}

func TestAnUpdateComparesTasksInputsByContent(t *testing.T) {
	withInputs := func(lines string) *spec.Spec {
		return parseSpec(t, `services: {s: {resources: {memory: 128}, command: ["true"], tasks: `+fileHolding(t, lines)+`}}`)
	}
	u := newUpdatee(t, withInputs("a\nb\n"))
	plan, err := u.prepare(withInputs("a\nb\n")).Begin(t.Context())
	require.NoError(t, err)
	assert.Empty(t, plan.Changes)
	_, err = PrepareUpdate(t.Context(), u.client, u.area, withInputs("a\nc\n"))
	assert.ErrorContains(t, err, "services.s.tasks cannot change")
}
