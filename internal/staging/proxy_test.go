package staging_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestWebProxyHosts(t *testing.T) {
	hostsOf := func(cluster string, conf map[string]string) []string {
		hosts, err := (&staging.Manifest{Cluster: cluster, HadoopConf: conf}).WebProxyHosts()
		require.NoError(t, err)
		return hosts
	}
	conf := map[string]string{
		"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.ha.rm-ids": "a,b",
		"yarn.resourcemanager.hostname.a": "one", "yarn.resourcemanager.hostname.b": "two",
		"yarn.resourcemanager.webapp.address.b": "two-web:8088",
	}
	assert.Equal(t, []string{"one", "two-web"}, hostsOf(site.YARN, conf))
	conf["yarn.web-proxy.address"] = "proxy:9046"
	assert.Equal(t, []string{"proxy"}, hostsOf(site.YARN, conf))
	assert.Empty(t, hostsOf("http://127.0.0.1:8088", nil))
}
