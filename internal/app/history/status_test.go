package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

type exited struct {
	name string
	exit records.ExitStatus
}

// accountOf takes containers that have ended, oldest first.
func accountOf(containers ...exited) *Account {
	account := &Account{Containers: Containers{}}
	attempt := records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 1}, Number: 1}
	for i, c := range containers {
		id := records.NewContainerID(attempt, 0, int64(i+1))
		account.Containers[id] = FromLogs(logs.Container{Container: records.Container{ID: id}, Name: c.name, Ended: true, Exit: c.exit, Finished: time.Unix(int64(i), 0)})
	}
	return account
}

func TestWithNoLastStatusEachInstanceCountsByItsLatestContainer(t *testing.T) {
	status := accountOf(exited{logs.MasterName, 137}, exited{"web_0", 1}, exited{"web_0", 0}, exited{"web_1", 2}, exited{"request_1_0", 0}).Status()
	assert.Equal(t, []api.ServiceStatus{{Name: "web", Counts: api.Counts{Succeeded: 1, Failed: 1}}}, status.Services)
	assert.Equal(t, api.Counts{Succeeded: 1}, status.Requests)
	require.Len(t, status.Failures, 2)
	assert.Equal(t, []string{"web_0", "web_1"}, []string{status.Failures[0].Name, status.Failures[1].Name})
}

func TestAnInstanceThatFinishedAfterTheLastStatusHasSucceeded(t *testing.T) {
	account := accountOf(exited{"map_0", 0}, exited{"map_1", 0}, exited{"map_2", records.ExitApplicationFinished})
	account.status = &api.Status{Services: []api.ServiceStatus{{Name: "map", Counts: api.Counts{Succeeded: 1, Running: 2, Ready: 2}}}}
	assert.Equal(t, api.Counts{Succeeded: 2, Running: 1, Ready: 1}, account.Status().Services[0].Counts)
}

func TestTasksAreCountedFromTheMastersRecord(t *testing.T) {
	tasks := tasksAtStart(servicelog.Header{Tasks: map[string]servicelog.Tasks{"map": {Count: 1000, Resumed: api.Ranges{{990, 999}}}}})["map"]
	addResults(tasks, servicelog.Entry{Succeeded: api.Ranges{{0, 4}}, Failed: api.Ranges{{100, 599}}})
	addResults(tasks, servicelog.Entry{Failed: api.Ranges{{7, 7}}})
	assert.Equal(t, []int{1000, 15, 501, 484}, []int{tasks.Total, tasks.Succeeded, tasks.Failed, tasks.Waiting})
	require.Len(t, tasks.FirstFailed, api.KeptFailures)
	assert.Equal(t, []int{7, 100, 101}, tasks.FirstFailed[:3])
}
