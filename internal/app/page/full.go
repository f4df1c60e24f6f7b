package page

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/records"
)

const (
	// pagePatience is how long a request waits for what it is about, which is less than live.js waits for it.
	pagePatience = 10 * time.Second
	// quotePatience is how long the application's page waits for the lines that it quotes.
	quotePatience = 1500 * time.Millisecond
	// quotedFailures is how many of the latest failures it quotes.
	quotedFailures = 5
	// settledAfter is how long after an application's end its nodes may still add to its logs.
	settledAfter = time.Minute
)

// fullPage is the application's page as its owner sees it, and the pages that lead off that.
type fullPage struct {
	taker       *snapshotTaker
	logs        *logs.Application
	master      OwnedMaster
	snapshots   slowReads[struct{}, *snapshot]
	listed      slowReads[struct{}, containerList]
	failures    slowReads[failureKey, quotes]
	failedTasks slowReads[string, failedTasks]
	taskLists   slowReads[taskListKey, taskList]
	tasks       slowReads[string, taskDetails]
}

// newFullPage takes a context that ends the reads which outlast their requests.
func newFullPage(ctx context.Context, app Owned) *fullPage {
	p := &fullPage{taker: &snapshotTaker{Owned: app}, logs: app.Logs, master: app.Master}
	p.snapshots.ctx, p.listed.ctx, p.failures.ctx, p.failedTasks.ctx, p.taskLists.ctx, p.tasks.ctx = ctx, ctx, ctx, ctx, ctx, ctx
	p.snapshots.isFinal = func(s *snapshot) bool { return s.Ended && s.Missing == "" && s.Now.Sub(s.Finished) > settledAfter }
	p.snapshots.isPassing = func(s *snapshot) bool { return s.HasNoMaster }
	p.failures.isFinal = quotes.areFinal
	p.failedTasks.isFinal = failedTasks.areFinal
	return p
}

// A request is one for any of the pages. Its context ends when the browser should have an answer.
type request struct {
	*http.Request
	w     http.ResponseWriter
	ctx   context.Context
	links links
}

func (r request) get(key string) string { return r.URL.Query().Get(key) }

// subpage is what every page has but the application's own.
type subpage struct {
	Title string
	Links links
	// Missing says what the page may lack.
	Missing string
}

func (p *fullPage) ServeHTTP(w http.ResponseWriter, plain *http.Request) {
	ctx, cancel := context.WithTimeout(plain.Context(), pagePatience)
	defer cancel()
	query := plain.URL.Query()
	r := request{plain, w, ctx, newLinks(query)}
	show, waitingFor := p.showStatus, "the cluster"
	switch {
	case query.Has(specKey):
		show, waitingFor = p.showSpec, "the master"
	case query.Has(valueKey):
		show, waitingFor = p.showValue, "the master"
	case query.Has(logs.Stdout), query.Has(logs.Stderr), query.Has(logKey):
		show, waitingFor = p.showLog, "the log"
	case query.Has(containerKey):
		show = p.showContainer
	case query.Has(tasksKey):
		show, waitingFor = p.showTasks, "the tasks"
	case query.Has(taskKey):
		show, waitingFor = p.showTask, "the task"
	}
	switch err := show(r); {
	case errors.Is(err, records.ErrNotFound):
		templates.Render(w, http.StatusNotFound, "text.html", textView{subpage: subpage{"Not found", r.links, err.Error()}})
	case errors.Is(err, records.ErrInvalid):
		templates.Render(w, http.StatusBadRequest, "text.html", textView{subpage: subpage{"Bad address", r.links, err.Error()}})
	case err != nil:
		templates.Unavailable(w, plain, waitingFor, err)
	}
}

func (p *fullPage) snapshot(ctx context.Context) (*snapshot, error) {
	taken, err := p.snapshots.get(ctx, struct{}{}, p.taker.take)
	if errors.Is(err, errStillReading) || errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("its resource manager or its nodes are slow to answer")
	}
	return taken, err
}

func (p *fullPage) showStatus(r request) error {
	taken, err := p.snapshot(r.ctx)
	if err != nil {
		return err
	}
	view := newAppView(taken, r.URL.Query(), true)
	soon, cancel := context.WithTimeout(r.ctx, quotePatience)
	defer cancel()
	if taken.Live {
		keys, err := p.master.Keys(soon, "")
		view.Keys, view.KeysUnread = new(paginate(keys, r.links.kept, "store")), err != nil
	}
	for i := range view.Failures[:min(len(view.Failures), quotedFailures)] {
		if failed := &view.Failures[i]; failed.ID != "" {
			failed.Quotes = p.quoteFailure(soon, failed.Container, taken).brief(r.links)
		}
	}
	if master := taken.masterAt(taken.Finished); master != "" && taken.failedByItself() {
		view.MasterQuotes = new(p.quoteFailure(soon, api.Container{ID: master}, taken).linked(r.links))
	}
	for i := range view.Tasks {
		p.addFailedTasks(soon, &view.Tasks[i], taken, r.links)
	}
	templates.Render(r.w, http.StatusOK, "app.html", view)
	return nil
}

// textView is a page of its own for a stored value, the spec or a refusal.
type textView struct {
	subpage
	Note, Text string
}

// runningMaster returns the master for a page of something that only that has.
func (p *fullPage) runningMaster(ctx context.Context, what string) (OwnedMaster, error) {
	taken, err := p.snapshot(ctx)
	switch {
	case err != nil:
		return nil, err
	case taken.Ended:
		return nil, records.Refusal(records.ErrNotFound, "The application has ended, and its %s has gone with it.", what)
	case taken.HasNoMaster:
		return nil, errors.New("only that has the " + what)
	}
	return p.master, nil
}

func (p *fullPage) showSpec(r request) error {
	master, err := p.runningMaster(r.ctx, "spec")
	if err != nil {
		return err
	}
	spec, err := master.Spec(r.ctx)
	if err != nil {
		return err
	}
	// Unlike encoding/json, this also undoes escapes that JSON does not need, such as that of "<".
	indented := jsontext.Value(spec)
	if err := indented.Format(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	templates.Render(r.w, http.StatusOK, "text.html", textView{subpage: subpage{Title: "Spec", Links: r.links}, Text: indented.String()})
	return nil
}

func (p *fullPage) showValue(r request) error {
	master, err := p.runningMaster(r.ctx, "store")
	if err != nil {
		return err
	}
	value, err := master.Get(r.ctx, r.get(valueKey))
	if err != nil {
		return err
	}
	view := textView{subpage{Title: r.get(valueKey), Links: r.links}, layout.Count(len(value)) + " bytes", string(value)}
	templates.Render(r.w, http.StatusOK, "text.html", view)
	return nil
}
