//go:build yarn

package conformance

import (
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	placementScheduler = "yarn.resourcemanager.placement-constraints.handler=scheduler"
	placementProcessor = "yarn.resourcemanager.placement-constraints.handler=placement-processor"
)

// hasAllConstraints is false for Hadoop 2, which has none, and for 3.1, which has some.
func hasAllConstraints() bool {
	return !regexp.MustCompile(`^(2|3\.[01])\.`).MatchString(os.Getenv("HADOOP_VERSION"))
}

func runPlacementOnYARN(t *testing.T, cluster rmclient.Options) {
	if hasAllConstraints() {
		runPlacement(t, cluster)
		return
	}
	s := newTestEnv(t, cluster)
	m := s.master()
	for _, constraint := range []records.Constraint{records.AttributeIs(hostAttribute, yarntest.Host1), records.Affinity(records.RackScope, "a")} {
		_, err := m.Request(constrained(constraint)).Wait(s.ctx)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "Hadoop 3.")
	}
	s.settlesAt(m, s.grant(m, small))
}

func labelWithConstraint(s *testEnv) {
	if !hasAllConstraints() {
		return
	}
	m := s.master()
	for _, request := range []records.Request{tagged("a"), tagged("b", records.AntiAffinity(records.NodeScope, "b"))} {
		assert.Equal(s, yarntest.Host1, s.grant(m, request).Node.Host())
		request.Label = "fast"
		assert.Equal(s, yarntest.Host2, s.grant(m, request).Node.Host())
	}
	apart := records.AntiAffinity(records.NodeScope, "c")
	inBatch, labelled := s.masterOf(am.Application{Queue: "batch"}, am.Callbacks{}), s.masterOf(am.Application{Label: "fast"}, am.Callbacks{})
	for range 3 {
		assert.Equal(s, yarntest.Host1, s.grant(m, constrained(apart, apart)).Node.Host())
		assert.Equal(s, yarntest.Host2, s.grant(inBatch, constrained(apart, apart)).Node.Host(), "it has its queue's label")
		assert.Equal(s, yarntest.Host2, s.grant(labelled, constrained(apart)).Node.Host(), "it has its application's label")
	}
	_, err := labelled.Request(constrained(apart, apart)).Wait(s.ctx)
	assert.ErrorIs(s, err, records.ErrInvalidResource)

}

// resizeOfVCores needs a scheduler that counts them.
func resizeOfVCores(s *testEnv) {
	m := s.master()
	c := s.gated(s.grant(m, small), "")
	await(s, c.Resize(records.Resource{VCores: 2}))
	assert.Equal(s, 2, c.Size().VCores)
}

// changesAcrossRestart has an increase and a constrained request waiting when the resource manager
// goes, and asks for a decrease while it is away.
func changesAcrossRestart(s *testEnv) (during, after func()) {
	m := s.master()
	growing, shrinking := s.gated(s.grant(m, small), ""), s.gated(s.grant(m, small), "")
	await(s, shrinking.Resize(memory(512)))
	resume := s.hold(m)
	grown, placed := growing.Resize(memory(256)), m.Request(tagged("a", records.AntiAffinity(records.NodeScope, "a")))
	placed.Why(s.ctx) // time enough for the asks to arrive; the test holds either way
	shrunk := grown
	during = func() {
		shrunk = shrinking.Resize(memory(256))
		resume()
	}
	return during, func() {
		await(s, grown)
		await(s, shrunk)
		assert.Equal(s, []int64{256, 256}, []int64{growing.Size().MemoryMiB, shrinking.Size().MemoryMiB})
		s.reported(growing)
		s.reported(shrinking)
		if c, err := placed.Wait(s.ctx); hasAllConstraints() {
			require.NoError(s, err)
			s.settlesAt(m, growing, shrinking, c)
		}
	}
}
