package staging

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestTheRootSaysWhereItIsAndWhy(t *testing.T) {
	t.Setenv(RootVariable, "")
	const onDefault, user = "in your home on the default filesystem", "m%41 e"
	const onHDFS = "in your home on the cluster's HDFS, since Bobbin cannot write to "
	for want, hadoop := range map[Root]conf.Conf{
		{"hdfs://nn/user/m%41 e/.bobbin", onDefault}:        {"fs.defaultFS": "hdfs://nn", "dfs.namenode.rpc-address": "other"},
		{"hdfs://nn/100%/a?b#c", "named by bobbin.staging"}: {"fs.defaultFS": "hdfs://nn", RootKey: " /100%/a?b#c/ "},
		{"hdfs://nn/of/m%41 e/.bobbin", onDefault}: {
			"fs.defaultFS": "viewfs://t", "fs.viewfs.mounttable.t.homedir": "/people", "fs.viewfs.mounttable.t.link./people": "hdfs://nn/of",
			"fs.viewfs.mounttable.t.linkFallback": "file:///",
		},
		{"hdfs://m:8020/homes/m%41 e/.bobbin", onHDFS + "gs://bucket/user/m%41 e/.bobbin"}: {
			"fs.defaultFS": "gs://bucket", "dfs.namenode.rpc-address": "m:8020", "dfs.user.home.dir.prefix": "/homes",
		},
		{"hdfs://mycluster/user/m%41 e/.bobbin", onHDFS + "abfs://box@account/user/m%41 e/.bobbin"}: {
			"fs.defaultFS": "abfs://box@account", "dfs.nameservices": "mycluster",
			"dfs.ha.namenodes.mycluster": "nn1", "dfs.namenode.rpc-address.mycluster.nn1": "hn0:8020",
		},
		{"hdfs://m:1/user/m%41 e/.bobbin", onHDFS + "ofs://ozone/all/user/m%41 e/.bobbin"}: {
			"fs.defaultFS": "viewfs://t", "fs.viewfs.mounttable.t.linkMergeSlash": "ofs://ozone/all", "dfs.namenode.rpc-address": "m:1",
		},
	} {
		assert.Equal(t, want, openArea(t, site.Config{Cluster: site.YARN, User: user, HadoopConf: hadoop}, states{}).Root())
	}
}

func TestARootThatCannotBeUsedSaysWhatToSet(t *testing.T) {
	t.Setenv(RootVariable, "")
	for want, hadoop := range map[string]conf.Conf{
		`wasb://box@account/user/me/.bobbin .* names no HDFS.* hdfs://NAMENODE:8020/`: {"fs.defaultFS": "wasb://box@account"},
		`named by bobbin.staging: s3a://bucket/x: .* hdfs://nn:1/`:                    {"fs.defaultFS": "s3a://bucket", RootKey: "/x", "dfs.namenode.rpc-address": "nn:1"},
		`viewfs://t/user/me/.bobbin: it is under no link`:                             {"fs.defaultFS": "viewfs://t"},
	} {
		cfg, err := site.Resolve(site.Config{Cluster: site.YARN, User: "me", HadoopConf: hadoop})
		require.NoError(t, err)
		_, err = Open(t.Context(), cfg, states{})
		require.ErrorContains(t, err, "set --staging, BOBBIN_STAGING or the Hadoop property bobbin.staging")
		assert.Regexp(t, want, err.Error())
	}
}

func openAt(t *testing.T, root string) *Area {
	return openArea(t, site.Config{Cluster: site.YARN, Staging: "file://" + root, HadoopConf: conf.Conf{"fs.defaultFS": "gs://bucket"}}, states{})
}

func TestContainersFindARootWhoseNameLooksEscaped(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a%41 100%?#")
	staged, err := openAt(t, root).Stage(t.Context(), app(1), Shipment{Files: []File{
		{Name: "cloud", Source: "abfs://box:hush@account/a%41 b", Size: 1, Modified: time.Unix(1, 0)},
	}})
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(root, "applications", app(1).String(), manifestName))
	assert.Equal(t, "abfs://box@account/a%2541%20b", staged.Files["cloud"].URL)

	inContainer, err := staged.OpenFolder()
	require.NoError(t, err)
	defer inContainer.Close()
	for _, folder := range []*Folder{inContainer, openArea(t, staged.Site(), states{}).Folder(app(1))} {
		found, err := folder.Manifest(t.Context())
		require.NoError(t, err)
		assert.Equal(t, staged.Secret, found.Secret)
	}
}

func TestAManifestFromAReleaseKeepsItsMeaning(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a b%", "journal"), "saved")
	m, err := parseManifest([]byte(`{"version":1,"cluster":"yarn","folder":"file://` + dir + `/a%20b%25"}`))
	require.NoError(t, err)
	folder, err := m.OpenFolder()
	require.NoError(t, err)
	defer folder.Close()
	saved, err := folder.ReadFile(t.Context(), "journal")
	require.NoError(t, err)
	assert.Equal(t, "saved", string(saved))
}

func TestCheckWritableLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "used", "applications"), 0o700))
	write(t, filepath.Join(dir, "blocked", "programs"), "a file")
	tree := func() (paths []string) {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
		return paths
	}
	before := tree()
	assert.NoError(t, openAt(t, dir+"/used").CheckWritable(t.Context()))
	assert.NoError(t, openAt(t, dir+"/not/made/yet").CheckWritable(t.Context()))
	assert.ErrorContains(t, openAt(t, dir+"/blocked").CheckWritable(t.Context()), "cannot write in the staging folder file://"+dir+"/blocked ")
	assert.Equal(t, before, tree())
}
