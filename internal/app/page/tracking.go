package page

import (
	"context"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/metrics"
)

// Tracking returns all that a master serves, to anyone, at its tracking URL: the read-only page,
// metrics and health.
func Tracking(app Application) *mux.Router {
	router := web.NewRouter()
	router.Handle("/", readOnly(app)).Methods(http.MethodGet)
	router.Handle("/metrics", metricsHandler(app.Status)).Methods(http.MethodGet)
	router.Handle("/healthz", metrics.Health(func(ctx context.Context) error {
		_, err := app.Status(ctx)
		return err
	})).Methods(http.MethodGet)
	return router
}
