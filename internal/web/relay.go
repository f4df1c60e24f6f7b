package web

import (
	"context"
	"net/http"
)

// Relay wraps a handler that passes calls on to another server, and so may stream for as long as that
// server likes, or take over the connection. Only so many such calls run at once. When others wait, the
// oldest is ended, because nothing tells a stream that is in use from one that was forgotten.
//
// Callers first take turns at admit, as with [Public]. It answers those whom it refuses, who so
// never push out a call of someone else's.
func Relay(admit func(http.ResponseWriter, *http.Request) bool, next http.Handler) Handler {
	turns := newRoom(maxTurns, turnQueue, transferGrace)
	return func(w http.ResponseWriter, r *http.Request) error {
		x := exchangeOf(w)
		if x != nil && !x.enter(turns, 1) {
			return errBusy
		}
		hangUp(w)
		if !admit(w, r) {
			return nil
		}
		w.Header().Del("Connection")
		if x != nil {
			x.places[len(x.places)-1].leave()
			if !x.enter(x.server.relays, 1) {
				return errBusy
			}
			x.setStalled(true)
			// Package http does not close a connection that has been taken over.
			defer context.AfterFunc(x.server.closed, x.conn.abort)()
		}
		next.ServeHTTP(w, r)
		return nil
	}
}
