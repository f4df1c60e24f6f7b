package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestTheRateCountsOnlyTasksThatRanHere(t *testing.T) {
	now := time.Now()
	started := now.Add(-10 * time.Second)
	for want, tasks := range map[string]api.TaskProgress{
		"920/1000 tasks, 900 resumed, 2.0/s, 40s left": {Total: 1000, Succeeded: 920, Resumed: 900, Started: started},
		"900/1000 tasks, 900 resumed":                  {Total: 1000, Succeeded: 900, Resumed: 900, Started: started},
		"3/5 tasks, 1 failed, open for more":           {Total: 5, Succeeded: 2, Failed: 1, Open: true, Started: started},
	} {
		assert.Equal(t, want, describeTasks(tasks, now))
	}
}
