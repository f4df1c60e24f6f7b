package httpapi_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

type greeting struct {
	Name string `json:"name"`
}

// serveTries answers each try with the next handler, and the rest with the last.
func serveTries(t *testing.T, handlers ...http.HandlerFunc) (*httpapi.Client, string, *atomic.Int32) {
	var tries atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(tries.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	client := httpapi.NewClient(httpapi.ClientOptions{})
	t.Cleanup(client.Close)
	return client, server.URL, &tries
}

var echo = web.Handler(func(w http.ResponseWriter, r *http.Request) error {
	var in greeting
	if err := web.ReadJSON(w, r, 100, &in); err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, in)
}).ServeHTTP

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func breakOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	_, _ = w.Write([]byte(`{"name":"sta`))
}

func refuse(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		web.WriteError(w, httpapi.Errorf(status, "SomeException", "the reason"))
	}
}

func TestDoRepeatsTheSameRequestUntilAWholeReply(t *testing.T) {
	client, url, tries := serveTries(t, hangUp, breakOff, refuse(http.StatusServiceUnavailable), echo)
	var out greeting
	require.NoError(t, client.Do(t.Context(), httpapi.Call{Method: http.MethodPost, URL: url, In: greeting{"ü"}, Out: &out}))
	assert.Equal(t, "ü", out.Name)
	assert.EqualValues(t, 4, tries.Load())
}

func TestRefusalsKeepTheServersReason(t *testing.T) {
	for status, wantTries := range map[int]int{http.StatusConflict: 1, http.StatusInternalServerError: 1, http.StatusServiceUnavailable: 5} {
		client, url, tries := serveTries(t, refuse(status))
		var refusal *httpapi.Error
		require.ErrorAs(t, client.Do(t.Context(), httpapi.Call{Method: http.MethodGet, URL: url}), &refusal)
		assert.Equal(t, httpapi.Error{Status: status, Exception: "SomeException", Message: "the reason"}, *refusal)
		assert.EqualValues(t, wantTries, tries.Load())
	}
}

func TestOnceIsNotRepeated(t *testing.T) {
	client, url, tries := serveTries(t, hangUp, echo)
	err := client.Do(t.Context(), httpapi.Call{Method: http.MethodPost, URL: url, Once: true})
	assert.ErrorIs(t, err, records.ErrUnavailable)
	assert.EqualValues(t, 1, tries.Load())
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	client, url, tries := serveTries(t, http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP)
	assert.ErrorContains(t, client.Do(t.Context(), httpapi.Call{Method: http.MethodGet, URL: url, Token: "s"}), "307")
	assert.EqualValues(t, 1, tries.Load())
}

func TestATimeoutIsSilenceButCancellationIsTheCallers(t *testing.T) {
	client, url, _ := serveTries(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	err := client.Do(t.Context(), httpapi.Call{Method: http.MethodGet, URL: url, Timeout: time.Millisecond})
	assert.ErrorIs(t, err, records.ErrUnavailable)
	assert.NotErrorIs(t, err, context.DeadlineExceeded)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err = client.Do(ctx, httpapi.Call{Method: http.MethodGet, URL: url})
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, records.ErrUnavailable)
}
