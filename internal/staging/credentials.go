package staging

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// Credentials returns the token file with which a secure cluster's nodes and containers reach HDFS
// for the user: to fetch files, to keep the journal, to aggregate logs, and for the extra URLs. The
// resource manager renews the tokens, and cancels them at the end. Without Kerberos it is empty.
func (a *Area) Credentials(ctx context.Context, m *Manifest, extra []string) ([]byte, error) {
	hadoop := conf.Conf(a.cfg.HadoopConf)
	if !a.cfg.Capabilities().NeedsHadoopLogin || !hadoop.Kerberos() {
		return nil, nil
	}
	locations := append([]string{filesystem.Address(m.Folder), "/", hadoop.Get("yarn.nodemanager.remote-app-log-dir", "/")}, extra...)
	for _, file := range m.Files {
		locations = append(locations, filesystem.Address(file.URL))
	}
	services := map[string]bool{}
	for _, location := range locations {
		// A viewfs:// root lies on no one filesystem, and so needs no token.
		if address, err := filesystem.Resolve(hadoop, location); err == nil && address.Scheme == "hdfs" {
			services[address.Host] = true
		} else if slices.Contains(extra, location) {
			return nil, fmt.Errorf("cannot get a token for %s: only hdfs:// URLs have tokens that Bobbin can fetch", conf.WithoutPasswords(location))
		}
	}
	var credentials tokens.Credentials
	for _, authority := range slices.Sorted(maps.Keys(services)) {
		issued, err := filesystem.DelegationTokens(ctx, filesystemOptions(a.cfg), authority)
		if err != nil {
			return nil, fmt.Errorf("getting a token for hdfs://%s: %w", authority, err)
		}
		credentials.Tokens = append(credentials.Tokens, issued...)
	}
	return credentials.Marshal(), nil
}
