package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func readJSON[Body any](w http.ResponseWriter, r *http.Request) (Body, error) {
	var body Body
	err := web.ReadJSON(w, r, wire.MaxBody, &body)
	return body, err
}

// pathID parses one of the ids in a request's path.
func pathID[ID any](r *http.Request, name string, parse func(string) (ID, error)) (ID, error) {
	id, err := parse(mux.Vars(r)[name])
	if err != nil {
		return id, httpapi.BadRequestf("%v", err)
	}
	return id, nil
}

type appHandler func(http.ResponseWriter, *http.Request, records.ApplicationID) error

func withApp(handle appHandler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := pathID(r, "app", records.ParseApplicationID)
		if err != nil {
			return err
		}
		return handle(w, r, id)
	}
}
