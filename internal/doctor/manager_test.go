package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestAQueueNeedsANodeThatItsLabelAllows(t *testing.T) {
	plain := records.Node{State: records.NodeRunning}
	core := records.Node{State: records.NodeRunning, Labels: []string{"CORE"}}
	lent := records.Node{State: records.NodeRunning, Labels: []string{"CORE"}, NonExclusive: true}
	for _, test := range []struct {
		label string
		node  records.Node
		want  Status
	}{
		{"", plain, Passed}, {"", lent, Passed}, {"", core, Warning},
		{"CORE", core, Passed}, {"CORE", plain, Failed},
	} {
		got := describeQueue(records.Pool{Name: "q", DefaultLabel: test.label}, []records.Node{test.node})
		assert.Equal(t, test.want, got.status, got.detail)
	}
}

func TestAnUnknownQueueFailsUnlessTheSchedulerMayMakeIt(t *testing.T) {
	pools := make([]records.Pool, 2*listedQueues)
	assert.Equal(t, Warning, unknownQueue("q", pools, true).status)
	missing := unknownQueue("q", pools, false)
	assert.Equal(t, Failed, missing.status)
	assert.Contains(t, missing.detail, "bobbin pools")
}
