package reconcile

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func (w *world) setNode(host string, state records.NodeState) {
	w.UpdateNodes([]records.Node{node(host, state)})
	w.settle()
}

// failOn has an instance fail on a host often enough to earn it a ban.
func (w *world) failOn(host, name string) {
	for range maxHostFailures {
		w.grant(host)
		w.exit(name, 1)
		w.wait(longestBackoff + localityWait)
	}
}

func TestReplacementPrefersItsNodeAndThenRelaxes(t *testing.T) {
	w := newWorld(t, "web: instances: 2")
	w.grant("a", "c")
	w.forgetLog()
	w.exit("web_1", records.ExitPreempted)
	w.wait(localityWait - 1)
	w.expect("request 1 web on c")
	w.wait(1)
	w.grant("d")
	w.expect("cancel 1 web", "request 1 web", "launch web_1 on d")
}

func TestReplacementNeedNotWaitAtAll(t *testing.T) {
	w := newWorld(t, "web: max_restarts: 1, restart_delay: 0s, locality_wait: 0s")
	w.grant("a")
	w.forgetLog()
	w.exit("web_0", 1)
	w.wait(0)
	w.expect("request 1 web")
}

func TestReplacementDoesNotWaitForALostNode(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	w.grant("a")
	w.forgetLog()
	w.setNode("a", records.NodeLost)
	w.exit("web_0", records.ExitAborted)
	w.expect("request 1 web")
}

func TestAntiAffinityAsksForOneFreeHostAtATime(t *testing.T) {
	w := newWorld(t, "web: instances: 5, anti_affinity: true")
	w.grant("b", "d")
	w.expect("request 1 web on a,b,c,d", "request 1 web on a,c,d", "launch web_0 on b", "request 1 web on a,c", "launch web_1 on d")
	w.setNode("a", records.NodeLost)
	w.grant("c")
	w.expect("cancel 1 web", "request 1 web on c", "launch web_2 on c")
	assert.Equal(t, []string{"2 web: With anti_affinity each instance needs a host of its own, and none is left: 3 can run this service."}, w.why())
	w.setNode("e", records.NodeRunning)
	w.expect("request 1 web on e")
}

func TestAntiAffinityGoesByWhatNoLabelMeans(t *testing.T) {
	labelled := func(host, label string, nonExclusive bool) records.Node {
		n := node(host, records.NodeRunning)
		n.Labels, n.NonExclusive = []string{label}, nonExclusive
		return n
	}
	w := newWorld(t, "web: instances: 2, anti_affinity: true")
	w.UpdateNodes([]records.Node{labelled("a", "core", true), labelled("b", "gpu", false)})
	hosts := func() (hosts []string) {
		for _, n := range w.nodes.open(w.services[0]) {
			hosts = append(hosts, n.ID.Host())
		}
		return hosts
	}
	assert.Equal(t, []string{"a", "c", "d"}, hosts())
	w.SetDefaultLabel("gpu")
	assert.Equal(t, []string{"b"}, hosts())
}

func TestAntiAffinityCountsContainersThatAreStillStopping(t *testing.T) {
	w := newWorld(t, "web: anti_affinity: true, nodes: [a]")
	w.grant("a")
	w.slowNodes = true
	w.do(w.scaleTo("web", 0))
	w.do(w.scaleTo("web", 1))
	assert.Empty(t, w.asked)
	w.exit("web_0", records.ExitAborted)
	assert.Len(t, w.asked, 1)
}

func TestAntiAffinityTriesRelaxedNodesFirst(t *testing.T) {
	w := newWorld(t, "web: anti_affinity: true, nodes: [c], relax_locality: true")
	w.wait(localityWait)
	w.expect("request 1 web on c", "cancel 1 web", "request 1 web on a,b,c,d")
}

func TestFailingHostIsBannedForAWhile(t *testing.T) {
	w := newWorld(t, "web: max_restarts: -1")
	w.failOn("a", "web_0")
	assert.Equal(t, map[string]bool{"a": true}, w.blacklist)
	assert.Equal(t, []string{"a"}, w.Status().Blacklisted)
	w.wait(blacklistTime)
	assert.Empty(t, w.blacklist)
}

func TestAtMostHalfTheHostsAreBanned(t *testing.T) {
	w := newWorld(t, "web: max_restarts: -1")
	for _, host := range w.hosts {
		w.failOn(host, "web_0")
	}
	assert.Equal(t, map[string]bool{"a": true, "b": true}, w.blacklist)
	w.setNode("c", records.NodeLost)
	w.setNode("d", records.NodeLost)
	assert.Equal(t, map[string]bool{"a": true}, w.blacklist)
	w.setNode("b", records.NodeLost)
	assert.Empty(t, w.blacklist)
}

func TestBanIsLiftedForAServiceThatNeedsTheHost(t *testing.T) {
	for keys, instances := range map[string]int{"nodes: [a]": 1, "anti_affinity: true": 4, "gang: true": 13} {
		w := newWorld(t, "web: max_restarts: -1", "other: instances: 0, "+keys)
		w.failOn("a", "web_0")
		w.do(w.scaleTo("other", instances-1))
		require.NotEmpty(t, w.blacklist, keys)
		w.do(w.scaleTo("other", instances))
		assert.Empty(t, w.blacklist, keys)
	}
}

func TestGangStartsWholeOrGivesBack(t *testing.T) {
	w := newWorld(t, "mpi: instances: 3, gang: true")
	w.grant("a", "b")
	w.wait(gangPatience - 1)
	w.expect("request 3 mpi")
	assert.Contains(t, w.why(), "2 mpi: Held until the other 1 of the gang are granted.")
	w.wait(time.Minute)
	w.expect("cancel 1 mpi", "release unused on b", "release unused on a", "request 3 mpi")
	w.grant("a", "b", "c")
	assert.Equal(t, 3, w.service("mpi").Running)
}

func TestGangThatKeepsGrowingIsNotGivenBack(t *testing.T) {
	w := newWorld(t, "mpi: instances: 20, gang: true")
	for range 20 {
		w.wait(time.Second)
		w.grant("a")
	}
	assert.Equal(t, 20, w.service("mpi").Running)
}

func TestTwoGangsOfSixShareTenSlots(t *testing.T) {
	for seed := range 50 {
		apps := []*world{newWorld(t, "mpi: instances: 6, gang: true"), newWorld(t, "mpi: instances: 6, gang: true")}
		for range seed + 1 { // Their random waits differ, as those of two masters do.
			apps[0].random.Uint64()
		}
		for tick := 0; apps[0].Outcome() == nil || apps[1].Outcome() == nil; tick++ {
			require.Less(t, tick, 3000, "seed %d", seed)
			// The cluster takes turns between them, which is the worst it can do.
			for _, w := range slices.Repeat(apps, 10) {
				if len(w.asked) > 0 && len(apps[0].live)+len(apps[1].live) < 10 {
					w.grant("a")
				}
			}
			for _, w := range apps {
				running := w.service("mpi").Running
				require.Contains(t, []int{0, 6}, running)
				for _, id := range w.liveIDs()[:running] {
					w.complete(id, 0)
				}
				w.settle()
				w.wait(100 * time.Millisecond)
			}
		}
	}
}

func TestAllocationTimeoutFailsWithTheReason(t *testing.T) {
	w := newWorld(t, "db: ready: {port: 1}", "web: instances: 3, allocation_timeout: 1m, depends: [db]")
	w.grant("a")
	w.wait(time.Hour) // Waiting for a dependency does not count.
	w.do(w.Ready(w.id("db_0"), w.now))
	w.grant("a")
	w.wait(time.Minute - 1)
	require.Nil(t, w.Outcome())
	w.wait(1)
	assert.Equal(t, "Service web failed: 2 of 3 instances got no container within the allocation_timeout of 1m0s. The queue is full.", w.Outcome().Diagnostics)
	assert.Empty(t, w.asked)
}

func TestAllocationTimeoutSpansAGangsRounds(t *testing.T) {
	w := newWorld(t, "mpi: instances: 2, gang: true, allocation_timeout: 1m")
	for range 60 {
		if len(w.asked) == 2 {
			w.grant("a")
		}
		w.wait(time.Second)
	}
	assert.Contains(t, w.Outcome().Diagnostics, "2 of 2 instances got no container")
	assert.Empty(t, w.live)
}

func TestRefusedRequestFailsAtOnce(t *testing.T) {
	w := newWorld(t, "big: instances: 2", "spare: allow_failures: true")
	w.Refused("spare", "no such label", w.now)
	w.settle()
	require.Nil(t, w.Outcome())
	assert.Equal(t, api.ServiceFailed, w.service("spare").State)
	w.Refused("big", "the largest container is 1 MiB", w.now)
	assert.Equal(t, "Service big failed: the cluster refused the request: the largest container is 1 MiB", w.Outcome().Diagnostics)
}

func TestAnInheritedBanIsShownAndLiftedLikeAnyOther(t *testing.T) {
	w := newWorld(t, "web: max_restarts: -1")
	w.failOn("a", "web_0")
	w.blacklist["b"] = true // The cluster has heard of this one, though the master died before it could note it.
	w.restart()
	assert.Equal(t, []string{"a", "b"}, w.Status().Blacklisted)
	w.setNode("d", records.NodeLost)
	assert.Equal(t, map[string]bool{"a": true}, w.blacklist)
	w.wait(blacklistTime)
	assert.Empty(t, w.blacklist)
	assert.Empty(t, w.Status().Blacklisted)
}
