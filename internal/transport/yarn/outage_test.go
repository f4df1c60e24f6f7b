package yarn

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

func active(call ipctest.Call) { call.Reply(reporting(pb.YarnApplicationState_RUNNING)) }

// refuseWhile makes every RPC port refuse connections while down reports true for its host.
func (p *pair) refuseWhile(down func(host string) bool) {
	dial := p.config.Dial
	p.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if down(records.NodeID(address).Host()) {
			return nil, fmt.Errorf("%s refused", address)
		}
		return dial(ctx, network, address)
	}
}

// serveWeb gives the hosts a web service. It answers with the body that reply returns, or with 404 for
// an empty one. A reply of "frozen" is never sent.
func (p *pair) serveWeb(reply func(host string, request *http.Request) string) {
	dial := p.config.Dial
	p.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, isWeb := strings.CutSuffix(address, ":8088")
		if !isWeb {
			return dial(ctx, network, address)
		}
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			request, err := http.ReadRequest(bufio.NewReader(server))
			if err != nil {
				return
			}
			switch body := reply(host, request); body {
			case "frozen":
				_, _ = io.Copy(io.Discard, server)
			case "":
				fmt.Fprint(server, "HTTP/1.0 404 Not Found\r\n\r\n")
			default:
				fmt.Fprint(server, "HTTP/1.0 200 OK\r\n\r\n"+body)
			}
		}()
		return client, nil
	}
}

// asCommand sets the times that the bobbin command does, and returns its log.
func (p *pair) asCommand() *bytes.Buffer {
	var log bytes.Buffer
	p.config.RetryFor, p.config.RetryOutageFor = site.DefaultRetryFor, retry.Outage
	p.config.Logger = hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Warn})
	return &log
}

func TestAFrozenManagerCostsHalfASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(ipctest.Call) {}, "b": func(call ipctest.Call) {
			call.Reply(&pb.AllocateResponse{ResponseId: new(int32(8))})
		}})
		cluster.serveWeb(func(host string, _ *http.Request) string {
			return map[string]string{"a": "frozen", "b": `{"app":{"resourceRequests":[{"numContainers":3}]}}`}[host]
		})
		client := openRM(t, cluster.config)
		line := client.Master(someAttempt, records.Token{Identifier: []byte("token")})
		defer line.Close()

		began := time.Now()
		for range 3 {
			response, err := line.Allocate(t.Context(), records.AllocateRequest{ResponseID: 7})
			require.NoError(t, err)
			assert.EqualValues(t, 8, response.ResponseID)
		}
		assert.Equal(t, retry.Silence, time.Since(began))

		asks, err := client.(*rm).asksFromWeb(t.Context(), someAttempt.Application)
		require.NoError(t, err)
		assert.Equal(t, 3, asks[0].Count)
		assert.Equal(t, 2*retry.Silence, time.Since(began))
	})
}

func TestAStandbyIsAskedAgainWhileTheOldManagerIsFrozen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takesOver := time.Now().Add(12 * time.Second)
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(ipctest.Call) {}, "b": active})
		cluster.refuseWhile(func(host string) bool { return host == "b" && time.Now().Before(takesOver) })
		_, err := openRM(t, cluster.config).Application(t.Context(), someAttempt.Application)
		require.NoError(t, err)
		assert.LessOrEqual(t, time.Since(takesOver), retry.Silence)
	})
}

func TestASlowManagerIsAskedOnceAndHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
			calls.Add(1)
			time.Sleep(50 * time.Second)
			active(call)
		}})
		_, err := openRM(t, cluster.config).Application(t.Context(), someAttempt.Application)
		require.NoError(t, err)
		assert.EqualValues(t, 1, calls.Load())
	})
}

func TestAManagerThatHasAnsweredIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := newPair(t, map[string]func(ipctest.Call){"a": active})
		log := cluster.asCommand()
		var back time.Time
		cluster.refuseWhile(func(string) bool { return time.Now().Before(back) })
		client := openRM(t, cluster.config)
		callDuring := func(outage time.Duration) (time.Duration, error) {
			client.(*rm).failover.reconnect()
			began := time.Now()
			back = began.Add(outage)
			_, err := client.Application(t.Context(), someAttempt.Application)
			return time.Since(began), err
		}
		_, err := callDuring(0)
		require.NoError(t, err)
		assert.Empty(t, log.String())

		_, err = callDuring(14 * time.Minute)
		require.NoError(t, err)
		assert.Contains(t, log.String(), "waiting for the resource manager at a:8032 or b:8032")
		assert.Equal(t, 14, strings.Count(log.String(), "still waiting"), "once a minute")

		took, err := callDuring(time.Hour)
		require.ErrorIs(t, err, records.ErrUnavailable)
		assert.Equal(t, 15*time.Minute, took)
	})
}

func TestOnlyAFailoverMakesAFirstCallWait(t *testing.T) {
	for name, test := range map[string]struct {
		states map[string]string
		waits  bool
	}{
		"failover":       {map[string]string{"b": "STANDBY"}, true},
		"cluster down":   {nil, false},
		"wrong RPC port": {map[string]string{"a": "ACTIVE", "b": "STANDBY"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				cluster := newPair(t, map[string]func(ipctest.Call){"b": active})
				cluster.asCommand()
				cluster.refuseWhile(func(string) bool { return time.Since(began) < time.Minute })
				cluster.serveWeb(func(host string, _ *http.Request) string {
					return `{"clusterInfo":{"haState":"` + test.states[host] + `"}}`
				})
				_, err := openRM(t, cluster.config).Application(t.Context(), someAttempt.Application)
				if test.waits {
					assert.NoError(t, err)
				} else {
					assert.ErrorIs(t, err, records.ErrUnavailable)
					assert.Equal(t, 10*time.Second, time.Since(began))
				}
			})
		})
	}
}

func TestAttemptLimitPrefersTheManagersOwnSettings(t *testing.T) {
	const global, usual = "yarn.resourcemanager.am.global.max-attempts", "yarn.resourcemanager.am.max-attempts"
	for name, test := range map[string]struct {
		served   map[string]string
		limit    int
		property string
	}{
		"global":     {map[string]string{global: "7", usual: "3"}, 7, global},
		"no global":  {map[string]string{usual: "3"}, 3, usual},
		"not served": {nil, 5, usual},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newPair(t, nil)
			cluster.config.HadoopConf[usual] = "5"
			cluster.serveWeb(func(_ string, request *http.Request) string {
				if value := test.served[request.URL.Query().Get("name")]; value != "" {
					return `{"property":{"value":"` + value + `"}}`
				}
				return ""
			})
			limit, property := AttemptLimit(t.Context(), cluster.config)
			assert.Equal(t, test.limit, limit)
			assert.Equal(t, test.property, property)
		})
	}
}

func TestAnAbsentKDCIsNoRefusal(t *testing.T) {
	err := translate(fmt.Errorf("%w: %w", ipc.ErrLogin, kerberos.ErrNoKDC))
	assert.ErrorIs(t, err, records.ErrUnavailable)
	assert.NotErrorIs(t, err, records.ErrDenied)
}
