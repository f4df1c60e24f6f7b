// Package web is what the embedded cluster's HTTP server and the master's have in common:
// routing, JSON bodies of bounded size, errors in the JSON form that YARN uses, the checks on who
// may call, and the limits on how many. Its subpackages hold the status pages' layout and the
// metrics handler.
package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/httpapi"
)

// Handler is an [http.Handler] that can return an error, which is sent with [WriteError]. It
// must not return one after it has begun to write a reply.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		WriteError(w, err)
	}
}

// NewRouter returns a router that answers an unknown route or method with an error in YARN's
// JSON form. Anyone can get those answers, so they close the connection, as [Public] does.
func NewRouter() *mux.Router {
	router := mux.NewRouter()
	// Cleaning a path redirects, which turns a POST into a GET and alters keys that hold "//".
	router.SkipClean(true)
	router.NotFoundHandler = Handler(func(w http.ResponseWriter, r *http.Request) error {
		hangUp(w)
		return httpapi.Errorf(http.StatusNotFound, httpapi.NotFound, "no route %.200q", r.URL.Path)
	})
	router.MethodNotAllowedHandler = Handler(func(w http.ResponseWriter, r *http.Request) error {
		hangUp(w)
		return httpapi.Errorf(http.StatusMethodNotAllowed, httpapi.MethodNotAllowed, "%.200q does not take %s", r.URL.Path, r.Method)
	})
	return router
}

// WriteJSON answers with body as JSON. It fails only if body cannot be encoded, and has then
// written nothing.
func WriteJSON(w http.ResponseWriter, status int, body any) error {
	var data bytes.Buffer
	if err := json.NewEncoder(&data).Encode(body); err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	Send(w, status, "application/json", data.Bytes())
	return nil
}

// WriteError answers with err in YARN's JSON form. An error of no known kind is a 500.
func WriteError(w http.ResponseWriter, err error) {
	refusal := httpapi.Refusal(err)
	switch {
	case refusal.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		hangUp(w)
	case refusal.Status == http.StatusForbidden:
		hangUp(w)
	case errors.Is(err, errBusy):
		w.Header().Set("Retry-After", "1")
		hangUp(w)
	}
	_ = WriteJSON(w, refusal.Status, refusal.Body()) // Strings always encode.
}

// Reply answers with body as JSON, unless err is set. It then returns err, for a [Handler] to send.
func Reply[Body any](w http.ResponseWriter, body Body, err error) error {
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, body)
}

// ReadBody returns the request's body, or a 413 if it is over limit bytes. A large body waits for
// room, and gets a 503 if there is none.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, httpapi.BodyTooLarge(limit)
	}
	x, source := exchangeOf(w), http.MaxBytesReader(w, r.Body, limit)
	var body bytes.Buffer
	read := func(from io.Reader) error {
		x.setStalled(true)
		defer x.setStalled(false)
		_, err := body.ReadFrom(from)
		return err
	}
	// The start comes first, so that a caller cannot take room just by announcing a large body.
	err := read(io.LimitReader(source, smallBytes+1))
	if err == nil && body.Len() > smallBytes {
		size := r.ContentLength
		if size < 0 {
			size = limit
		}
		if x != nil && !x.enter(x.server.bodies, size) {
			return nil, errBusy
		}
		body.Grow(max(int(r.ContentLength)-body.Len(), 0) + bytes.MinRead)
		err = read(source)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, httpapi.BodyTooLarge(limit)
	}
	if err != nil {
		return nil, httpapi.BadRequestf("read the request body: %v", err)
	}
	return body.Bytes(), nil
}

// ReadJSON decodes a body of at most limit bytes, and refuses fields that target lacks, so that a
// misspelt one is not dropped in silence. An empty body is an empty object.
func ReadJSON(w http.ResponseWriter, r *http.Request, limit int64, target any) error {
	data, err := ReadBody(w, r, limit)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return BadJSON(err)
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return httpapi.BadRequestf("the request body has text after its JSON value")
	}
	return nil
}

// BadJSON turns a decoding error into a 400 that speaks of JSON fields, not Go types.
func BadJSON(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return httpapi.BadRequestf("the request body must be a JSON object, not %s", wrong.Value)
		}
		return httpapi.BadRequestf("field %q cannot hold the JSON %s it was given", wrong.Field, wrong.Value)
	}
	return httpapi.BadRequestf("bad request body: %v", err)
}

// PathID parses one of the ids in a request's path.
func PathID[ID any](r *http.Request, name string, parse func(string) (ID, error)) (ID, error) {
	id, err := parse(mux.Vars(r)[name])
	if err != nil {
		return id, httpapi.BadRequestf("%v", err)
	}
	return id, nil
}

// QueryInt returns a whole-number query parameter, or fallback if it is absent.
func QueryInt(r *http.Request, name string, fallback int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, httpapi.BadRequestf("%s must be a whole number, not %.100q", name, text)
	}
	return value, nil
}
