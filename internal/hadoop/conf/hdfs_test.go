package conf

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withHA adds name services, each with name nodes on the hosts NAME-1 and NAME-2.
func withHA(c Conf, services ...string) Conf {
	for _, name := range services {
		maps.Copy(c, Conf{
			"dfs.ha.namenodes." + name:        "nn1,nn2",
			nameNodeKey + "." + name + ".nn1": name + "-1:8020", nameNodeKey + "." + name + ".nn2": name + "-2:8020",
		})
	}
	return c
}

func TestOwnHDFS(t *testing.T) {
	for name, c := range map[string]struct {
		conf Conf
		want string
	}{
		"one name node":         {Conf{nameNodeKey: " cluster-m:9000\n"}, "cluster-m:9000"},
		"one with no port":      {Conf{nameNodeKey: "cluster-m"}, "cluster-m:8020"},
		"one name service":      {withHA(Conf{"dfs.nameservices": "main"}, "main"), "main"},
		"by its former name":    {withHA(Conf{"dfs.federation.nameservices": "main"}, "main"), "main"},
		"a service without HA":  {Conf{"dfs.nameservices": "ns", nameNodeKey + ".ns": "nn:1"}, "nn:1"},
		"a leftover address":    {withHA(Conf{"dfs.nameservices": "main", nameNodeKey: "main-1:8020"}, "main"), "main"},
		"a service not defined": {withHA(Conf{"dfs.nameservices": "gone,main"}, "main"), "main"},
		"the internal one":      {withHA(Conf{"dfs.nameservices": "far,main", "dfs.internal.nameservices": "main"}, "far", "main"), "main"},
		"federation":            {withHA(Conf{"dfs.nameservices": "a,b", "dfs.internal.nameservices": "b, a"}, "a", "b"), "b"},
		"this machine's":        {withHA(Conf{"dfs.nameservices": "a,b", "dfs.nameservice.id": "b"}, "a", "b"), "b"},
		"the one beside the RM": {withHA(Conf{"dfs.nameservices": "far,main", rmPrefix + "hostname": "MAIN-2"}, "far", "main"), "main"},
		"a lone one beside it":  {withHA(Conf{"dfs.nameservices": "far", nameNodeKey: "rm:1", rmPrefix + "hostname": "rm"}, "far"), "rm:1"},
	} {
		got, err := c.conf.OwnHDFS()
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
		assert.True(t, c.conf.NamesHDFS(got), name)
	}
}

func TestOwnHDFSIsNotGuessed(t *testing.T) {
	for _, c := range []Conf{{}, {nameNodeKey: "0.0.0.0:8020"}, {nameNodeKey: "${unset}:8020"}} {
		_, err := c.OwnHDFS()
		assert.ErrorContains(t, err, "names no HDFS", c)
	}
	_, err := withHA(Conf{"dfs.nameservices": "a,b"}, "a", "b").OwnHDFS()
	assert.ErrorContains(t, err, "hdfs://a and hdfs://b, and no dfs.internal.nameservices")
}

func TestNamesHDFS(t *testing.T) {
	c := Conf{"fs.defaultFS": "HDFS://own:1/", MountTablePrefix + "t.link./a": " hdfs://linked/a", MountTablePrefix + "t.link./b": "s3a://bucket"}
	for authority, want := range map[string]bool{"own:1": true, "linked": true, "bucket": false, "own:2": false} {
		assert.Equal(t, want, c.NamesHDFS(authority), authority)
	}
}
