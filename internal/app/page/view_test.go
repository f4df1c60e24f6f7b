package page

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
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
