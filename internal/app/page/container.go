package page

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/history"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// containerView is what container.html shows.
type containerView struct {
	subpage
	api.Container
	MasterLog string
	Quotes    quotes
	Files     table[records.LogFile]
	Endpoints []api.Endpoint
}

// find returns a container as it is now or, given a generation, as it was when it failed in that.
func (s *snapshot) find(id, generation string) (api.Container, bool) {
	for _, failed := range s.Failures {
		if failed.ID == id && failed.Generation != nil && strconv.Itoa(*failed.Generation) == generation {
			return failed, true
		}
	}
	for _, known := range [][]api.Container{s.containers, s.Failures, s.masters} {
		if i := slices.IndexFunc(known, func(c api.Container) bool { return c.ID == id && c.Generation == nil }); i >= 0 {
			return known[i], true
		}
	}
	return api.Container{}, false
}

func (p *fullPage) showContainer(r request) error {
	taken, err := p.snapshot(r.ctx)
	if err != nil {
		return err
	}
	id := r.get(containerKey)
	shown, known := taken.find(id, r.get(generationKey))
	container, unlisted := p.findLogs(r.ctx, id)
	switch {
	case id == "" || !known && errors.Is(unlisted, records.ErrNotFound):
		return records.Refusal(records.ErrNotFound, "This application has no container %.100q.", id)
	case !known && unlisted != nil:
		return unlisted
	case unlisted == nil && shown.State == "": // The master has forgotten it, or it is a master's own.
		shown = history.FromLogs(container)
	}
	if shown.Name == logs.MasterName && shown.State == api.ContainerSucceeded {
		shown.State = history.Ended // It has reported a result, which need not be a success.
	}
	view := containerView{subpage: subpage{Title: shown.Name, Links: r.links}, Container: shown}
	if master := taken.masterAt(shown.Ended); master != "" {
		view.MasterLog = r.links.Log(master, "")
	}
	view.Endpoints = slices.DeleteFunc(slices.Clone(taken.endpoints), func(e api.Endpoint) bool { return e.Container != id })
	if errors.Is(unlisted, records.ErrNotFound) {
		view.Quotes.Note = "Nothing has been launched in it, so it has no logs."
	} else {
		view.Quotes = p.quoteFailure(r.ctx, shown, taken).linked(r.links)
	}
	if unlisted == nil {
		files, _ := p.logs.OpenFiles(r.ctx, container) // The quotes' note has the same error.
		var listed []records.LogFile
		for _, file := range files {
			if !logs.IsOwnFile(file.Name) {
				listed = append(listed, file.LogFile)
			}
		}
		view.Files = paginate(listed, r.URL.Query(), filesKey)
	}
	templates.Render(r.w, http.StatusOK, "container.html", view)
	return nil
}
