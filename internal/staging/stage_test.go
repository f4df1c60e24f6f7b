package staging

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// states is a cluster that knows only the applications in it.
type states map[records.ApplicationID]records.ApplicationState

const unreachable records.ApplicationState = "unreachable"

func (states) Info(context.Context) (records.ClusterInfo, error) { return records.ClusterInfo{}, nil }

func (s states) Application(_ context.Context, id records.ApplicationID) (records.ApplicationReport, error) {
	switch s[id] {
	case "":
		return records.ApplicationReport{}, records.ErrNotFound
	case unreachable:
		return records.ApplicationReport{}, records.ErrUnavailable
	}
	return records.ApplicationReport{ID: id, State: s[id]}, nil
}

func app(n int32) records.ApplicationID { return records.ApplicationID{ClusterTime: 1, Sequence: n} }

func openArea(t *testing.T, cfg site.Config, cluster Cluster) *Area {
	t.Helper()
	cfg, err := site.Resolve(cfg)
	require.NoError(t, err)
	area, err := Open(t.Context(), cfg, cluster)
	require.NoError(t, err)
	t.Cleanup(func() { area.Close() })
	return area
}

// sharedFolder is a YARN cluster that stages in a folder of this machine.
func sharedFolder(root, rm string) site.Config {
	return site.Config{Cluster: site.YARN, Staging: filesystem.LocalURL(root), HadoopConf: map[string]string{
		"yarn.resourcemanager.hostname": rm, "fs.s3a.secret.key": "private",
	}}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func script(t *testing.T, body string) string {
	return write(t, filepath.Join(t.TempDir(), "my master"), "#!/bin/sh\n"+body)
}

func pathOf(t *testing.T, location string) string {
	parsed, err := url.Parse(location)
	require.NoError(t, err)
	return parsed.Path
}

func content(t *testing.T, file records.LaunchFile) string {
	data, err := os.ReadFile(pathOf(t, file.URL))
	require.NoError(t, err)
	return string(data)
}

func TestStageShipsEveryKindOfFile(t *testing.T) {
	area, dir := openArea(t, sharedFolder(t.TempDir(), "rm"), states{}), t.TempDir()
	data := write(t, filepath.Join(dir, "da:ta $1.tgz"), "data")
	write(t, filepath.Join(dir, "tree", "bin", "tool"), "tool")
	require.NoError(t, os.Symlink("bin/tool", filepath.Join(dir, "tree", "link")))
	then := time.UnixMilli(1_700_000_000_123).UTC()
	shipment := Shipment{Program: script(t, ""), Files: []File{
		{Name: "packed", Source: data}, {Name: "a/again", Source: data},
		{Name: "text", Content: []byte("text")}, {Name: "empty"}, {Name: "tree", Source: filepath.Join(dir, "tree")},
		{Name: "there", Source: "file://" + data, Visibility: records.VisibilityPublic},
		{Name: "cloud", Source: "s3a://bucket/key", Size: 3, Modified: then},
	}}
	require.NoError(t, shipment.Check())
	staged, err := area.Stage(t.Context(), app(1), shipment)
	require.NoError(t, err)
	m, err := area.Folder(app(1)).Manifest(t.Context())
	require.NoError(t, err)

	assert.Equal(t, staged, m)
	assert.Equal(t, map[string]string{"yarn.resourcemanager.hostname": "rm"}, m.HadoopConf)
	assert.Equal(t, ".bobbin/my_master", m.Program.Name)
	for name, want := range map[string]string{"packed": "data", "text": "text", "empty": "", "there": "data"} {
		assert.Equal(t, want, content(t, m.Files[name]), name)
	}
	assert.Equal(t, m.Files["packed"].URL, m.Files["a/again"].URL, "one source is uploaded once")
	assert.Regexp(t, `/file-0-da_ta__1\.tgz$`, m.Files["packed"].URL)
	assert.Equal(t, []bool{false, true}, []bool{m.Files["packed"].Archive, m.Files["tree"].Archive})
	assert.Equal(t, data, pathOf(t, m.Files["there"].URL))
	assert.Equal(t, records.LaunchFile{Name: "cloud", URL: "s3a://bucket/key", Size: 3, Modified: then}, m.Files["cloud"])
	entries := untar(t, pathOf(t, m.Files["tree"].URL))
	assert.Equal(t, "bin/tool", entries["link"].Linkname)
	assert.NotZero(t, entries["bin/tool"].Mode&0o100)
}

func untar(t *testing.T, path string) map[string]*tar.Header {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	plain, err := gzip.NewReader(file)
	require.NoError(t, err)
	entries := map[string]*tar.Header{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return entries
		}
		require.NoError(t, err)
		entries[header.Name] = header
	}
}

func TestCheckReportsEveryFault(t *testing.T) {
	plain := script(t, "")
	err := Shipment{Files: []File{
		{Name: "../up"}, {Name: ".bobbin/x"}, {Name: "twice"}, {Name: "twice"}, {Name: "gone", Source: plain + "x"},
		{Name: "both", Source: plain, Content: []byte("x")},
		{Name: "open", Source: plain, Visibility: records.VisibilityPublic}, {Name: "device", Source: os.DevNull},
	}}.Check()
	require.ErrorIs(t, err, records.ErrInvalid)
	for _, name := range []string{"../up", ".bobbin/x", "twice", "gone", "both", "open", "device"} {
		assert.ErrorContains(t, err, `file "`+name+`"`)
	}
}

func TestAFailedStageLeavesNoFolder(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	_, err := area.Stage(t.Context(), app(1), Shipment{Program: script(t, ""), Files: []File{{Name: "x", Source: "s3a://bucket/key"}}})
	assert.ErrorContains(t, err, "modification time must be given")
	assert.NoDirExists(t, area.Folder(app(1)).path)
	_, err = area.Stage(t.Context(), app(1), Shipment{Files: []File{{Name: "x", Source: "s3a://bucket/a.rar", Archive: true, Modified: time.Now()}}})
	assert.ErrorContains(t, err, "only if its name ends in .zip")
}

func TestProgramsForOtherSystemsAreRefused(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	for head, want := range map[string]string{
		"\xcf\xfa\xed\xfe": "macOS", "MZ": "Windows", "\x7fELF\x02\x01\x01\x09": "FREEBSD", "echo": "#!", "": "#!",
	} {
		_, err := area.Stage(t.Context(), app(1), Shipment{Program: write(t, filepath.Join(t.TempDir(), "p"), head)})
		assert.ErrorIs(t, err, ErrNotLinux)
		assert.ErrorContains(t, err, want)
	}
}

// checkRacingSubmitters would fail if a loser replaced the winner's copy: its time would change.
func checkRacingSubmitters(t *testing.T, area *Area) {
	program := script(t, string(make([]byte, 1<<20)))
	manifests := make([]*Manifest, 6)
	var group errgroup.Group
	for i := range manifests {
		group.Go(func() (err error) {
			manifests[i], err = area.Stage(t.Context(), app(int32(i)), Shipment{Program: program})
			return err
		})
	}
	require.NoError(t, group.Wait())
	later, err := area.Stage(t.Context(), app(9), Shipment{Program: program})
	require.NoError(t, err)
	for _, m := range manifests {
		assert.Equal(t, later.Program, m.Program)
	}
	cached, err := area.files.List(t.Context(), area.programs())
	require.NoError(t, err)
	assert.Len(t, cached, 1)
}

func TestRacingSubmittersShareOneProgram(t *testing.T) {
	checkRacingSubmitters(t, openArea(t, sharedFolder(t.TempDir(), "rm"), states{}))
}

func TestTheEmbeddedClusterIsUnaffectedByLaterEdits(t *testing.T) {
	area := openArea(t, site.Config{Cluster: "http://localhost:1", Secret: "s", Staging: filesystem.LocalURL(t.TempDir())}, states{})
	program := script(t, "old")
	m, err := area.Stage(t.Context(), app(1), Shipment{Program: program})
	require.NoError(t, err)
	write(t, program, "new")
	assert.Equal(t, "#!/bin/sh\nold", content(t, m.Program))
}

func TestAContainerUsesTheFolderUntilItIsDeleted(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	m, err := area.Stage(t.Context(), app(1), Shipment{Program: script(t, "")})
	require.NoError(t, err)
	folder, err := m.OpenFolder()
	require.NoError(t, err)
	defer folder.Close()

	require.NoError(t, folder.WriteFile(t.Context(), "address", []byte("first")))
	require.NoError(t, folder.WriteFile(t.Context(), "address", []byte("second")))
	data, err := folder.ReadFile(t.Context(), "address")
	require.NoError(t, err)
	assert.Equal(t, "second", string(data))

	area.Discard(t.Context(), app(1))
	assert.ErrorIs(t, folder.WriteFile(t.Context(), "address", nil), fs.ErrNotExist)
}

func TestAWorkerGetsTheProgramAndAManifestWithoutSecrets(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	m, err := area.Stage(t.Context(), app(1), Shipment{Program: script(t, "")})
	require.NoError(t, err)
	files := m.ProgramFiles("my_master", "alias")
	require.Len(t, files, 2)
	assert.Equal(t, ".bobbin/alias", files[1].Name)

	secrets := t.TempDir()
	write(t, filepath.Join(secrets, WorkerManifestSecret), string(m.ForWorkers()))
	t.Setenv(records.SecretsVariable, secrets)
	found, err := Current()
	require.NoError(t, err)
	assert.Equal(t, m.Folder, found.Folder)
	assert.Equal(t, Identity{Certificate: m.Certificate}, found.Identity)
	assert.NotEmpty(t, m.Secret)
}

func TestTheRootFollowsTheSite(t *testing.T) {
	t.Setenv(RootVariable, "")
	t.Setenv("HOME", "/home/me")
	for want, hadoop := range map[string]map[string]string{
		"hdfs://nn/user/me/.bobbin":  {"fs.defaultFS": "hdfs://nn"},
		"hdfs://nn/homes/me/.bobbin": {"fs.defaultFS": "hdfs://nn", "dfs.user.home.dir.prefix": "/homes"},
		"hdfs://nn/scratch":          {"fs.defaultFS": "hdfs://nn", RootKey: "/scratch"},
		"file:///home/me/.bobbin":    {},
	} {
		area := openArea(t, site.Config{Cluster: site.YARN, User: "me", HadoopConf: hadoop}, states{})
		assert.Equal(t, want, area.files.URL(area.root))
	}
}
