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

// forChaosSeeds runs each seed in a bubble: count of them over REST, and a quarter as many over the YARN
// transport. A run returns how often it reached what it is about, so that a test cannot pass by never doing so.
func forChaosSeeds(t *testing.T, count uint64, run func(chaosRun) (reached int)) {
	for name, count := range map[string]uint64{"rest": count, "yarn": count / 4} {
		t.Run(name, func(t *testing.T) {
			seeds, reached := 0, 0
			am.ForSeeds(t, count, func(seed uint64) {
				seeds++
				synctest.Test(t, func(t *testing.T) {
					r := chaosRun{T: t, seed: seed}
					if name == "yarn" {
						r.front = lossyFront(seed)
					}
					reached += run(r)
				})
			})
			assert.True(t, seeds < 4 || reached >= seeds, "%d seeds reached their subject only %d times", seeds, reached)
		})
	}
}

// lossyFront loses some of the nodes' replies. The front's own client repeats most calls to nodes,
// which hides the replies that chaos drops.
func lossyFront(seed uint64) *yarnfront.Front {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 100))
	return &yarnfront.Front{LoseNodeReply: func() bool {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(15) == 0
	}}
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
