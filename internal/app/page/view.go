package page

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/records"
)

// appView is what app.html shows.
type appView struct {
	*snapshot
	Links links
	// Private is set on the full page.
	Private bool
	// ClusterPage is where a tracking page goes when its master has gone, on a cluster with no web proxy.
	ClusterPage string

	State, Diagnostics string
	Rows               []serviceRow
	Stages             [][]serviceRow
	Replacing          []serviceRow
	Tasks              []taskRow
	Waits              table[api.Wait]
	Endpoints          table[api.Endpoint]
	Failures           []failure
	Generations        []api.EndedGeneration
	Filter             filter
	Timeline           timeline
	Containers         table[api.Container]

	// The full page adds these.
	MasterLog, MasterPage string
	// MasterQuotes is set if the application has failed, and nothing else has.
	MasterQuotes *quotes
	KeysUnread   bool
	Keys         *table[string]
}

// A table is the rows that are on this page, and the way to the rest.
type table[Row any] struct {
	Rows   []Row
	Paging layout.Paging
}

func paginate[Row any](rows []Row, query url.Values, key string) (t table[Row]) {
	t.Rows, t.Paging = layout.Paginate(rows, query, key)
	return t
}

// A failure is one of the latest, as the list of those shows it.
type failure struct {
	api.Container
	// What says what happened, and quotes nothing on the read-only page.
	What string
	// The full page adds these. Link is empty if there never was a container.
	Link, MasterLog string
	Quotes          quotes
}

func newAppView(s *snapshot, query url.Values, private bool) appView {
	view := appView{snapshot: s, Links: newLinks(query), Private: private, State: s.state(), Filter: newFilter(query, s.Services)}
	if s.Outcome != nil {
		view.Diagnostics = view.fit(s.Outcome.Diagnostics)
	}
	colours := view.addServices()
	chosen := view.Filter.apply(s.containers)
	view.Timeline = newTimeline(chosen, colours, s.Started, s.lastMoment(), s.Ended)
	view.Containers, view.Endpoints = paginate(chosen, view.Links.kept, "containers"), paginate(s.endpoints, view.Links.kept, "endpoints")
	view.Waits = paginate(s.waits, view.Links.kept, "waits")
	view.Waits.Rows = slices.Clone(view.Waits.Rows)
	for i := range view.Waits.Rows {
		view.Waits.Rows[i].Reason = view.fit(view.Waits.Rows[i].Reason)
	}
	for _, failed := range slices.Backward(s.Failures) {
		view.Failures = append(view.Failures, view.newFailure(failed))
	}
	for _, ended := range slices.Backward(s.EndedGenerations) {
		ended.Reason = view.fit(ended.Reason)
		view.Generations = append(view.Generations, ended)
	}
	if master := s.masterAt(s.Finished); private && master != "" {
		view.MasterLog, view.MasterPage = view.Links.Log(master, ""), view.Links.Container(master)
	}
	return view
}

func (s *snapshot) state() string {
	switch {
	case s.Ended:
		return string(s.Outcome.Status)
	case s.Outcome != nil:
		return "stopping"
	case s.HasNoMaster:
		return "waiting"
	}
	return "running"
}

// aboutContainer matches what an agent says of a check, and a node of a container that it has ended or could
// not start. Either may name a path or a command from the spec.
var aboutContainer = lazyregexp.New(`(` + api.LiveCheckFailed + `|ended with exit -\d+(?: \([^)]*\))?)[^\n]*`)

// fit returns as much of a master's explanation as this page may show.
func (v *appView) fit(explanation string) string {
	if v.Private {
		return explanation
	}
	return aboutContainer().ReplaceAllString(explanation, "$1")
}

func (v *appView) newFailure(failed api.Container) failure {
	f := failure{Container: failed, What: whatHappened(failed)}
	if !v.Private {
		return f
	}
	f.What = cmp.Or(failed.Diagnostics, f.What)
	if master := v.masterAt(failed.Ended); master != "" {
		f.MasterLog = v.Links.Log(master, "")
	}
	switch {
	case failed.Generation != nil:
		f.Link = v.Links.Member(failed.ID, *failed.Generation)
	case failed.ID != "":
		f.Link = v.Links.Container(failed.ID)
	}
	return f
}

// whatHappened tells of a failure without its diagnostics, in which a node may quote a container's stderr.
// The exit status of a container that the master has stopped for failing a check would only mislead.
func whatHappened(failed api.Container) string {
	switch {
	case failed.ID == "":
		return "was never granted a container"
	case strings.HasPrefix(failed.Diagnostics, api.LiveCheckFailed):
		return "failed its live check"
	case strings.HasPrefix(failed.Diagnostics, api.NeverReady):
		return "did not pass its ready check in time"
	case failed.ExitStatus != nil:
		return "ended with " + records.ExitStatus(*failed.ExitStatus).String()
	}
	return ""
}

// HasLogs is false for a container whose command never started, as when its node could not fetch its files.
func (appView) HasLogs(c api.Container) bool {
	return !c.Started.IsZero() && (c.ExitStatus == nil || *c.ExitStatus != int(records.ExitUnknown))
}
