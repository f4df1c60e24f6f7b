package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func render(s *snapshot, private bool) string {
	page := httptest.NewRecorder()
	templates.Render(page, http.StatusOK, "app.html", newAppView(s, nil, private))
	return page.Body.String()
}

func TestOnlyTheOwnerSeesWhatMayQuoteALogOrTheSpec(t *testing.T) {
	const check = "the live check failed: GET /hunter2: 503"
	for what, s := range map[string]*snapshot{
		"rollout":    {Status: api.Status{Rollout: &api.Rollout{State: api.RollingBack, Reason: "hunter2"}}},
		"outcome":    {Status: api.Status{Outcome: &api.Outcome{Status: api.Failed, Diagnostics: check}}},
		"failure":    {Status: api.Status{Failures: []api.Container{{ID: "c1", Diagnostics: "hunter2"}}}},
		"generation": {Status: api.Status{EndedGenerations: []api.EndedGeneration{{Reason: check}}}},
		"results":    {Status: api.Status{Results: "/hunter2"}},
		"fetch":      {waits: []api.Wait{{Reason: "Backing off: web_0 ended with exit -1000 (no exit code): File does not exist: /hunter2."}}},
		"wait":       {waits: []api.Wait{{Reason: check}}},
	} {
		assert.Contains(t, render(s, false), "</html>", what)
		assert.NotContains(t, render(s, false), "hunter2", what)
		assert.Contains(t, render(s, true), "hunter2", what)
	}
}

func TestARolloutAndAGenerationAreInTheTableOfServices(t *testing.T) {
	page := render(&snapshot{Live: true, Status: api.Status{
		SpecRevision: 4,
		Rollout:      &api.Rollout{Number: 3, Kind: api.KindUpdate, State: api.RollingBack, From: 4, To: 5},
		Services:     []api.ServiceStatus{{Name: "train", State: api.ServiceRunning, SpecRevision: 4, Outdated: 2, Generation: new(0)}},
	}}, false)
	assert.Contains(t, page, "Rollout 3 (update, revision 4 to 5) is rolling back")
	assert.Contains(t, page, "<td>4, 2 to replace, generation 0</td>")
}

func TestAServiceIsInTheStageAfterTheLatestThatItWaitsFor(t *testing.T) {
	var rows []serviceRow
	for _, names := range [][]string{{"cache"}, {"load", "fetch", "clean"}, {"clean", "fetch"}, {"fetch"}, {"index", "fetch"}} {
		rows = append(rows, serviceRow{ServiceStatus: api.ServiceStatus{Name: names[0], After: names[1:]}})
	}
	var stages [][]string
	for _, stage := range stagesOf(rows) {
		var names []string
		for _, row := range stage {
			names = append(names, row.Name)
		}
		stages = append(stages, names)
	}
	assert.Equal(t, [][]string{{"fetch"}, {"clean", "index"}, {"load"}}, stages)
}

func TestAfterTheEndAServiceSaysWhatBecameOfIt(t *testing.T) {
	for want, service := range map[string]api.ServiceStatus{
		"finished [{succeeded 2}]":            {State: api.ServiceFinished, Instances: 2, Counts: api.Counts{Succeeded: 2}},
		"stopped [{stopped 2}]":               {State: api.ServiceFinished, Instances: 2},
		"stopped [{succeeded 1} {stopped 1}]": {State: api.ServiceRunning, Instances: 2, Counts: api.Counts{Succeeded: 1, Running: 1}},
		"unstarted [{unstarted 2}]":           {State: api.ServiceWaiting, Instances: 2, Counts: api.Counts{Waiting: 2}},
		"failed [{failed 1} {stopped 1}]":     {State: api.ServiceFailed, Instances: 2, Counts: api.Counts{Failed: 1}},
	} {
		ended := &snapshot{Ended: true, Status: api.Status{Outcome: &api.Outcome{}, Services: []api.ServiceStatus{service}}}
		row := newAppView(ended, nil, false).Rows[0]
		assert.Equal(t, want, fmt.Sprint(row.Word, " ", row.Legend))
	}
}

func TestAFailedGangShowsTheLastGenerationThatRan(t *testing.T) {
	assert.Contains(t, render(&snapshot{Status: api.Status{Services: []api.ServiceStatus{{Name: "train", State: api.ServiceFailed, Generation: new(3)}}}}, false), "generation 2")
}

func TestNoTimeLeftIsGivenForTheLastStragglers(t *testing.T) {
	now := time.Now()
	for waiting, want := range map[int]string{0: "", 9: "10s"} {
		tasks := &api.TaskProgress{Total: 100, Succeeded: 90, Running: 10 - waiting, Waiting: waiting, Started: now.Add(-90 * time.Second)}
		live := &snapshot{Live: true, Now: now, Status: api.Status{Services: []api.ServiceStatus{{Tasks: tasks}}}}
		assert.Equal(t, want, newAppView(live, nil, false).Tasks[0].Remaining)
	}
}

func TestAContainerThatNeverStartedHasNoLogLinks(t *testing.T) {
	for exit, links := range map[records.ExitStatus]int{1: 1, records.ExitUnknown: 0} {
		page := render(&snapshot{containers: []api.Container{{ID: "c1", Started: time.Now(), ExitStatus: new(int(exit))}}}, true)
		assert.Equal(t, links, strings.Count(page, "?stderr=c1"))
	}
}
