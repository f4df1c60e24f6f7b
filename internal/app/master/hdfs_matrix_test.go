//go:build yarnmatrix && unix

package master_test

import (
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestMatrixOfADeadDataNodeOnHadoop2(t *testing.T) {
	t.Setenv("HADOOP_VERSION", "2.10.2")
	s := stagingIn(t, yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.DataNodes, yarntest.Batched}}), "/staging")
	storage, err := filesystem.CheckStorage(t.Context(), s.options, "/staging")
	require.NoError(t, err)
	assert.Zero(t, storage)
	s.checkDeadDataNode(t, "/dead")
}

func TestMatrixOfZonesWithoutKerberos(t *testing.T) {
	s := stagingIn(t, yarntest.Start(t, yarntest.Options{
		Variants: []yarntest.Variant{yarntest.KMS, yarntest.Aggregation},
		Settings: []string{"yarn.nodemanager.remote-app-log-dir=/zone/logs"},
	}), "/zone/staging")
	s.checkZones(t)
	s.runUntilAggregated(t)(t)

	config := site.Config(s.rm.Options())
	require.NoError(t, logs.UnusableZone(t.Context(), config))
	config.HadoopConf = maps.Clone(config.HadoopConf)
	config.HadoopConf["yarn.nodemanager.remote-app-log-dir"] = "/locked/logs"
	assert.ErrorContains(t, logs.UnusableZone(t.Context(), config), "logs cannot be aggregated in /locked/logs")
}

// The master and the nodes have only tokens. Transfers are under privacy, with each cipher but AES.
func TestMatrixOfZonesUnderKerberos(t *testing.T) {
	s := stagingIn(t, yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.KMS, yarntest.Privacy}}), "/zone/staging")
	content := s.checkZones(t)
	s.options.Login.Conf["dfs.encrypt.data.transfer.algorithm"] = "3des"
	assertContent(t, openHDFS(t, s.options), "/zone/ours", content)
}

func (s hdfsSite) checkZones(t *testing.T) (content []byte) {
	content = s.exchangeWithJava(t, "/zone")
	startJournal(t, s.files, "/zone/open")
	assertContent(t, s.files, "/zone/open", []byte("one\n"))
	masterIsKilled(t, s.rm)

	storage, err := filesystem.CheckStorage(t.Context(), s.options, "/zone/staging")
	require.NoError(t, err)
	assert.Equal(t, filesystem.Storage{Zone: "/zone", ZoneKey: "zone-key"}, storage)
	storage, err = filesystem.CheckStorage(t.Context(), s.options, "/locked/staging")
	require.NoError(t, err)
	assert.ErrorIs(t, storage.Unusable, fs.ErrPermission)

	spec, _, err := specfile.Parse(strings.NewReader("services:\n  one: {resources: {memory: 128, vcores: 1}, script: exit}"), specfile.Options{})
	require.NoError(t, err)
	_, err = master.Submit(t.Context(), stagingIn(t, s.Cluster, "/locked/staging").rm, spec, "")
	assert.ErrorContains(t, err, `with the key "locked-key"`)
	assert.ErrorContains(t, err, "set BOBBIN_STAGING to a folder outside the zone")
	return content
}
