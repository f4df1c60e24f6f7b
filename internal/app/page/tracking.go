package page

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/internal/web/metrics"
)

const (
	healthPath = "/healthz"
	// A browser that has had a page should ask for the next within viewerGrace, or slowViewerGrace on a busy machine.
	viewerGrace     = layout.UpdateInterval + 500*time.Millisecond
	slowViewerGrace = 5 * time.Second
)

// Tracked is a master as its own tracking page sees it.
type Tracked interface {
	Master
	// HasEnded reports whether the application has its result, and the master nothing left to do.
	HasEnded() bool
}

// Tracking is all that a master serves at its tracking URL: the read-only page, metrics and health. It is
// open to anyone, unless [Viewers] restrict it. So the page has no logs, spec or stored values, and none of
// the diagnostics and reasons that may quote them.
type Tracking struct {
	*mux.Router
	master    Tracked
	cluster   *url.URL
	snapshots layout.Cache[*snapshot]
	// lastViewed is when a browser last asked, and was not shown the end. endShown is closed once one has been.
	lastViewed   atomic.Pointer[time.Time]
	endShown     chan struct{}
	noteEndShown func()
}

// NewTracking takes the address of the cluster's own page if the cluster has no web proxy. An open page
// goes there when its master has gone.
func NewTracking(master Tracked, cluster *url.URL) *Tracking {
	t := &Tracking{Router: web.NewRouter(), master: master, cluster: cluster, endShown: make(chan struct{})}
	t.snapshots.Read, t.noteEndShown = t.takeSnapshot, sync.OnceFunc(func() { close(t.endShown) })
	t.Handle("/", web.Public(t.showStatus)).Methods(http.MethodGet)
	t.Handle("/metrics", metricsHandler(master.Status)).Methods(http.MethodGet)
	t.Handle(healthPath, metrics.Health(func(ctx context.Context) error {
		_, err := master.Status(ctx)
		return err
	})).Methods(http.MethodGet)
	return t
}

func (t *Tracking) takeSnapshot(ctx context.Context) (*snapshot, error) {
	ended := t.master.HasEnded()
	taken, err := askMaster(ctx, t.master)
	if err == nil && ended {
		taken.end(taken.Now)
	}
	return taken, err
}

func (t *Tracking) showStatus(w http.ResponseWriter, r *http.Request) {
	taken, err := t.snapshots.Get(r.Context())
	switch {
	case !layout.FromBrowser(r):
	case err == nil && taken.Ended:
		defer t.noteEndShown()
	default:
		t.lastViewed.Store(new(time.Now()))
	}
	if err != nil {
		templates.Unavailable(w, r, "the master", err)
		return
	}
	view, pages := newAppView(taken, r.URL.Query(), false), templates
	if t.cluster != nil {
		origin := t.cluster.Scheme + "://" + t.cluster.Host
		view.ClusterPage, pages = fmt.Sprintf("%s/?application=%s&after=%d", origin, taken.ID, taken.Attempt), pages.Reaching(origin)
	}
	pages.Render(w, http.StatusOK, "app.html", view)
}

// AwaitViewers lets the pages that are open show how the application has ended, before the master goes.
// It returns at once if none is open, or if the application goes on.
func (t *Tracking) AwaitViewers() {
	if !t.master.HasEnded() {
		return
	}
	t.snapshots.Expire()
	viewed := t.lastViewed.Load()
	if viewed == nil {
		return
	}
	time.Sleep(time.Until(viewed.Add(viewerGrace))) // There is no telling how many pages are open.
	select {
	case <-t.endShown:
	case <-time.After(time.Until(viewed.Add(slowViewerGrace))):
	}
}
