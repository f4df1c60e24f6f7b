package metrics

import (
	"context"
	"net/http"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
)

// Health answers 200 if check passes in time, and otherwise 503 with the reason. The check should
// pass through the server's core, so that a stuck core fails it.
func Health(check func(context.Context) error) http.Handler {
	return web.Public(web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
		defer cancel()
		if err := check(ctx); err != nil {
			return httpapi.Errorf(http.StatusServiceUnavailable, "UnhealthyException", "%v", err)
		}
		return web.WriteJSON(w, http.StatusOK, struct {
			Status string `json:"status"`
		}{"ok"})
	}).ServeHTTP)
}
