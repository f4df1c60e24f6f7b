package yarn

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

var someAttempt = records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 2}, Number: 1}

func openRM(t *testing.T, config site.Config) transport.RM {
	client, err := NewRM(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// pair is a site whose resource managers are the hosts a and b, in memory. A host with no handler is down.
type pair struct {
	config site.Config
	dials  atomic.Int32
}

func newPair(t *testing.T, hosts map[string]func(ipctest.Call)) *pair {
	p := &pair{}
	var err error
	p.config, err = site.Resolve(site.Config{
		Cluster: site.YARN, User: "alice", RetryFor: 5 * time.Minute,
		HadoopConf: map[string]string{
			"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.ha.rm-ids": "a,b",
			"yarn.resourcemanager.hostname.a": "a", "yarn.resourcemanager.hostname.b": "b",
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			p.dials.Add(1)
			if handle := hosts[records.NodeID(address).Host()]; handle != nil {
				return ipctest.Connect(handle), nil
			}
			return nil, errors.New("connection refused")
		},
	})
	require.NoError(t, err)
	return p
}

func reporting(state pb.YarnApplicationState) *pb.GetApplicationReportResponse {
	return &pb.GetApplicationReportResponse{ApplicationReport: &pb.ApplicationReport{YarnApplicationState: &state}}
}

func TestCallsMoveToTheActiveManagerAndStay(t *testing.T) {
	for name, first := range map[string]func(ipctest.Call){
		"down":     nil,
		"standby":  func(call ipctest.Call) { call.Throw("org.apache.hadoop.ipc.StandbyException", "not active") },
		"crashing": func(call ipctest.Call) { call.HangUp(nil) },
		"hung":     func(ipctest.Call) {},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newPair(t, map[string]func(ipctest.Call){"a": first, "b": func(call ipctest.Call) { call.Reply(reporting(pb.YarnApplicationState_RUNNING)) }})
				client := openRM(t, cluster.config)
				for range 3 {
					report, err := client.Application(t.Context(), someAttempt.Application)
					require.NoError(t, err)
					assert.Equal(t, records.ApplicationRunning, report.State)
				}
				assert.EqualValues(t, 2, cluster.dials.Load())
			})
		})
	}
}

func TestCallsGiveUpAfterRetryForNamingEachManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := newPair(t, nil)
		began := time.Now()
		_, err := openRM(t, cluster.config).Info(t.Context())
		assert.ErrorIs(t, err, records.ErrUnavailable)
		assert.ErrorContains(t, err, "a:8032: connection refused")
		assert.ErrorContains(t, err, "b:8032: connection refused")
		assert.Equal(t, cluster.config.RetryFor, time.Since(began))
		assert.Less(t, cluster.dials.Load(), int32(2*310), "at most a round a second")
	})
}

func TestARefusalIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
			call.Throw("org.apache.hadoop.security.token.SecretManager$InvalidToken", "token has expired\n\tat some.Frame")
		}})
		_, err := openRM(t, cluster.config).Nodes(t.Context())
		assert.ErrorIs(t, err, records.ErrDenied)
		assert.EqualError(t, err, "token has expired (the token has expired or was cancelled: submit the application again)")
		assert.EqualValues(t, 1, cluster.dials.Load())
	})
}

func TestAllocateRepeatsItselfAfterALostReplyAndLogsInAgainAfterARoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var requests []string
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
			var request pb.AllocateRequest
			assert.NoError(t, call.Decode(&request))
			mu.Lock()
			defer mu.Unlock()
			switch requests = append(requests, request.String()); len(requests) {
			case 1:
				call.HangUp(nil)
			case 2:
				call.Reply(&pb.AllocateResponse{AmRmToken: &pb.Token{Identifier: []byte("new")}})
			default:
				call.Reply(&pb.AllocateResponse{})
			}
		}})
		line := openRM(t, cluster.config).Master(someAttempt, records.Token{Identifier: []byte("old")})
		defer line.Close()

		_, err := line.Allocate(t.Context(), records.AllocateRequest{ResponseID: 7, Asks: []records.Ask{{Location: "*", Count: 3}}})
		require.NoError(t, err)
		assert.Equal(t, requests[0], requests[1])
		assert.Equal(t, "new", string(line.(*master).token.Identifier))

		before := cluster.dials.Load()
		for range 2 {
			_, err = line.Allocate(t.Context(), records.AllocateRequest{})
			require.NoError(t, err)
		}
		assert.Equal(t, before+1, cluster.dials.Load())
	})
}

func TestANullPointerInAllocateIsTheAttemptsEndOnlyIfTheManagerThenSaysSo(t *testing.T) {
	for _, ended := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
				switch {
				case calls.Add(1) == 1:
					call.Throw("java.lang.NullPointerException", "")
				case ended:
					call.Throw("org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException", "not in the ApplicationMasterService cache")
				default:
					call.Reply(&pb.AllocateResponse{})
				}
			}})
			line := openRM(t, cluster.config).Master(someAttempt, records.Token{Identifier: []byte("token")})
			defer line.Close()
			_, err := line.Allocate(t.Context(), records.AllocateRequest{})
			require.Error(t, err)
			assert.Equal(t, ended, errors.Is(err, records.ErrAttemptEnded), err)
		})
	}
}

func TestSubmitIsRepeatedIfTheManagerForgetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var submissions atomic.Int32
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
			switch {
			case call.Method == "submitApplication":
				submissions.Add(1)
				call.Reply(&pb.SubmitApplicationResponse{})
			case submissions.Load() == 1:
				call.Throw("org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException", "no such application")
			default:
				call.Reply(reporting(pb.YarnApplicationState_ACCEPTED))
			}
		}})
		require.NoError(t, openRM(t, cluster.config).Submit(t.Context(), records.Submission{ID: someAttempt.Application, Unmanaged: true}))
		assert.EqualValues(t, 2, submissions.Load())
	})
}

func TestALongWaitPollsTwiceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var polls atomic.Int32
		ends := time.Now().Add(100 * time.Second)
		cluster := newPair(t, map[string]func(ipctest.Call){"a": func(call ipctest.Call) {
			if polls.Add(1); time.Now().Before(ends) {
				call.Reply(reporting(pb.YarnApplicationState_RUNNING))
			} else {
				call.Reply(reporting(pb.YarnApplicationState_FINISHED))
			}
		}})
		report, err := openRM(t, cluster.config).AwaitChange(t.Context(), records.ApplicationReport{State: records.ApplicationRunning})
		require.NoError(t, err)
		assert.Equal(t, records.ApplicationFinished, report.State)
		assert.LessOrEqual(t, time.Since(ends), 500*time.Millisecond)
		assert.InDelta(t, 225, polls.Load(), 25)
	})
}

func TestANodeThatDoesNotAnswerIsUnavailableAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := newPair(t, nil).config
		config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		nodes := NewNM(config)
		defer nodes.Close()
		batch := []records.Container{{Node: "n:1"}}
		_, err := nodes.Stop(t.Context(), batch)
		assert.ErrorIs(t, err, records.ErrDenied, "with no token")

		nodes.SetToken(records.NodeToken{Node: "n:1", Token: records.Token{Identifier: []byte("id")}})
		began := time.Now()
		_, err = nodes.Stop(t.Context(), batch)
		assert.ErrorIs(t, err, records.ErrUnavailable)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, nodeDialTimeout, time.Since(began))
	})
}
