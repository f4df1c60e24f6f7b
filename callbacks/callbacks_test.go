package callbacks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

func TestClassify(t *testing.T) {
	const none, application, cluster = callbacks.NoFault, callbacks.ApplicationFault, callbacks.ClusterFault
	for status, unaskedAndAsked := range map[records.ExitStatus][2]callbacks.Fault{
		0:                               {none, none},
		3:                               {application, none},
		143:                             {application, none},
		records.ExitAborted:             {cluster, none},
		records.ExitDisksFailed:         {cluster, none},
		records.ExitPreempted:           {cluster, none},
		records.ExitKilledByRM:          {cluster, none},
		records.ExitKilledByNode:        {cluster, none},
		records.ExitVirtualMemory:       {application, application},
		records.ExitPhysicalMemory:      {application, application},
		records.ExitExcessLogs:          {application, application},
		records.ExitUnknown:             {application, application},
		records.ExitStopped:             {none, none},
		records.ExitApplicationFinished: {none, none},
	} {
		assert.Equal(t, unaskedAndAsked, [2]callbacks.Fault{callbacks.Classify(status, false), callbacks.Classify(status, true)}, status.String())
	}
}

func TestAnExitThatWasAskedForIsNoError(t *testing.T) {
	exit := func(status records.ExitStatus, asked bool) error {
		return callbacks.Exit{Status: status, Asked: asked, Fault: callbacks.Classify(status, asked)}.Err()
	}
	for _, status := range []records.ExitStatus{143, records.ExitStopped, records.ExitAborted, records.ExitApplicationFinished} {
		assert.NoError(t, exit(status, true), status.String())
		assert.ErrorContains(t, exit(status, false), status.String())
	}
	assert.NoError(t, exit(0, false))
	assert.ErrorContains(t, exit(records.ExitPhysicalMemory, true), "memory")
}

func ExampleClassify() {
	fmt.Println(callbacks.Classify(records.ExitPreempted, false), callbacks.Classify(3, false), callbacks.Classify(3, true))
	// Output: cluster application none
}
