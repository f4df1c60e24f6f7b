package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// refusing sends a handler's error with the status and code of its kind.
func refusing(handle httpapi.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			httpapi.WriteError(w, wire.Refusal(err))
		}
	})
}

// reply sends body, unless err is set.
func reply(w http.ResponseWriter, body any, err error) error {
	if err != nil {
		return err
	}
	return httpapi.WriteJSON(w, http.StatusOK, body)
}

func readJSON[Body any](w http.ResponseWriter, r *http.Request) (Body, error) {
	var body Body
	err := httpapi.ReadJSON(w, r, wire.MaxBody, &body)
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

func withApp(handle appHandler) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := pathID(r, "app", records.ParseApplicationID)
		if err != nil {
			return err
		}
		return handle(w, r, id)
	}
}
