package staging

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/keystore"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

// The secrets that a master's token file has where yarn.resourcemanager.application-https.policy
// is LENIENT or STRICT.
const (
	keyStoreSecret    = "yarn.application.am.keystore"
	keyPasswordSecret = "yarn.application.am.keystore.password"
	trustStoreSecret  = "yarn.application.am.truststore"
)

// WebProxies returns the base URLs of YARN's web proxy: its own if it runs apart, and otherwise the
// resource managers'. A cluster that is not Hadoop's has none.
func (m *Manifest) WebProxies() (proxies []*url.URL, apart bool, err error) {
	if !m.Site().Capabilities().NeedsHadoopLogin {
		return nil, false, nil
	}
	hadoop := conf.Conf(m.HadoopConf)
	managers, err := hadoop.ResourceManagers()
	if err != nil {
		return nil, false, err
	}
	for _, manager := range managers {
		address, err := url.Parse(manager.Web)
		if err != nil {
			return nil, false, err
		}
		proxies = append(proxies, address)
	}
	// A resource manager runs the proxy itself if the proxy's address is its own.
	own := hadoop.Get("yarn.web-proxy.address", "")
	if own == "" || slices.ContainsFunc(proxies, func(manager *url.URL) bool { return strings.EqualFold(manager.Host, own) }) {
		return proxies, false, nil
	}
	address, err := url.Parse(proxies[0].Scheme + "://" + own)
	if err != nil {
		return nil, false, fmt.Errorf("yarn.web-proxy.address: %w", err)
	}
	return []*url.URL{address}, true, nil
}

// Administrators reports whether the cluster applies ACLs and, if so, who passes every one.
func (m *Manifest) Administrators() (administrators records.ACL, enforced bool) {
	hadoop := conf.Conf(m.HadoopConf)
	if !hadoop.Bool("yarn.acl.enable", false) {
		return records.ACL{}, false
	}
	// The value is users, a space, and groups, so it must not be trimmed.
	text, set := hadoop["yarn.admin.acl"]
	if !set || strings.TrimSpace(text) == "*" {
		text = "*"
	}
	users, groups, _ := strings.Cut(text, " ")
	return records.ACL{Users: splitNames(users), Groups: splitNames(groups)}, true
}

func splitNames(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// TrackingTLS returns the settings with which a master serves its tracking page to the web proxy,
// and to no other caller. It returns nil if the page must be plain HTTP: the resource manager has
// issued no keys, or the proxy runs apart from it and so would not trust them.
func (m *Manifest) TrackingTLS() (*tls.Config, error) {
	proxies, apart, err := m.WebProxies()
	if err != nil || apart || len(proxies) == 0 {
		return nil, err
	}
	// The node also unpacks these into files, but a user's variables can hide where.
	credentials, err := tokens.FromEnvironment()
	if err != nil {
		return nil, err
	}
	if credentials.Secret(keyStoreSecret) == nil {
		return nil, nil
	}
	config, err := trackingTLS(credentials.Secret(keyStoreSecret), string(credentials.Secret(keyPasswordSecret)), credentials.Secret(trustStoreSecret))
	if err != nil {
		return nil, fmt.Errorf("the resource manager's keys for the tracking page: %w", err)
	}
	return config, nil
}

func trackingTLS(keyStore []byte, password string, trustStore []byte) (*tls.Config, error) {
	keys, keysErr := keystore.Parse(keyStore)
	trust, trustErr := keystore.Parse(trustStore)
	if err := errors.Join(keysErr, trustErr); err != nil {
		return nil, err
	}
	pair, err := keys.KeyPair(password)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12,
		// The proxy shows the authority's own certificate. To accept any that the authority has signed
		// would let in other applications' masters.
		ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !slices.ContainsFunc(trust.Trusted, state.PeerCertificates[0].Equal) {
				return errors.New("the caller's certificate is not that of YARN's web proxy")
			}
			return nil
		},
	}, nil
}

// HideTrackingKeys keeps the programs that this process starts from inheriting the variables in
// which a YARN node gives a master the keys of TrackingTLS, and their passwords.
func (m *Manifest) HideTrackingKeys() (err error) {
	if m.Site().Capabilities().NeedsHadoopLogin {
		for _, name := range []string{"KEYSTORE_FILE_LOCATION", "KEYSTORE_PASSWORD", "TRUSTSTORE_FILE_LOCATION", "TRUSTSTORE_PASSWORD"} {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}
