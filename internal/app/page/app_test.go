package page

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestOnlyTheOwnerSeesWhyARolloutTurnedBack(t *testing.T) {
	view := newAppView(&appSnapshot{Status: api.Status{
		SpecRevision: 4,
		Rollout:      &api.Rollout{Number: 3, Kind: api.KindUpdate, State: api.RollingBack, From: 4, To: 5, Reason: "the check said hunter2"},
		Services:     []api.ServiceStatus{{Name: "train", SpecRevision: 4, Outdated: 2, Generation: new(0)}},
	}}, nil)
	render := func() string {
		page := httptest.NewRecorder()
		templates.Render(page, "app.html", view)
		return page.Body.String()
	}
	assert.Contains(t, render(), "Rollout 3 (update, revision 4 to 5) is rolling back.")
	assert.Contains(t, render(), "<td>4, 2 to replace, generation 0</td>")
	assert.NotContains(t, render(), "hunter2")
	view.Private = &privateView{}
	assert.Contains(t, render(), "the check said hunter2")
}

func TestThePageQuotesNoLiveCheck(t *testing.T) {
	outcome := &api.Outcome{Status: api.Failed, Diagnostics: "Service web failed: web_0 the live check failed: exit 1; its output: hunter2"}
	page := httptest.NewRecorder()
	templates.Render(page, "app.html", newAppView(&appSnapshot{Status: api.Status{Outcome: outcome}}, nil))
	assert.Contains(t, page.Body.String(), "<pre>Service web failed: web_0 the live check failed</pre>")
}
