package page

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

type appRow struct {
	records.ApplicationReport
	Word string
}

func newAppRow(app records.ApplicationReport) appRow {
	if app.State.Ended() && app.FinalStatus != records.Undefined {
		return appRow{app, lower(app.FinalStatus)}
	}
	return appRow{app, lower(app.State)}
}

// appView is what application.html shows. Its report is the zero value if there is no such application.
type appView struct {
	appRow
	Asked, Cause string
	// Awaited means that the application waits for a master.
	Awaited bool
}

// showApplication serves the one address that an application has for all its life, as YARN's web proxy
// does. It leads to the master's page while there is one. A page whose master has just gone names that
// attempt in "after", since the cluster may not have noticed yet.
func showApplication(w http.ResponseWriter, r *http.Request, snapshot *clusterSnapshot) {
	view := appView{Asked: r.URL.Query().Get("application")}
	i := slices.IndexFunc(snapshot.Applications, func(app records.ApplicationReport) bool { return app.ID.String() == view.Asked })
	if i < 0 {
		pages.Render(w, http.StatusNotFound, "application.html", view)
		return
	}
	app := snapshot.Applications[i]
	gone, _ := strconv.Atoi(r.URL.Query().Get("after")) // Anything else is no attempt.
	view.appRow = newAppRow(app)
	view.Awaited = !app.State.Ended() && (app.State != records.ApplicationRunning || int(app.Attempt.Number) <= gone)
	if view.Awaited {
		view.Word = "waiting"
	} else if !app.State.Ended() && isLocalPage(app.TrackingURL) {
		w.Header().Set("Location", app.TrackingURL)
		http.Error(w, "The application's page is at "+app.TrackingURL, http.StatusFound)
		return
	}
	if snapshot.Cause != nil {
		view.Cause = snapshot.Cause(app.ID)
	}
	pages.Render(w, http.StatusOK, "application.html", view)
}

// isLocalPage reports whether a browser may be sent to an address unasked. A master can register any.
func isLocalPage(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && web.IsLoopback(parsed.Hostname())
}
