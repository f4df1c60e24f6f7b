package staging

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

// Credentials returns the token file with which a secure cluster's nodes and containers reach HDFS
// for the user: to fetch files, to keep the journal, to aggregate logs, and for the extra URLs. The
// resource manager renews the tokens. Without Kerberos it is empty.
func (a *Area) Credentials(ctx context.Context, m *Manifest, extra []string) ([]byte, error) {
	if !a.needsTokens() {
		return nil, nil
	}
	credentials, _, err := a.fetchTokens(ctx, m, extra)
	return credentials.Marshal(), err
}

// MasterCredentials is Credentials for a master that a node launches. It adds the user's keytab, if
// the master may have one, and rewrites the manifest to say how long the tokens last.
func (a *Area) MasterCredentials(ctx context.Context, m *Manifest, extra []string) ([]byte, error) {
	if !a.needsTokens() {
		return nil, nil
	}
	credentials, filesystems, err := a.fetchTokens(ctx, m, extra)
	if err != nil {
		return nil, err
	}
	keys, err := login.New(a.cfg.Login()).KeysForMaster()
	if err != nil {
		return nil, err
	}
	if keys != nil {
		credentials.Secrets = append(credentials.Secrets, keys.Secret())
		m.Version, m.TokenFilesystems = manifestVersionWithKeys, filesystems
	}
	if m.Tokens, err = a.lifeOf(credentials, keys != nil); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return credentials.Marshal(), a.Folder(m.Application).WriteFile(ctx, manifestName, encoded)
}

func (a *Area) needsTokens() bool {
	return a.cfg.Capabilities().NeedsHadoopLogin && conf.Conf(a.cfg.HadoopConf).Kerberos()
}

// fetchTokens returns the tokens that the user holds and may pass on, with new ones for the
// filesystems that have none. It also returns those filesystems' authorities.
func (a *Area) fetchTokens(ctx context.Context, m *Manifest, extra []string) (_ tokens.Credentials, filesystems []string, _ error) {
	needed, err := tokenFilesystems(a.cfg.HadoopConf, m, extra)
	if err != nil {
		return tokens.Credentials{}, nil, err
	}
	held, err := login.New(a.cfg.Login()).HeldTokens()
	if err != nil {
		return tokens.Credentials{}, nil, err
	}
	// The resource manager refuses an application that brings a token which has ended. Its own token
	// is for the master alone, and is added with the submission.
	credentials := tokens.Credentials{Tokens: slices.DeleteFunc(slices.Clone(held), func(token tokens.Token) bool {
		life, known := token.Delegation()
		return token.Kind == tokens.KindRM || known && time.Now().After(life.End)
	})}
	for _, authority := range slices.Sorted(maps.Keys(needed)) {
		issued, err := filesystem.DelegationTokens(ctx, filesystemOptions(a.cfg), authority)
		switch {
		case len(held) > 0 && !needed[authority] && errors.Is(err, records.ErrDenied):
			a.cfg.Logger.Warn("the token file has no token for hdfs://" + authority + ", so containers cannot use it, and no logs can be aggregated there")
		case err != nil:
			return tokens.Credentials{}, nil, fmt.Errorf("getting a token for hdfs://%s: %w", authority, err)
		default:
			credentials, filesystems = credentials.With(issued...), append(filesystems, authority)
		}
	}
	return credentials, filesystems, nil
}

// tokenFilesystems returns the authority of each HDFS that an application may use, and whether it
// is certain to. Other kinds of filesystem, such as object stores, have no tokens for Bobbin to
// fetch: nodes reach them with credentials of their own.
func tokenFilesystems(hadoop conf.Conf, m *Manifest, extra []string) (map[string]bool, error) {
	certain := map[string]bool{}
	add := func(location string, isCertain bool) (onHDFS bool) {
		// A viewfs:// root may lie on no one filesystem, and then needs no token.
		address, err := filesystem.Resolve(hadoop, location)
		if onHDFS = err == nil && address.Scheme == "hdfs"; onHDFS {
			certain[address.Host] = certain[address.Host] || isCertain
		}
		return onHDFS
	}
	add(filesystem.Address(m.Folder), true)
	for _, file := range m.Files {
		add(filesystem.Address(file.URL), true)
	}
	for _, location := range extra {
		if !add(location, true) && !isDefaultFilesystem(hadoop, location) {
			return nil, fmt.Errorf("cannot get a token for %s: only hdfs:// URLs have tokens that Bobbin can fetch", conf.WithoutPasswords(location))
		}
	}
	add("/", false)
	for _, root := range logRoots(hadoop) {
		add(strings.TrimSuffix(root, "/")+"/"+m.User, false)
	}
	return certain, nil
}

func isDefaultFilesystem(hadoop conf.Conf, location string) bool {
	address, err := filesystem.Resolve(hadoop, location)
	root, rootErr := filesystem.Resolve(hadoop, "/")
	return cmp.Or(err, rootErr) == nil && address.Scheme == root.Scheme && address.Host == root.Host
}

// logRoots returns the folders under which nodes may aggregate logs. Each format may have its own.
func logRoots(hadoop conf.Conf) []string {
	common := hadoop.Get("yarn.nodemanager.remote-app-log-dir", "/tmp/logs")
	formats := hadoop.List("yarn.log-aggregation.file-formats")
	if len(formats) == 0 {
		formats = []string{"TFile"}
	}
	var roots []string
	for _, format := range formats {
		roots = append(roots, hadoop.Get("yarn.log-aggregation."+format+".remote-app-log-dir", common))
	}
	return roots
}
