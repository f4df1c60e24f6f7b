package conformance

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// These run on every cluster. A cluster may refuse a feature, but then in the one way that the manual
// gives. The scenarios after them are for clusters that have the feature.
var schedulingScenarios = []scenario{
	{"constraints, or a refusal", constraintsOrRefusal},
	{"an opportunistic container, or a refusal", opportunisticOrRefusal},
	{"a resize, or a refusal", resizeOrRefusal},
	{"a priority, or a refusal", priorityOrRefusal},
	{"headroom, nodes and tracking URL", standing},
}

// These need two nodes in one rack, each with the attribute hostAttribute set to its host.
var placementScenarios = []scenario{
	{"anti-affinity", antiAffinity},
	{"affinity and cardinality", affinityAndCardinality},
	{"rack scope and another application's tags", rackScopeAndNamespaces},
	{"node attributes", nodeAttributes},
	{"constraints and the blacklist", constraintsAndBlacklist},
	{"cancelling requests with constraints", cancelConstrained},
}

const hostAttribute = "nm.yarn.io/host"

func tagged(tag string, constraints ...records.Constraint) records.Request {
	request := small
	request.AllocationTags, request.Constraints = []string{tag}, constraints
	return request
}

func constrained(constraints ...records.Constraint) records.Request {
	request := small
	request.Constraints = constraints
	return request
}

func memory(mebibytes int64) records.Resource { return records.Resource{MemoryMiB: mebibytes} }

// refused reports whether the cluster lacks a feature, and checks that the error names the setting.
func (s *testEnv) refused(err error, setting string) bool {
	s.Helper()
	if err == nil {
		return false
	}
	require.ErrorIs(s, err, errors.ErrUnsupported)
	assert.ErrorContains(s, err, setting)
	return true
}

func (s *testEnv) errorOf(future *am.Future[struct{}]) error {
	_, err := future.Wait(s.ctx)
	return err
}

// waits checks that a request is held back, and by what. A later plain request shows that the
// scheduler has had its turn.
func (s *testEnv) waits(m *am.Master, pending *am.Pending, reason string) {
	s.Helper()
	await(s, s.grant(m, small).Release())
	s.eventually(func(t *assert.CollectT) {
		why := pending.Why(s.ctx)
		require.NotNil(s, why, "it has settled")
		assert.Contains(t, strings.Join(why, " "), reason)
	})
}

// reported waits until the resource manager's report on a container agrees with the master.
func (s *testEnv) reported(c *am.Container) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		var found []any
		for _, report := range must(s.rm.Containers(s.ctx, c.ID.Attempt.Application))(s) {
			if report.Container.ID == c.ID {
				found = []any{report.Container.Resource.MemoryMiB, !report.Container.Opportunistic}
			}
		}
		assert.Equal(t, []any{c.Size().MemoryMiB, c.Guaranteed()}, found)
	})
}

func constraintsOrRefusal(s *testEnv) {
	m := s.master()
	before, placed, after := m.Request(small), m.Request(tagged("a", records.AntiAffinity(records.NodeScope, "a"))), m.Request(at(2))
	held := s.grants([]*am.Pending{before, after})
	if c, err := placed.Wait(s.ctx); !s.refused(err, "yarn.resourcemanager.placement-constraints.handler") {
		assert.Equal(s, []string{"a"}, c.AllocationTags)
		held = append(held, c)
	}
	s.settlesAt(m, append(held, s.grant(m, small))...)
}

func opportunisticOrRefusal(s *testEnv) {
	const setting = "yarn.resourcemanager.opportunistic-container-allocation.enabled"
	m := s.master()
	// The demotion comes first, so that nothing has yet shown whether the feature is on.
	demoted := s.gated(s.grant(m, small), "")
	lacks := s.refused(s.errorOf(demoted.Demote()), setting)
	assert.Equal(s, lacks, demoted.Guaranteed())

	c, err := s.master().Request(records.Request{Resource: small.Resource, Opportunistic: true}).Wait(s.ctx)
	if assert.Equal(s, lacks, s.refused(err, setting)); err == nil {
		assert.True(s, c.Opportunistic)
	}
	await(s, demoted.Promote())
	assert.True(s, demoted.Guaranteed())
	s.openGate()
	require.NoError(s, await(s, demoted.Exit()).Err())
}

func resizeOrRefusal(s *testEnv) {
	m := s.master()
	c := s.gated(s.grant(m, small), "")
	if !s.refused(s.errorOf(c.Resize(memory(2*minimumMiB))), "yarn.resourcemanager.scheduler.class") {
		assert.EqualValues(s, 2*minimumMiB, c.Size().MemoryMiB)
	}
	s.reported(c)
	s.settlesAt(m, c)
}

func priorityOrRefusal(s *testEnv) {
	m := s.master()
	if inForce, err := m.SetPriority(s.ctx, 3); !s.refused(err, "Capacity scheduler") {
		assert.Contains(s, []int32{0, 3}, inForce, "YARN's maximum is 0 unless a site raises it")
		assert.Equal(s, inForce, must(s.rm.Application(s.ctx, m.Attempt().Application))(s).Priority)
	}
}

func standing(s *testEnv) {
	m := s.master()
	// The Capacity scheduler works out no headroom until someone in the queue wants a container.
	s.grant(m, small)
	m.SetTrackingURL("http://localhost:1/moved")
	s.eventually(func(t *assert.CollectT) {
		assert.Equal(t, len(s.hosts()), m.NodeCount())
		assert.Positive(t, m.Headroom().MemoryMiB)
		assert.Equal(t, "http://localhost:1/moved", must(s.rm.Application(s.ctx, m.Attempt().Application))(s).TrackingURL)
	})
}

func antiAffinity(s *testEnv) {
	m, apart := s.master(), tagged("web", records.AntiAffinity(records.NodeScope, "web"))
	pending := requestMany(m, apart, 5)
	held := s.grants(pending[:2])
	assert.NotEqual(s, held[0].Node, held[1].Node)
	s.waits(m, pending[2], `a node with no container tagged "web"`)

	assert.Equal(s, 2, m.Cancel(2))
	await(s, held[0].Release())
	third := await(s, &pending[2].Future)
	assert.Equal(s, held[0].Node, third.Node)
	// Were a cancelled request still wanted, it would take the node before this one could.
	await(s, held[1].Release())
	s.settlesAt(m, third, s.grant(m, apart))
}

func affinityAndCardinality(s *testEnv) {
	m := s.master()
	beside := requestMany(m, tagged("cache", records.Affinity(records.NodeScope, "db"), records.Cardinality(records.NodeScope, "cache", 0, 1)), 3)
	s.waits(m, beside[0], `a node with a container tagged "db"`)
	db := s.grant(m, tagged("db"))
	caches := s.grants(beside[:2])
	assert.Equal(s, []records.NodeID{db.Node, db.Node}, []records.NodeID{caches[0].Node, caches[1].Node})
	s.waits(m, beside[2], `a node with 0 to 1 containers tagged "cache"`)
	assert.True(s, beside[2].Cancel())
	s.settlesAt(m, append(caches, db)...)
}

func rackScopeAndNamespaces(s *testEnv) {
	owner, m := s.masterOf(am.Application{Tags: []string{"Owner"}}, am.Callbacks{}), s.master()
	theirs := s.grant(owner, tagged("store"))
	near := records.Affinity(records.NodeScope, "store")
	for _, namespace := range []string{"not-self", "all", "app-id/" + owner.Attempt().Application.String(), "app-tag/Owner"} {
		assert.Equal(s, theirs.Node, s.grant(m, constrained(near.Among(namespace))).Node, namespace)
	}
	otherRack := records.AntiAffinity(records.RackScope, "store")
	assert.Empty(s, s.grant(m, constrained(otherRack)).AllocationTags, "by default only its own containers count")
	pending := m.Request(constrained(otherRack.Among("all")))
	s.waits(m, pending, `a rack with no container tagged "store" among all`)
	theirs.Release()
	await(s, &pending.Future)
}

func nodeAttributes(s *testEnv) {
	m, hosts := s.master(), s.hosts()
	s.eventually(func(t *assert.CollectT) {
		for _, node := range must(m.Nodes(s.ctx))(s) {
			assert.Equal(t, map[string]string{hostAttribute: node.ID.Host()}, node.Attributes)
		}
	})
	nowhere := records.AttributeIs("rack-power", "solar")
	for i, host := range hosts {
		is, isNotOther := records.AttributeIs(hostAttribute, host), records.AttributeIsNot(hostAttribute, hosts[1-i])
		for _, constraint := range []records.Constraint{is, isNotOther, records.AnyOf(nowhere, records.AllOf(is, isNotOther))} {
			assert.Equal(s, host, s.grant(m, constrained(constraint)).Node.Host(), constraint)
		}
	}
	s.waits(m, m.Request(constrained(nowhere)), `a node whose rack-power is "solar"`)
}

func constraintsAndBlacklist(s *testEnv) {
	hosts := s.hosts()
	for i, host := range hosts {
		m := s.master()
		require.NoError(s, m.Blacklist([]string{host}, nil))
		c := s.grant(m, tagged("a"))
		assert.Equal(s, hosts[1-i], c.Node.Host())
		s.settlesAt(m, c)
	}
}

// Each shape is encoded in its own way, and Hadoop 3.2 is particular about a withdrawal's encoding.
func cancelConstrained(s *testEnv) {
	m, beside := s.master(), records.Affinity(records.NodeScope, "late")
	manyTags := constrained(beside)
	manyTags.AllocationTags = []string{"a", "p", "q", "z"}
	var kept []*am.Pending
	for _, request := range []records.Request{constrained(beside), constrained(beside, records.AttributeIsNot("disk", "slow")), manyTags} {
		pending := requestMany(m, request, 2)
		s.waits(m, pending[0], `a node with a container tagged "late"`)
		assert.True(s, pending[1].Cancel())
		kept = append(kept, pending[0])
	}
	late := s.grant(m, tagged("late"))
	s.settlesAt(m, append(s.grants(kept), late)...)
}

// resizing fills a node for a while, so it needs a cluster to itself.
func resizing(s *testEnv) {
	m := s.master()
	c := s.grant(m, small)
	c.Launch(s.shell(`while [ -d "$OUT" ] && [ ! -e "$OUT/gate" ]; do sleep 0.2; done`))
	for _, step := range []struct{ asked, granted int64 }{{300, 384}, {512, 512}, {200, 256}, {256, 256}} {
		await(s, c.Resize(memory(step.asked)))
		assert.Equal(s, step.granted, c.Size().MemoryMiB)
		s.reported(c)
	}
	assert.EqualValues(s, minimumMiB, c.Resource.MemoryMiB)
	await(s, c.Resize(records.Resource{VCores: 2})) // It must settle, whether or not the scheduler counts vcores.
	assert.ErrorIs(s, s.errorOf(c.Resize(memory(1<<20))), records.ErrInvalidResource)

	filler := on(c.Node.Host())
	filler.Resource.MemoryMiB = 8192 - 512
	other := s.master()
	blocker := s.grant(other, filler)
	growing := c.Resize(memory(2048))
	s.eventually(func(t *assert.CollectT) {
		assert.Contains(t, strings.Join(m.Explain(s.ctx).Reasons, " "), "to grow to 2 GiB")
	})
	waiting := c.Resize(memory(1024))
	assert.EqualValues(s, 256, c.Size().MemoryMiB)
	blocker.Release()
	await(s, growing)
	await(s, waiting)
	assert.EqualValues(s, 1024, c.Size().MemoryMiB)
	s.reported(c)
	s.eventually(func(t *assert.CollectT) {
		assert.EqualValues(t, 1024, must(s.rm.Application(s.ctx, m.Attempt().Application))(s).Used.MemoryMiB)
	})

	filler.Resource.MemoryMiB = 8192 - 1024
	s.grant(other, filler)
	late := c.Resize(memory(2048))
	s.openGate()
	assert.ErrorIs(s, s.errorOf(late), am.ErrEnded)
	require.NoError(s, await(s, c.Exit()).Err())
}

// opportunisticContainers fills the nodes for a while, so it needs a cluster to itself.
func opportunisticContainers(s *testEnv) {
	m, request := s.master(), records.Request{Resource: memory(1024), Opportunistic: true}
	promoted, evicted := s.gated(s.grant(m, request), ""), s.gated(s.grant(m, request), "")
	assert.False(s, promoted.Guaranteed())
	assert.ErrorIs(s, s.errorOf(promoted.Resize(memory(2048))), errors.ErrUnsupported)
	for _, change := range []func() *am.Future[struct{}]{promoted.Promote, promoted.Demote, promoted.Promote} {
		was := promoted.Guaranteed()
		await(s, change())
		assert.Equal(s, !was, promoted.Guaranteed())
		s.reported(promoted)
	}

	filler := on(evicted.Node.Host())
	if filler.Resource.MemoryMiB = 8192; promoted.Node == evicted.Node {
		filler.Resource.MemoryMiB -= 1024
	}
	s.gated(s.grant(m, filler), "")
	exit := await(s, evicted.Exit())
	assert.Equal(s, records.ExitKilledByNode, exit.Status)
	s.openGate()
	require.NoError(s, await(s, promoted.Exit()).Err())
}

// priorities needs a cluster whose maximum is at least 5.
func priorities(s *testEnv) {
	id := s.masterOf(am.Application{Priority: 2}, am.Callbacks{}).Attempt().Application
	assert.EqualValues(s, 2, must(s.rm.Application(s.ctx, id))(s).Priority)
	assert.EqualValues(s, 5, must(s.rm.SetPriority(s.ctx, id, 5))(s))
	assert.EqualValues(s, 5, must(s.rm.Application(s.ctx, id))(s).Priority)
	id.Sequence += 100000
	_, err := s.rm.SetPriority(s.ctx, id, 1)
	assert.ErrorIs(s, err, records.ErrNotFound)
}

func runPlacement(t *testing.T, cluster rmclient.Options) {
	for _, scenario := range placementScenarios {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.run(newTestEnv(t, cluster))
		})
	}
}
