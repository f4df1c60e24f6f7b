package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestAPlanShowsWhereLongValuesDifferAndNoDigests(t *testing.T) {
	raw := func(value string) json.RawMessage {
		encoded, _ := json.Marshal(value)
		return encoded
	}
	long := strings.Repeat("a", 100)
	var text strings.Builder
	printPlan(&text, api.Plan{Changes: []api.ServiceChange{{Service: "web", Action: api.ActionReplace, Restarts: 2, Differences: []api.Difference{
		{Key: "env.NEW", To: raw("a && b\n\x1b")},
		{Key: "files.app.py.source", From: raw("content:01"), To: raw("content:02")},
		{Key: "files.old.source", From: raw("content:01")}, {Key: "files.old.type", From: raw("file")},
		{Key: "files.x.type", From: raw("file"), To: raw("archive")},
		{Key: "script", From: raw(long + "one" + long), To: raw(long + "two")},
	}}}})
	assert.Equal(t, `web: restart 2 instances
  env.NEW: (unset) -> "a && b\n\u001b"
  files.app.py: changed content
  files.old: removed
  files.x.type: "file" -> "archive"
  script: …aaaaaaaaaaaaone`+long[:35]+`… -> …aaaaaaaaaaaatwo"
`, text.String())
}

func TestManyInstancesAreListedAsRanges(t *testing.T) {
	containers := []api.Container{{Name: "request_1.0", Request: 1}}
	for index := 999; index >= 0; index-- {
		if index != 500 {
			containers = append(containers, api.Container{Name: fmt.Sprint("web_", index), Service: "web", Index: index, SpecRevision: 2 - min(index/10, 1)})
		}
	}
	assert.Equal(t, []instanceRevision{
		{"web_0", "web_9", "web", 2}, {"web_10", "web_499", "web", 1}, {"web_501", "web_999", "web", 1},
	}, instanceRevisions(containers))
	assert.Len(t, instanceRevisions(containers[:listedInstances+1]), listedInstances)
}

func TestAGangsRestartNamesTheMemberToBlame(t *testing.T) {
	event := api.Event{Type: api.EventGangRestarted, Service: "train", Fault: api.ClusterFault, Reason: "a node was lost"}
	assert.Equal(t, "service train, fault cluster: a node was lost", eventDetails(event))
	event.Container = &api.Container{ID: "container_1", Name: "train_3"}
	assert.Equal(t, "service train, for container_1 train_3, fault cluster: a node was lost", eventDetails(event))
}
