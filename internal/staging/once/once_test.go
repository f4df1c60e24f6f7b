package once

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const key = "Day 2026/01/31 ✓"

// world is a cluster that remembers one ended application, in virtual time.
type world struct {
	*testing.T
	rm    *rmclient.Client
	turns atomic.Int32 // calls of Request.Submit
	mu    sync.Mutex
	notes []string
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) { test(newWorld(t, "")) })
}

func newWorld(t *testing.T, stagingRoot string) *world {
	listener := memnet.Listen()
	running, err := cluster.Start(cluster.Options{
		Listener: listener, Dir: t.TempDir(), NoProcesses: true, RM: rm.Config{Retain: 1},
		Nodes: cluster.Uniform(1, records.Resource{MemoryMiB: 1024, VCores: 1}),
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, running.Close()) })
	client, err := rmclient.New(rmclient.Options{Cluster: running.URL, Secret: running.Secret, Dial: listener.Dial, Staging: stagingRoot})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return &world{T: t, rm: client}
}

func (w *world) submission() records.Submission {
	id, _, err := w.rm.NewApplication(w.Context())
	require.NoError(w, err)
	return records.Submission{ID: id, Name: "job", Type: "JOB", Unmanaged: true}
}

// request submits as am.Submit does, after a while spent on shipping files.
func (w *world) request(shipping time.Duration) Request {
	return Request{Key: key, Submit: func(ctx context.Context) (records.ApplicationID, error) {
		w.turns.Add(1)
		submission := w.submission()
		err := clock.Sleep(ctx, shipping)
		if err == nil {
			err = ClaimIn(ctx).Commit(ctx, submission)
		}
		if err == nil {
			err = w.rm.Submit(ctx, submission)
		}
		return submission.ID, err
	}, Note: func(sentence string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notes = append(w.notes, sentence)
	}}
}

func (w *world) submit() Result {
	result, err := Submit(w.Context(), w.rm, w.request(0))
	require.NoError(w, err)
	return result
}

func (w *world) newClient() *client {
	area, err := staging.Open(w.Context(), site.Config(w.rm.Options()), w.rm)
	require.NoError(w, err)
	c, err := newClient(w.Context(), w.rm, area, w.request(0))
	require.NoError(w, err)
	return c
}

// claim takes the first step for a client that then shows no sign of life.
func (w *world) claim() *Claim {
	_, claim, err := w.newClient().joinOrClaim(w.Context(), true)
	require.NoError(w, err)
	require.NotNil(w, claim)
	return claim
}

func (w *world) live() (ids []records.ApplicationID) {
	apps, err := w.rm.Applications(w.Context(), records.ApplicationFilter{})
	require.NoError(w, err)
	for _, app := range apps {
		if !app.State.Ended() {
			ids = append(ids, app.ID)
		}
	}
	return ids
}

// forget ends an application, if it exists, and pushes it out of the cluster's memory.
func (w *world) forget(id records.ApplicationID) {
	other := w.submission()
	require.NoError(w, w.rm.Kill(w.Context(), id, ""))
	require.NoError(w, w.rm.Submit(w.Context(), other))
	require.NoError(w, w.rm.Kill(w.Context(), other.ID, ""))
	_, err := w.rm.Application(w.Context(), id)
	require.ErrorIs(w, err, records.ErrNotFound)
}

// race returns the one application that several clients at once must agree on.
func (w *world) race(shipping time.Duration) records.ApplicationID {
	results := make([]Result, 8)
	var clients sync.WaitGroup
	for i := range results {
		clients.Go(func() {
			var err error
			results[i], err = Submit(w.Context(), w.rm, w.request(shipping))
			assert.NoError(w, err)
		})
	}
	clients.Wait()
	for _, result := range results {
		assert.Equal(w, results[0].ID, result.ID)
	}
	assert.Equal(w, []records.ApplicationID{results[0].ID}, w.live())
	return results[0].ID
}

func TestOnlyOneOfRacingClientsSubmitsHoweverLongItTakes(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.race(silenceLimit + 2*time.Second)
		assert.EqualValues(w, 1, w.turns.Load())

		require.NoError(w, w.rm.Kill(w.Context(), first, ""))
		assert.NotEqual(w, first, w.race(0))
		assert.EqualValues(w, 2, w.turns.Load())
	})
}

func TestAClientMayStopAfterAnyStep(t *testing.T) {
	for done, name := range []string{"claiming", "recording the id", "sending it"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				stopped, submission := w.claim(), w.submission()
				steps := []func() error{
					func() error { return stopped.Commit(w.Context(), submission) },
					func() error { return w.rm.Submit(w.Context(), submission) },
				}
				for _, step := range steps[:done] {
					require.NoError(w, step())
				}
				winner := w.race(0)
				sent := done == len(steps)
				assert.Equal(w, sent, winner == submission.ID)

				// It was not dead after all, and goes on.
				stopped.client.Submit = func(context.Context) (id records.ApplicationID, err error) {
					for _, step := range steps[done:] {
						if err := step(); err != nil {
							return id, err
						}
						assert.Equal(w, []records.ApplicationID{winner}, w.live(), "not even briefly")
					}
					return submission.ID, nil
				}
				if _, err := stopped.submit(w.Context()); sent {
					assert.NoError(w, err)
				} else {
					assert.ErrorIs(w, err, errTakenOver)
				}
				assert.Equal(w, winner, w.submit().ID)
			})
		})
	}
}

func TestAClientThatOutsleepsItsPlaceholderWithdraws(t *testing.T) {
	inWorld(t, func(w *world) {
		stopped, submission := w.claim(), w.submission()
		require.NoError(w, stopped.Commit(w.Context(), submission))
		winner := w.submit().ID
		w.forget(submission.ID)

		stopped.client.Submit = func(ctx context.Context) (records.ApplicationID, error) {
			return submission.ID, w.rm.Submit(ctx, submission)
		}
		_, err := stopped.submit(w.Context())
		assert.ErrorIs(w, err, errTakenOver)
		assert.Equal(w, []records.ApplicationID{winner}, w.live())
	})
}

func TestImpatientClientsDoNotKeepADeadClaimAlive(t *testing.T) {
	inWorld(t, func(w *world) {
		w.claim()
		var patient sync.WaitGroup
		patient.Go(func() { w.submit() })
		for range 3 {
			ctx, cancel := context.WithTimeout(w.Context(), silenceLimit/2)
			_, _ = Submit(ctx, w.rm, w.request(0)) // The last may join.
			cancel()
		}
		assert.Len(w, w.live(), 1)
		patient.Wait()
	})
}

func TestAFailedSubmitFreesTheKeyAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, failure := range []error{records.ErrInvalid, errors.New("cut off")} {
			began, request := time.Now(), w.request(0)
			request.Submit = func(ctx context.Context) (records.ApplicationID, error) {
				return records.ApplicationID{}, errors.Join(ClaimIn(ctx).Commit(ctx, w.submission()), failure)
			}
			_, err := Submit(w.Context(), w.rm, request)
			require.ErrorIs(w, err, failure)
			result := w.submit()
			assert.Nil(w, result.Earlier)
			assert.Less(w, time.Since(began), silenceLimit)
			require.NoError(w, w.rm.Kill(w.Context(), result.ID, ""))
		}
	})
}

func TestAKeyOutlivesTheClustersMemory(t *testing.T) {
	inWorld(t, func(w *world) {
		failed := w.submit().ID
		w.forget(failed)
		second := w.submit()
		assert.Nil(w, second.Earlier)
		require.Len(w, w.notes, 1)
		assert.Contains(w, w.notes[0], "no longer knows "+failed.String())

		require.NoError(w, w.newClient().folder.NoteSuccess(w.Context(), second.ID, time.Now()))
		w.forget(second.ID)
		third := w.submit()
		assert.True(w, third.Forgotten)
		assert.Equal(w, second.ID, third.ID)
		assert.Equal(w, records.Succeeded, third.Earlier.FinalStatus)
		assert.Empty(w, w.live())
	})
}

func TestClustersThatShareARootHaveKeysOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := filesystem.LocalURL(t.TempDir())
		one := newWorld(t, root)
		require.NoError(t, clock.Sleep(t.Context(), time.Second)) // A cluster's ids hold the time of its start.
		two := newWorld(t, root)
		submitAt := func(w *world, address string) Result {
			c := w.newClient()
			c.cluster = []string{address}
			result, err := c.run(t.Context())
			require.NoError(t, err)
			return result
		}

		first, second := submitAt(one, "rm1:8032"), submitAt(two, "rm2:8032")
		assert.Nil(t, second.Earlier)
		assert.Equal(t, second.ID, submitAt(two, "rm2:8032").ID)
		assert.Equal(t, first.ID, submitAt(one, "0.0.0.0:8032").ID, "the same cluster by another address")
	})
}
