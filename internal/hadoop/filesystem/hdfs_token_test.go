package filesystem

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

const kmsURI = "kms://http@localhost:9600/kms"

// holding returns the options of a process that has only tokens, on a cluster whose HDFS has a KMS.
func holding(t *testing.T, held ...tokens.Token) Options {
	file := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(file, tokens.Credentials{Tokens: held}.Marshal(), 0o600))
	return Options{Login: login.Options{
		TokenFile: file, Logger: hclog.NewNullLogger(),
		Conf: conf.Conf{
			"hadoop.security.authentication": "kerberos", "ipc.client.fallback-to-simple-auth-allowed": "true",
			"dfs.ha.namenodes.pair": "a", "dfs.namenode.rpc-address.pair.a": "localhost:1",
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return ipctest.Connect(func(call ipctest.Call) {
				call.Reply(&hdfspb.GetServerDefaultsResponse{ServerDefaults: &hdfspb.FsServerDefaults{KeyProviderUri: new(kmsURI)}})
			}), nil
		},
	}}
}

func TestATokenIsChosenByKindAndService(t *testing.T) {
	for name, test := range map[string]struct {
		authority string
		token     tokens.Token
		found     bool
	}{
		"by IP address, as Java names it":    {"localhost:8020", tokens.Token{Kind: tokens.KindHDFS, Service: "127.0.0.1:8020"}, true},
		"by host name, whatever it leads to": {"LocalHost", tokens.Token{Kind: tokens.KindHDFS, Service: "localhost:8020"}, true},
		"by name service":                    {"pair", tokens.Token{Kind: tokens.KindHDFS, Service: "ha-hdfs:pair"}, true},
		"not by alias":                       {"localhost:8020", tokens.Token{Kind: tokens.KindHDFS, Alias: "localhost:8020", Service: "127.0.0.9:8020"}, false},
		"not of another kind":                {"localhost:8020", tokens.Token{Kind: tokens.KindRM, Service: "127.0.0.1:8020"}, false},
	} {
		remote, err := newHDFS(holding(t, test.token), test.authority)
		require.NoError(t, err)
		token, err := remote.nameNodeToken(t.Context())
		require.NoError(t, err)
		assert.Equal(t, test.found, token != nil, name)
	}
}

func TestHeldTokensArePassedOn(t *testing.T) {
	token := func(kind, service string) tokens.Token {
		return tokens.Token{Alias: service, Identifier: []byte("i"), Password: []byte("p"), Kind: kind, Service: service}
	}
	ofHDFS := []tokens.Token{token(tokens.KindHDFS, "127.0.0.1:8020"), token(tokens.KindHDFS, "localhost:8020")}
	for _, service := range []string{kmsURI, "127.0.0.1:9600"} {
		want := append([]tokens.Token{token(tokens.KindKMS, service)}, ofHDFS...)
		got, err := DelegationTokens(t.Context(), holding(t, append(want, token(tokens.KindHDFS, "ha-hdfs:other"))...), "localhost")
		require.NoError(t, err)
		assert.ElementsMatch(t, want, got)
	}

	var log bytes.Buffer
	options := holding(t, ofHDFS...)
	options.Login.Logger = hclog.New(&hclog.LoggerOptions{Output: &log})
	got, err := DelegationTokens(t.Context(), options, "localhost")
	require.NoError(t, err)
	assert.Equal(t, ofHDFS, got)
	assert.Contains(t, log.String(), "no token for the KMS")
}
