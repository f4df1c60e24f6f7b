package amtest_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

// testLog keeps what amtest writes to a test's log.
type testLog struct {
	testing.TB
	lines []string
}

func (l *testLog) Logf(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func TestAFairSchedulerFileIsAConfig(t *testing.T) {
	const site = `<allocations>
  <queue name="eng">
    <maxResources>%d vcores, 4096 mb</maxResources>
    <aclSubmitApps>ann</aclSubmitApps>
    <queue name="batch"/>
  </queue>
</allocations>`
	synctest.Test(t, func(t *testing.T) {
		log := &testLog{TB: t}
		cluster := amtest.Start(log, amtest.Options{Config: fmt.Sprintf(site, 2), AllowLeaks: true})
		master, err := am.Unmanaged(t.Context(), cluster.Client(), am.Application{Queue: "root.eng.batch"}, am.Options{})
		require.NoError(t, err)
		defer master.Close()
		for range 5 {
			master.Request(records.Request{Resource: small})
		}
		time.Sleep(time.Minute)
		assert.Equal(t, 3, master.PendingCount())

		cluster.Configure(fmt.Sprintf(site, 4))
		time.Sleep(time.Minute)
		assert.Equal(t, 1, master.PendingCount())
		const named = "amtest: config:4: queue root.eng: <aclSubmitApps> is not honoured: the embedded cluster does not tell users apart"
		assert.Equal(t, []string{named, named}, log.lines)
	})
}
