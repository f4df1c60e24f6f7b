package yarn

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

func refusesToken(call ipctest.Call) {
	call.Throw("org.apache.hadoop.security.token.SecretManager$InvalidToken", "Invalid AMRMToken")
}

func registersIn(queue string) func(ipctest.Call) {
	return func(call ipctest.Call) { call.Reply(&pb.RegisterApplicationMasterResponse{Queue: &queue}) }
}

func TestAMasterFindsTheServerThatTakesItsToken(t *testing.T) {
	t.Setenv("CONTAINER_ID", records.NewContainerID(someAttempt, 0, 1).String())
	t.Setenv("NM_HOST", "node")
	for name, test := range map[string]struct {
		setting        string
		manager, proxy func(ipctest.Call)
		want           string
		dials          int32
	}{
		"no proxy":                   {"", registersIn("direct"), nil, "direct", 1},
		"a proxy that no file names": {"", refusesToken, registersIn("proxy"), "proxy", 2},
		"a proxy":                    {"yarn.nodemanager.amrmproxy.enabled", refusesToken, registersIn("proxy"), "proxy", 1},
		"distributed scheduling":     {"yarn.nodemanager.distributed-scheduling.enabled", refusesToken, registersIn("proxy"), "proxy", 1},
		"a token left alone":         {"yarn.nodemanager.amrmproxy.enabled", registersIn("direct"), refusesToken, "direct", 2},
		"a node without the proxy":   {"yarn.nodemanager.amrmproxy.enabled", registersIn("direct"), nil, "direct", 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newPair(t, map[string]func(ipctest.Call){"a": test.manager, "node": test.proxy})
				cluster.config.HadoopConf[proxyAddressKey] = "0.0.0.0:8049"
				if test.setting != "" {
					cluster.config.HadoopConf[test.setting] = "true"
				}
				line := openRM(t, cluster.config).Master(someAttempt, records.Token{Identifier: []byte("token")})
				defer line.Close()
				for range 2 {
					registration, err := line.Register(t.Context(), records.RegisterRequest{})
					require.NoError(t, err)
					assert.Equal(t, test.want, registration.Queue)
				}
				assert.Equal(t, test.dials, cluster.dials.Load())
			})
		})
	}
}

func TestATokenThatNobodyTakesIsNotCalledExpired(t *testing.T) {
	t.Setenv("CONTAINER_ID", records.NewContainerID(someAttempt, 0, 1).String())
	t.Setenv("NM_HOST", "node")
	synctest.Test(t, func(t *testing.T) {
		line := openRM(t, newPair(t, map[string]func(ipctest.Call){"a": refusesToken}).config).Master(someAttempt, records.Token{Identifier: []byte("token")})
		defer line.Close()
		_, err := line.Register(t.Context(), records.RegisterRequest{})
		assert.ErrorIs(t, err, records.ErrDenied)
		assert.ErrorContains(t, err, proxyAddressKey)
		assert.NotContains(t, err.Error(), "expired")
	})
}

func TestProxyAddress(t *testing.T) {
	nodeFiles := t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", nodeFiles)
	assert.Equal(t, "node:8049", proxyAddress(nil, "node"))
	require.NoError(t, os.WriteFile(filepath.Join(nodeFiles, "yarn-site.xml"),
		[]byte("<configuration><property><name>"+proxyAddressKey+"</name><value>0.0.0.0:7</value></property></configuration>"), 0o600))
	assert.Equal(t, "node:7", proxyAddress(nil, "node"))
	for setting, want := range map[string]string{"0.0.0.0:9": "node:9", "gateway:9": "node:9", "localhost:9": "localhost:9", "127.0.0.1:9": "127.0.0.1:9"} {
		assert.Equal(t, want, proxyAddress(conf.Conf{proxyAddressKey: setting}, "node"))
	}
}

func TestAnUnknownHostIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls, dials atomic.Int32
		config := newPair(t, nil).config
		config.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
			if dials.Add(1) < 3 {
				return nil, &net.DNSError{Name: address, IsNotFound: true}
			}
			return ipctest.Connect(func(call ipctest.Call) {
				if calls.Add(1) < 3 {
					call.Throw("java.net.UnknownHostException", "node7")
				} else {
					registersIn("q")(call)
				}
			}), nil
		}
		line := openRM(t, config).Master(someAttempt, records.Token{Identifier: []byte("token")})
		defer line.Close()
		registration, err := line.Register(t.Context(), records.RegisterRequest{})
		require.NoError(t, err)
		assert.Equal(t, "q", registration.Queue)
	})
}

func TestEveryAskNamesItsExecutionType(t *testing.T) {
	for _, location := range []string{records.AnyLocation, "/rack", "host"} {
		assert.NotNil(t, encodeAsk(records.Ask{Location: location}).ExecutionTypeRequest.ExecutionType)
	}
}

func TestOnlyAnOldManagerMeansThatNodesCheckVirtualMemory(t *testing.T) {
	for exception, want := range map[string]bool{
		"": false, "org.apache.hadoop.ipc.RpcNoSuchMethodException": true, "org.apache.commons.lang3.NotImplementedException": false,
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
				if exception == "" {
					call.Reply(&pb.GetClusterNodeAttributesResponse{})
				} else {
					call.Throw(exception, "no")
				}
			}})
			info, err := openRM(t, cluster.config).Info(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, info.ChecksVirtualMemory, exception)
			assert.Equal(t, want, cluster.config.Knowing(info).FitGoProgram(128) > 128, exception)
		})
	}
}
