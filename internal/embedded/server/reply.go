package server

import (
	"net/http"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func readJSON[Body any](w http.ResponseWriter, r *http.Request) (Body, error) {
	var body Body
	err := web.ReadJSON(w, r, wire.MaxBody, &body)
	return body, err
}

type appHandler func(http.ResponseWriter, *http.Request, records.ApplicationID) error

func withApp(handle appHandler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := web.PathID(r, "app", records.ParseApplicationID)
		if err != nil {
			return err
		}
		return handle(w, r, id)
	}
}
