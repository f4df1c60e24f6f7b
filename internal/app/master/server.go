package master

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/app/journal/journalfile"
	"github.com/bobbin/bobbin/internal/app/page"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// drainTime is how long replies in flight get when the attempt ends.
const drainTime = time.Second

const maxIdempotencyKey = 128

var visibleASCII = regexp.MustCompile(`^[!-~]*$`)

// startServers serves the control API over TLS, and the read-only page over
// plain HTTP, since YARN's web proxy would not trust our certificate.
func (m *master) startServers() (stop func(), err error) {
	certificate, err := m.Manifest.KeyPair()
	if err != nil {
		return nil, err
	}
	secured := tls.NewListener(m.Control, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	api, tracking := web.NewServer(m.authorized(m.router()), m.Logger), web.NewServer(page.Tracking(m), m.Logger)
	for server, listener := range map[*http.Server]net.Listener{api: secured, tracking: m.Tracking} {
		m.background.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				m.abort(err)
			}
		})
	}
	return func() {
		_ = tracking.Close() // Its readers poll, and have nothing to lose.
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if api.Shutdown(ctx) != nil {
			_ = api.Close()
		}
	}, nil
}

func (m *master) authorized(next http.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if !web.HasSecret(r, m.Manifest.Secret) {
			return records.Refusal(records.ErrDenied, "this needs the application's secret, as a bearer token")
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// command serves a POST: apply runs under the lock, at most once for an
// idempotency key, and its answer is sent once its effects are durable.
func command[Body, Answer any](m *master, apply func(*http.Request, Body) (Answer, error)) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		key := r.Header.Get(api.IdempotencyHeader)
		if len(key) > maxIdempotencyKey || !visibleASCII.MatchString(key) {
			return records.Refusal(records.ErrInvalid, "%s takes up to %d ASCII characters, with no spaces", api.IdempotencyHeader, maxIdempotencyKey)
		}
		var body Body
		if err := web.ReadJSON(w, r, api.MaxBodyBytes, &body); err != nil {
			return err
		}
		canonical, err := json.Marshal(body)
		if err != nil {
			return err
		}
		digest := fmt.Sprintf("%.16x", sha256.Sum256(append([]byte(r.URL.Path), canonical...)))
		var answer reply
		err = m.change(r.Context(), func() ([]journal.Change, error) {
			var repeated bool
			if answer, repeated = m.replies.byKey[key]; repeated && answer.Digest != digest {
				return nil, records.Refusal(records.ErrInvalid, "%s %q was used for a different call", api.IdempotencyHeader, key)
			} else if repeated {
				return nil, nil
			}
			result, err := apply(r, body)
			if err != nil {
				return nil, err
			}
			answer.Digest = digest
			if answer.Body, err = json.Marshal(result); err != nil {
				return nil, err
			}
			return m.replies.keep(key, answer), nil
		})
		if err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, answer.Body)
	}
}

// change applies a change under the lock, and waits until it is durable.
func (m *master) change(ctx context.Context, apply func() ([]journal.Change, error)) error {
	batch, err := func() (*journalfile.Batch, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.ctx.Err() != nil {
			return nil, m.unavailable()
		}
		changes, err := apply()
		if err != nil {
			return nil, err
		}
		m.wake() // for the timers and the outcome
		return m.step(changes...), nil
	}()
	if err != nil {
		return err
	}
	return durable(ctx, batch)
}

func durable(ctx context.Context, batch *journalfile.Batch) error {
	if err := batch.Wait(ctx); err != nil {
		return records.Refusal(records.ErrUnavailable, "the master could not record this: %v", err)
	}
	return nil
}

// unavailable is the answer of an attempt that is over.
func (m *master) unavailable() error {
	return records.Refusal(records.ErrUnavailable, "the master is stopping: %v", context.Cause(m.ctx))
}

// waitLimit reads how long a caller is willing to wait, and returns a context
// that ends by then, or with the attempt.
func (m *master) waitLimit(r *http.Request) (context.Context, context.CancelFunc, error) {
	var wait time.Duration
	if text := r.URL.Query().Get("wait"); text != "" {
		var err error
		if wait, err = time.ParseDuration(text); err != nil || wait < 0 || wait > api.MaxWait {
			return nil, nil, records.Refusal(records.ErrInvalid, "wait takes a duration up to %s, such as 30s, not %.40q", api.MaxWait, text)
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	stop := context.AfterFunc(m.ctx, cancel)
	return ctx, func() { stop(); cancel() }, nil
}

// await calls look under the lock, at each revision, until it is satisfied or
// the caller's wait is over.
func (m *master) await(r *http.Request, look func() (satisfied bool)) error {
	ctx, cancel, err := m.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	for {
		m.mu.Lock()
		satisfied, changed := look(), m.changed
		m.mu.Unlock()
		if satisfied || ctx.Err() != nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
