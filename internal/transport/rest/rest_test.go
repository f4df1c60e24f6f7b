package rest_test

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

var small = records.Resource{MemoryMiB: 128, VCores: 1}

// world is a one-node cluster on virtual time, behind a network that can misbehave.
type world struct {
	*testing.T
	cluster *cluster.Cluster
	rm      *rest.RM
	nm      *rest.NM
	// lose is how many of the next replies are dropped after their calls took effect.
	lose atomic.Int32
	// down refuses calls, and mute takes them and never answers.
	down, mute atomic.Bool
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w, listener := &world{T: t}, memnet.Listen()
		var err error
		w.cluster, err = cluster.Start(cluster.Options{
			Listener: listener, Nodes: cluster.Uniform(1, small.Times(8)), NoProcesses: true, Wrap: w.wrap,
			RM: rm.Config{TokenGrace: time.Minute},
		})
		require.NoError(t, err)
		defer w.cluster.Close()
		config := site.Config{Cluster: w.cluster.URL, Secret: w.cluster.Secret}
		config.Dial, config.RetryFor = listener.Dial, 10*time.Second
		w.rm, w.nm = rest.NewRM(config), rest.NewNM(config)
		defer w.rm.Close()
		defer w.nm.Close()
		test(w)
	})
}

func (w *world) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		switch {
		case w.down.Load():
			panic(http.ErrAbortHandler)
		case w.mute.Load():
			next.ServeHTTP(httptest.NewRecorder(), r)
			<-r.Context().Done()
		case w.lose.Load() > 0 && r.URL.Path != wire.ProofRoute:
			w.lose.Add(-1)
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			next.ServeHTTP(reply, r)
		}
	})
}

func (w *world) submit() records.ApplicationID {
	id, _, err := w.rm.NewApplication(w.Context())
	require.NoError(w, err)
	require.NoError(w, w.rm.Submit(w.Context(), records.Submission{ID: id, Unmanaged: true}))
	return id
}

func (w *world) connect() transport.Master {
	attempt, token, err := w.rm.MasterToken(w.Context(), w.submit())
	require.NoError(w, err)
	master := w.rm.Master(attempt, token)
	w.Cleanup(func() { master.Close() })
	return master
}

func (w *world) register() transport.Master {
	master := w.connect()
	_, err := master.Register(w.Context(), records.RegisterRequest{})
	require.NoError(w, err)
	return master
}

func ask(count int) records.AllocateRequest {
	return records.AllocateRequest{Asks: []records.Ask{{Priority: 1, RequestID: 1, Location: records.AnyLocation, Count: count, Resource: small}}}
}

// starts returns a batch that starts count new grants.
func (w *world) starts(count int) (batch []transport.Start) {
	reply, err := w.register().Allocate(w.Context(), ask(count))
	require.NoError(w, err)
	require.Len(w, reply.Granted, count)
	w.nm.SetToken(reply.NodeTokens[0])
	for _, container := range reply.Granted {
		batch = append(batch, transport.Start{Container: container, Launch: records.Launch{Command: []string{"true"}}})
	}
	return batch
}

func TestCallsWhoseRepliesAreLostTakeEffectOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx := w.Context()
		id, _, err := w.rm.NewApplication(ctx)
		require.NoError(w, err)
		w.lose.Store(2)
		require.NoError(w, w.rm.Submit(ctx, records.Submission{ID: id, Unmanaged: true}))
		assert.Equal(w, 1, w.cluster.RM.Metrics().Submitted)
		w.lose.Store(2)
		require.NoError(w, w.rm.Kill(ctx, id, ""))

		master := w.register()
		w.lose.Store(2)
		reply, err := master.Allocate(ctx, ask(3))
		require.NoError(w, err)
		assert.Len(w, reply.Granted, 3)
		assert.Equal(w, 3, w.cluster.RM.Metrics().Containers)

		w.lose.Store(2)
		finished, err := master.Finish(ctx, records.FinishRequest{Status: records.Succeeded})
		require.NoError(w, err)
		assert.True(w, finished)
	})
}

func TestCallsThatCannotBeRepeatedSayWhatHappened(t *testing.T) {
	inWorld(t, func(w *world) {
		master := w.connect()
		w.lose.Store(1)
		_, err := master.Register(w.Context(), records.RegisterRequest{})
		assert.ErrorIs(w, err, records.ErrAlreadyRegistered)

		batch := w.starts(1)
		w.lose.Store(1)
		_, err = w.nm.Start(w.Context(), batch)
		assert.ErrorIs(w, err, records.ErrUnavailable)

		w.lose.Store(1)
		_, err = w.rm.AddNode(w.Context(), wire.NodeSpec{Capacity: small})
		assert.ErrorIs(w, err, records.ErrUnavailable)
		assert.Len(w, w.cluster.RM.Nodes(), 2)
	})
}

func TestAnOutageIsRiddenOutForRetryFor(t *testing.T) {
	inWorld(t, func(w *world) {
		w.down.Store(true)
		time.AfterFunc(9*time.Second, func() { w.down.Store(false) })
		_, err := w.rm.Info(w.Context())
		require.NoError(w, err)

		w.down.Store(true)
		began := time.Now()
		_, err = w.rm.Info(w.Context())
		assert.ErrorIs(w, err, records.ErrUnavailable)
		assert.WithinRange(w, time.Now(), began.Add(10*time.Second), began.Add(11*time.Second))

		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err = w.rm.Info(ctx)
		assert.ErrorIs(w, err, context.DeadlineExceeded)
	})
}

func TestAMuteServerIsUnavailable(t *testing.T) {
	inWorld(t, func(w *world) {
		batch := w.starts(1)
		w.mute.Store(true)
		_, err := w.nm.Stop(w.Context(), []records.Container{batch[0].Container})
		assert.ErrorIs(w, err, records.ErrUnavailable)
		_, err = w.rm.Info(w.Context())
		assert.ErrorIs(w, err, records.ErrUnavailable)
	})
}

func TestLongPollsEndWithNewsOrInTime(t *testing.T) {
	inWorld(t, func(w *world) {
		master := w.register()
		known := w.cluster.RM.Applications(records.ApplicationFilter{})[0]
		began := time.Now()
		news, err := master.AwaitNews(w.Context())
		require.NoError(w, err)
		assert.False(w, news)
		same, err := w.rm.AwaitChange(w.Context(), known)
		require.NoError(w, err)
		assert.Equal(w, known.State, same.State)
		assert.Equal(w, 2*wire.LongPoll, time.Since(began))

		time.AfterFunc(time.Second, func() { assert.NoError(w, w.cluster.RM.Kill(known.ID, "")) })
		changed, err := w.rm.AwaitChange(w.Context(), known)
		require.NoError(w, err)
		assert.Equal(w, records.ApplicationKilled, changed.State)
		news, err = master.AwaitNews(w.Context())
		require.NoError(w, err)
		assert.True(w, news)
		assert.Equal(w, 2*wire.LongPoll+time.Second, time.Since(began))
	})
}

func TestAMasterSwitchesToItsRolledToken(t *testing.T) {
	inWorld(t, func(w *world) {
		attentive, deaf := w.register(), w.register()
		w.cluster.RM.Do((*rm.Core).RollTokens)
		_, err := attentive.Allocate(w.Context(), records.AllocateRequest{})
		require.NoError(w, err)
		time.Sleep(2 * time.Minute)
		_, err = attentive.Nodes(w.Context())
		assert.NoError(w, err)
		_, err = deaf.Nodes(w.Context())
		assert.ErrorIs(w, err, records.ErrDenied)
	})
}

func TestRefusalsKeepYARNsClassAndTheServersReason(t *testing.T) {
	inWorld(t, func(w *world) {
		request := ask(1)
		request.Asks[0].Resource.MemoryMiB = 1 << 20
		_, err := w.register().Allocate(w.Context(), request)
		assert.ErrorIs(w, err, records.ErrInvalidResource)
		var refusal *records.ServerError
		require.ErrorAs(w, err, &refusal)
		assert.Equal(w, "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException", refusal.Exception)
		assert.Contains(w, refusal.Message, "1 GiB")
	})
}

func TestProgressThatJSONCannotHoldIsClamped(t *testing.T) {
	inWorld(t, func(w *world) {
		master := w.register()
		for i, test := range [][2]float64{{math.NaN(), 0}, {math.Inf(1), 1}, {math.Inf(-1), 0}} {
			_, err := master.Allocate(w.Context(), records.AllocateRequest{ResponseID: int32(i), Progress: test[0]})
			require.NoError(w, err)
			assert.Equal(w, test[1], w.cluster.RM.Applications(records.ApplicationFilter{})[0].Progress)
		}
	})
}

func TestOnlyTheLaunchesThatCannotBeSentFail(t *testing.T) {
	inWorld(t, func(w *world) {
		batch := w.starts(5)
		batch[0].Launch.Command = []string{"echo", "caf\xe9"}
		batch[1].Launch.Env = map[string]string{"HALF": strings.Repeat("x", wire.MaxBody/2)}
		batch[2].Launch.Env = batch[1].Launch.Env
		batch[3].Launch.Env = map[string]string{"WHOLE": strings.Repeat("x", wire.MaxBody)}
		errs, err := w.nm.Start(w.Context(), batch)
		require.NoError(w, err)
		require.Len(w, errs, 5)
		assert.ErrorContains(w, errs[0], "UTF-8")
		assert.ErrorIs(w, errs[3], records.ErrInvalid)
		assert.Equal(w, []error{nil, nil, nil}, []error{errs[1], errs[2], errs[4]})
	})
}
