package staging

import (
	"net/url"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
)

// WebProxyHosts returns the hosts from which YARN's web proxy calls a master: its own if it runs
// apart, and otherwise the resource managers'. A cluster that is not Hadoop's has none.
func (m *Manifest) WebProxyHosts() ([]string, error) {
	if !m.Site().Capabilities().NeedsHadoopLogin {
		return nil, nil
	}
	hadoop := conf.Conf(m.HadoopConf)
	var addresses []string
	if apart := hadoop.Get("yarn.web-proxy.address", ""); apart != "" {
		addresses = []string{"//" + apart}
	} else {
		managers, err := hadoop.ResourceManagers()
		if err != nil {
			return nil, err
		}
		for _, manager := range managers {
			addresses = append(addresses, manager.Web)
		}
	}
	var hosts []string
	for _, address := range addresses {
		parsed, err := url.Parse(address)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, parsed.Hostname())
	}
	return hosts, nil
}
