//go:build yarnmatrix

package scheduler

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Each of the test cluster's two nodes has room for 32 containers, in memory and in vcores alike.
var (
	fairNode      = records.Resource{MemoryMiB: 8192, VCores: 64, Named: map[string]int64{"yarn.io/gpu": 2}}
	fairContainer = records.Resource{MemoryMiB: 256, VCores: 2}
)

const fairContainers = 64

// A fairQueue is what Hadoop's web service says of a queue.
type fairQueue struct {
	QueueName, SchedulingPolicy                     string
	MaxApps                                         int
	Preemptable                                     bool
	MinResources, MaxResources, SteadyFairResources fairResource
	FairResources, UsedResources, DemandResources   fairResource
	ChildQueues                                     struct{ Queue []fairQueue }
}

type fairResource struct {
	Memory               int64
	ResourceInformations struct{ ResourceInformation []struct{ Value int64 } }
}

// amounts are memory, vcores and GPUs.
func (r fairResource) amounts() (all vector) {
	for _, resource := range r.ResourceInformations.ResourceInformation {
		all = append(all, resource.Value)
	}
	return all
}

// A fairSite is a real Fair scheduler and ours, with the same allocation file and nodes.
type fairSite struct {
	*testing.T
	web    string
	client *rmclient.Client
	ours   *cluster
}

func TestMatrixPoolsAreThoseOfTheFairScheduler(t *testing.T) {
	hadoop := yarntest.Start(t, yarntest.Options{
		Variants: []yarntest.Variant{yarntest.Fair, yarntest.NoHDFS, yarntest.Resources},
		// A reservation would give a node's next container to whoever asked first.
		Settings: []string{"yarn.nodemanager.resource.cpu-vcores=64", "yarn.scheduler.reservation-threshold.increment-multiple=100"},
	})
	hadoop.Setenv(t)
	site, err := conf.Load(hadoop.ConfDir)
	require.NoError(t, err)
	for _, name := range []string{"nested.xml", "dominant.xml"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join("testdata", name))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(hadoop.ConfDir, "fair-scheduler.xml"), text, 0o600))
			// After a mere reload, the queues that have gone still count in the steady shares.
			hadoop.Restart(t, yarntest.RM1)
			client, err := rmclient.New(rmclient.Options{Cluster: "yarn"})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, client.Close()) })

			s := fairSite{t, "http://" + site["yarn.resourcemanager.webapp.address"], client, newCluster(t, string(text), fairNode, fairNode)}
			s.ours.schedule()
			s.compareSettings()
			s.compareUnderLoad()
		})
	}
}

// await returns Hadoop's queues, by the names of our pools, once they meet a condition.
func (s fairSite) await(what string, condition func(map[string]fairQueue) bool) (queues map[string]fairQueue) {
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		response, err := http.Get(s.web + "/ws/v1/cluster/scheduler")
		require.NoError(t, err)
		defer response.Body.Close()
		var reply struct {
			Scheduler struct{ SchedulerInfo struct{ RootQueue fairQueue } }
		}
		require.NoError(t, json.NewDecoder(response.Body).Decode(&reply))
		queues = map[string]fairQueue{}
		for next := []fairQueue{reply.Scheduler.SchedulerInfo.RootQueue}; len(next) > 0; next = append(next[1:], next[0].ChildQueues.Queue...) {
			queues[PoolName(next[0].QueueName)] = next[0]
		}
		require.True(t, condition(queues), "the root is %+v", queues[RootQueue].UsedResources)
	}, 2*time.Minute, 100*time.Millisecond, what)
	return queues
}

func (s fairSite) compareSettings() {
	capacity := s.ours.capacity
	queues := s.await("both nodes", func(queues map[string]fairQueue) bool {
		return queues[RootQueue].SteadyFairResources.amounts().equal(capacity)
	})
	steady := s.ours.nominalShares(func(*pool) bool { return true })
	assert.Len(s, queues, len(steady))
	s.ours.root.walk(func(p *pool) {
		queue, found := queues[p.name]
		require.True(s, found, p.name)
		most := capacity.plus(nil, 1)
		most.cutTo(p.max, nil)
		assert.Equal(s, queue.MaxResources.amounts(), most, "maximum of %s", p.name)
		assert.True(s, p.min.equal(queue.MinResources.amounts()), "minimum of %s is %v", p.name, p.min)
		assert.Equal(s, queue.MaxApps, *cmp.Or(p.settings.MaxApplications, new(math.MaxInt32)), p.name)
		assert.Equal(s, queue.Preemptable, !p.preemption.Exempt, p.name)
		assert.Equal(s, queue.SchedulingPolicy == "FIFO", p.order == FIFO, p.name)
		assert.Equal(s, queue.SchedulingPolicy != "DRF", p.settings.MemoryOnly, p.name)
		for dim, amount := range queue.SteadyFairResources.amounts() {
			// Hadoop rounds at each level.
			assert.InDelta(s, amount, steady[p].at(dim), float64(Depth(p.name)), "steady share of %s in %s", p.name, s.ours.names[dim])
		}
	})

	// Only its RPC has weights, and Bobbin's client lists only leaves. A parent's shows in the shares.
	leaves, err := s.client.Pools(s.Context())
	require.NoError(s, err)
	require.Len(s, leaves, len(s.ours.pools))
	for _, leaf := range leaves {
		assert.InDelta(s, leaf.Weight, s.ours.report(leaf.Name).Weight, 1e-6, "weight of %s", leaf.Name)
	}
}

// compareUnderLoad has every queue but the default ask for the whole cluster while that one holds
// it, and then frees it all at once.
func (s fairSite) compareUnderLoad() {
	askForAll := func(queue string) *am.Master {
		// Hadoop would take a bare "default" to mean a queue named after the user.
		master, err := am.Unmanaged(s.Context(), s.client, am.Application{Name: queue, Queue: RootQueue + "." + queue}, am.Options{})
		require.NoError(s, err)
		s.Cleanup(func() { _ = master.Close() })
		for range fairContainers {
			master.Request(records.Request{Resource: fairContainer})
		}
		return master
	}
	holder := askForAll(DefaultPool)
	s.await("a full cluster", func(queues map[string]fairQueue) bool {
		return queues[DefaultPool].UsedResources.Memory == s.ours.capacity[memoryDim]
	})
	asking := without(append([]*pool{}, s.ours.pools...), s.ours.poolsByName[DefaultPool])
	for _, p := range asking {
		askForAll(p.name)
		s.ours.submitAsking(p.name, fairContainers, fairContainer)
		s.await("the demand of "+p.name, func(queues map[string]fairQueue) bool {
			return queues[p.name].DemandResources.Memory == min(queues[p.name].MaxResources.Memory, fairContainers*fairContainer.MemoryMiB)
		})
	}
	require.NoError(s, holder.Finish(s.Context(), records.Succeeded, ""))
	s.ours.schedule()
	queues := s.await("as many containers as ours", func(queues map[string]fairQueue) bool {
		idle := queues[DefaultPool]
		return idle.UsedResources.Memory == 0 && idle.FairResources.Memory == 0 && queues[RootQueue].UsedResources.Memory == s.ours.root.used[memoryDim]
	})
	for _, p := range asking {
		queue, ours := queues[p.name], s.ours.report(p.name)
		s.Logf("%s: Hadoop's share is %d MiB and its use %d; ours are %d and %d",
			p.name, queue.FairResources.Memory, queue.UsedResources.Memory, ours.Share.MemoryMiB, ours.Used.MemoryMiB)
		assert.InDelta(s, queue.FairResources.Memory, ours.Share.MemoryMiB, float64(Depth(p.name)), "share of %s", p.name)
		// The two may break a tie differently.
		assert.InDelta(s, queue.UsedResources.Memory, ours.Used.MemoryMiB, float64(fairContainer.MemoryMiB), "use of %s", p.name)
	}
}
