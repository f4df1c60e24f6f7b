package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
)

// Web returns a client for Hadoop's web endpoints. A request with a body needs GetBody. If a server demands
// SPNEGO, which is Kerberos over HTTP, the client sends a ticket. Otherwise it gives the user's
// name. It follows no redirect. It retries only when no answer comes, because nodes report a
// missing log as a server error.
func (l *Login) Web() (*Web, error) {
	roots, err := l.trustedRoots()
	if err != nil {
		return nil, err
	}
	client := retryablehttp.NewClient()
	client.Logger = nil // it logs as errors what callers may expect
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = 2, 100*time.Millisecond, time.Second
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.CheckRetry = func(ctx context.Context, response *http.Response, err error) (bool, error) {
		if err == nil || errors.Is(err, ipc.ErrLogin) {
			return false, err
		}
		return retryablehttp.DefaultRetryPolicy(ctx, response, err)
	}
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client.HTTPClient.Transport = &webTransport{login: l, Transport: &http.Transport{
		DialContext:           l.options.Dial,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   30 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		IdleConnTimeout:       30 * time.Second,
	}}
	return &Web{client}, nil
}

// Web is an HTTP client that is logged in.
type Web struct{ client *retryablehttp.Client }

// Do sends a request.
func (w *Web) Do(request *http.Request) (*http.Response, error) {
	return w.client.Do(&retryablehttp.Request{Request: request})
}

// Close drops the idle connections.
func (w *Web) Close() { w.client.HTTPClient.CloseIdleConnections() }

type webTransport struct {
	*http.Transport
	login       *Login
	negotiating sync.Map // the hosts that have demanded SPNEGO
}

func (t *webTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, known := t.negotiating.Load(request.URL.Host); !known {
		response, err := t.sendAsNamed(request)
		if err != nil || !demandsSPNEGO(response) {
			return response, err
		}
		discard(response)
		t.negotiating.Store(request.URL.Host, true)
	}
	return t.sendWithTicket(request)
}

func demandsSPNEGO(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized &&
		slices.ContainsFunc(response.Header.Values("WWW-Authenticate"), func(scheme string) bool { return strings.HasPrefix(scheme, "Negotiate") })
}

// discard reads a short body to its end, which lets the connection be used again.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	response.Body.Close()
}

func (t *webTransport) sendAsNamed(request *http.Request) (*http.Response, error) {
	user, err := t.login.User()
	if err != nil {
		return nil, err
	}
	return t.send(withParameter(request, "user.name", user))
}

func (t *webTransport) sendWithTicket(request *http.Request) (*http.Response, error) {
	who, err := t.login.names()
	if err != nil {
		return nil, err
	}
	header, err := t.negotiate(request.Context(), request.URL.Hostname())
	if err != nil {
		return nil, fmt.Errorf("%w to %s: %w", ipc.ErrLogin, request.URL.Host, err)
	}
	request = withParameter(request, "doAs", who.proxied)
	request.Header.Set("Authorization", header)
	return t.send(request)
}

// negotiate tries the host's name as given and then, as Java does, the name of its address.
func (t *webTransport) negotiate(ctx context.Context, host string) (string, error) {
	ticket, err := t.login.kerberos.Ticket(ctx, "HTTP/"+strings.ToLower(host))
	if errors.Is(err, kerberos.ErrUnknownService) {
		ticket, err = t.login.kerberos.Ticket(ctx, "HTTP/"+strings.ToLower(canonicalHost(ctx, host)))
	}
	if err != nil {
		return "", err
	}
	return ticket.Negotiate()
}

func (t *webTransport) send(request *http.Request) (*http.Response, error) {
	if request.GetBody != nil { // An earlier try may have used the body up.
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Body = body
	}
	response, err := t.Transport.RoundTrip(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w to %s: set %s to the site's CA certificate: %w", ipc.ErrLogin, request.URL.Host, caVariable, err)
	}
	return response, err
}

// withParameter returns a copy of request, with the query parameter set unless value is empty.
func withParameter(request *http.Request, name, value string) *http.Request {
	request = request.Clone(request.Context())
	if value != "" {
		query := request.URL.Query()
		query.Set(name, cmp.Or(query.Get(name), value))
		request.URL.RawQuery = query.Encode()
	}
	return request
}
