package page

import (
	"context"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/metrics"
)

const healthPath = "/healthz"

// Tracking returns all that a master serves at its tracking URL: the read-only page, metrics and
// health. It is open to anyone, unless [Viewers] restrict it.
func Tracking(app Application) *mux.Router {
	router := web.NewRouter()
	router.Handle("/", readOnly(app)).Methods(http.MethodGet)
	router.Handle("/metrics", metricsHandler(app.Status)).Methods(http.MethodGet)
	router.Handle(healthPath, metrics.Health(func(ctx context.Context) error {
		_, err := app.Status(ctx)
		return err
	})).Methods(http.MethodGet)
	return router
}
