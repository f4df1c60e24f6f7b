package operations_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

type refuseReleases struct{}

func (refuseReleases) Handle(operation operations.Operation) (operations.Result, error) {
	if _, is := operation.(operations.Release); is {
		return operations.Result{}, records.ErrNotFound
	}
	return operations.Result{Count: 7}, nil
}

func TestApplyGoesInOrderAndStopsAtTheFirstError(t *testing.T) {
	plan := []operations.Operation{operations.Cancel{Count: 9}, operations.Release{}, operations.Blacklist{}}
	recorder := &operations.Recorder{Next: refuseReleases{}}

	results, err := operations.Apply(recorder, plan...)

	require.ErrorIs(t, err, records.ErrNotFound)
	assert.ErrorContains(t, err, "release container_")
	assert.Equal(t, []operations.Result{{Count: 7}}, results)
	assert.Equal(t, plan[:2], recorder.Operations())
}

func TestAForgottenCountIsAnError(t *testing.T) {
	var recorder operations.Recorder
	for _, operation := range []operations.Operation{operations.Request{}, operations.Cancel{}} {
		_, err := operations.Apply(&recorder, operation)
		assert.ErrorIs(t, err, records.ErrInvalid)
	}
	assert.Empty(t, recorder.Operations())
}

func Example() {
	var recorder operations.Recorder // in production, the *am.Master
	_, err := operations.Apply(&recorder,
		operations.Cancel{Priorities: []records.Priority{5, 2}, Count: operations.All},
		operations.Request{Request: records.Request{Resource: records.Resource{MemoryMiB: 256, VCores: 1}}, Count: 3},
	)
	if err != nil {
		fmt.Println(err)
	}
	for _, operation := range recorder.Operations() {
		fmt.Println(operation)
	}
	// Output:
	// cancel all at priority 5, 2
	// request 3 of (256 MiB, 1 vcore) at priority 0
}
