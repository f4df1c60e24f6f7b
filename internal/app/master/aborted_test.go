package master

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// answeringNodes gives a fixed answer about an earlier attempt's container.
type answeringNodes struct {
	Cluster
	succeeded bool
	err       error
}

func (n answeringNodes) SucceededAnyway(_ context.Context, container records.Container) (bool, error) {
	if container.NodeAddress == "" {
		return false, errors.New("no address")
	}
	return n.succeeded, n.err
}

func TestAnInstanceThatIsAbortedBetweenAttemptsRunsAgainUnlessItHadSucceeded(t *testing.T) {
	for name, test := range map[string]struct {
		answer answeringNodes
		runs   int32
	}{
		"it had succeeded":   {answeringNodes{succeeded: true}, 1},
		"it was stopped":     {answeringNodes{}, 2},
		"the node is silent": {answeringNodes{err: errors.New("no answer")}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var runs atomic.Int32
				h := newHarness(t, "services: {job: {script: work, resources: {memory: 128}}}", amtest.Options{Run: func(ctx context.Context, _ amtest.Container) records.ExitStatus {
					runs.Add(1)
					pause(ctx, time.Minute)
					return records.ExitSuccess
				}})
				keepContainers(h)
				h.startAttempt()
				time.Sleep(30 * time.Second)
				h.stop()
				require.Error(t, <-h.ended)
				time.Sleep(time.Minute)

				connect := h.config.Connect
				h.config.Connect = func(ctx context.Context, options am.Options) (Cluster, error) {
					completed := options.Callbacks.Completed
					options.Callbacks.Completed = func(exit callbacks.Exit) {
						if runs.Load() > 1 {
							completed(exit)
							return
						}
						// YARN gives only the id. The callback waits for Connect to return.
						go completed(callbacks.Exit{Container: records.Container{ID: exit.Container.ID}, Status: records.ExitAborted, Fault: callbacks.ClusterFault})
					}
					nodes := test.answer
					var err error
					nodes.Cluster, err = connect(ctx, options)
					return nodes, err
				}
				h.startAttempt()
				assert.Equal(t, records.Succeeded, h.result().FinalStatus)
				assert.Equal(t, test.runs, runs.Load())
			})
		})
	}
}
