package conf

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResourceManagers(t *testing.T) {
	for name, c := range map[string]struct {
		conf Conf
		want []ResourceManager
	}{
		"nothing set": {Conf{}, []ResourceManager{{"", "localhost:8032", "localhost:8030", "http://localhost:8088"}}},
		"host name and HTTPS": {
			Conf{rmPrefix + "hostname": " rm\n", "yarn.http.policy": "HTTPS_ONLY"},
			[]ResourceManager{{"", "rm:8032", "rm:8030", "https://rm:8090"}},
		},
		"client address only": {
			Conf{rmPrefix + "address": "rm:8050", rmPrefix + "webapp.address": "0.0.0.0:80"},
			[]ResourceManager{{"", "rm:8050", "rm:8030", "http://rm:80"}},
		},
		"HA": {
			Conf{
				rmPrefix + "ha.enabled": "TRUE", rmPrefix + "ha.rm-ids": "a, b,", rmPrefix + "address": "ignored:1",
				rmPrefix + "hostname.a": "one", rmPrefix + "address.b": "[::1]:1", rmPrefix + "scheduler.address.b": "two",
			},
			[]ResourceManager{{"a", "one:8032", "one:8030", "http://one:8088"}, {"b", "[::1]:1", "two:8030", "http://[::1]:8088"}},
		},
	} {
		got, err := c.conf.ResourceManagers()
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestResourceManagerErrorsNameTheProperty(t *testing.T) {
	for want, c := range map[string]Conf{
		"ha.rm-ids is not set":                {rmPrefix + "ha.enabled": "true"},
		"set yarn.resourcemanager.hostname.a": {rmPrefix + "ha.enabled": "true", rmPrefix + "ha.rm-ids": "a"},
		"a variable that is not set":          {rmPrefix + "hostname": "${rm.host}"},
		`scheduler.address is "rm:port"`:      {rmPrefix + "scheduler.address": "rm:port"},
	} {
		_, err := c.ResourceManagers()
		assert.ErrorContains(t, err, want)
	}
}

func TestNameNodes(t *testing.T) {
	c := Conf{
		"dfs.ha.namenodes.main": "a,b", "dfs.namenode.rpc-address.main.a": "one:1", "dfs.namenode.rpc-address.main.b": "two",
		"dfs.namenode.rpc-address.single": "three:3", "dfs.ha.namenodes.broken": "a",
	}
	for authority, want := range map[string][]string{
		"main": {"one:1", "two:8020"}, "single": {"three:3"}, "host": {"host:8020"}, "host:9": {"host:9"},
	} {
		got, err := c.NameNodes(authority)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := c.NameNodes("broken")
	assert.ErrorContains(t, err, "dfs.namenode.rpc-address.broken.a")
}

func TestTypedValues(t *testing.T) {
	c := Conf{"n": " 250 ", "word": "soon", "fs.defaultFS": "nn:9000", "hadoop.rpc.protection": "Privacy, integrity"}
	assert.Equal(t, int64(250), c.Int("n", 1))
	assert.Equal(t, int64(1), c.Int("word", 1))
	assert.Equal(t, 250.0, c.Float("n", 1))
	assert.True(t, c.Bool("word", true))
	assert.Equal(t, "hdfs://nn:9000", c.DefaultFS())
	assert.Equal(t, []string{"privacy", "integrity"}, c.Protections())
}
