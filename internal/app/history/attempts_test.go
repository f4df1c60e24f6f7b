package history

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestTheClustersReasonsForAMastersDeath(t *testing.T) {
	const yarn = "AM Container for appattempt_1_0001_000001 exited with  exitCode: %d\nFailing this attempt.Diagnostics: %s"
	for diagnostics, want := range map[string]string{
		fmt.Sprintf(yarn, -104, "Container is running beyond the 'PHYSICAL' memory limit"): "memory limit; raise master.resources.memory",
		fmt.Sprintf(yarn, -103, ""):                                    "virtual memory limit; raise",
		fmt.Sprintf(yarn, -100, "Container released on a *lost* node"): "lost with its node host:1",
		fmt.Sprintf(yarn, -102, ""):                                    "(preempted)",
		fmt.Sprintf(yarn, 139, ""):                                     "signal SEGV",
		fmt.Sprintf(yarn, -1000, "File does not exist"):                "File does not exist",
		"ApplicationMaster for attempt 1 timed out":                    "timed out",
		"the master ended before it unregistered: exit -104 (over)":    "memory limit; raise",
	} {
		attempt := records.Attempt{Diagnostics: diagnostics, Master: records.Container{Node: "host:1"}}
		assert.Contains(t, Application{}.whyAttemptEnded(t.Context(), attempt), want)
	}
}
