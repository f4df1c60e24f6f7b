package am_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/staging/inprocess"
	"github.com/bobbin/bobbin/internal/testing/yarnfront"
	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// A chaosRun is one seed of a chaos test, on one transport.
type chaosRun struct {
	*testing.T
	seed uint64
	// front is nil for a master that speaks REST.
	front *yarnfront.Front
}

// forChaosSeeds runs each seed in a bubble: count of them over REST, and half as many over the YARN transport.
func forChaosSeeds(t *testing.T, count uint64, run func(chaosRun)) {
	t.Run("rest", func(t *testing.T) {
		am.ForSeeds(t, count, func(seed uint64) {
			synctest.Test(t, func(t *testing.T) { run(chaosRun{T: t, seed: seed}) })
		})
	})
	t.Run("yarn", func(t *testing.T) {
		am.ForSeeds(t, count/2, func(seed uint64) {
			// The front's own client repeats most calls to nodes, which would hide the replies that chaos drops.
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 100))
			front := &yarnfront.Front{LoseNodeReply: func() bool {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(15) == 0
			}}
			synctest.Test(t, func(t *testing.T) { run(chaosRun{t, seed, front}) })
		})
	})
}

// asYARN returns the options with which an attempt reaches the cluster through the front.
func (r chaosRun) asYARN(cluster *amtest.Cluster, attempt records.AttemptID, token records.Token) rmclient.Options {
	config := site.Config(cluster.Client().Options())
	config.RetryFor = -1 // A dropped reply has to reach the master as one.
	rm, nm := rest.NewRM(config), rest.NewNM(config)
	master := rm.Master(attempt, token)
	ctx, cancel := context.WithCancel(context.Background())
	r.Cleanup(func() {
		cancel()
		assert.NoError(r, errors.Join(master.Close(), rm.Close(), nm.Close()))
	})
	return r.front.Serve(ctx, yarnfront.Backend{Attempt: attempt, RM: rm, Master: master, NM: nm})
}

// master is amtest's Cluster.Master, on the run's transport.
func (r chaosRun) master(cluster *amtest.Cluster, options am.Options) *am.Master {
	if r.front == nil {
		return cluster.Master(options)
	}
	id, _, err := cluster.Client().NewApplication(r.Context())
	require.NoError(r, err)
	require.NoError(r, cluster.Client().Submit(r.Context(), records.Submission{ID: id, Unmanaged: true}))
	attempt, token, err := cluster.Client().MasterToken(r.Context(), id)
	require.NoError(r, err)
	yarn := r.asYARN(cluster, attempt, token)
	yarn.Staging = filesystem.LocalURL(r.TempDir()) // A restart on YARN needs a file there.
	client, err := rmclient.New(yarn)
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, client.Close()) })
	master, err := am.StartUnmanaged(r.Context(), client, attempt, token, options)
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, master.Close()) })
	return master
}

// submit is amtest's Cluster.Submit, for masters that connect on the run's transport.
func (r chaosRun) submit(cluster *amtest.Cluster, app am.Application, run func(context.Context) error) records.ApplicationID {
	return cluster.Submit(app, func(ctx context.Context) error {
		if master, _ := inprocess.From(ctx); r.front != nil {
			master.Cluster = r.asYARN(cluster, master.Attempt, master.Token)
			ctx = inprocess.With(ctx, master)
		}
		return run(ctx)
	})
}
