package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-retryablehttp"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/bobbin/bobbin/records"
)

const (
	// IdleTimeout is how long the client keeps a connection that it is not using.
	IdleTimeout    = 90 * time.Second
	defaultRetries = 4
	defaultTimeout = 30 * time.Second
	maxReply       = 256 << 20
)

// ClientOptions configures a [Client]. The zero value works.
type ClientOptions struct {
	// Dial makes the connections. Its context has the values of the call that needs one. If it
	// returns an [*Error], the call fails with that refusal and is not repeated.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	TLS  *tls.Config
	// Retries is how often a failed call is repeated, after 25 ms doubling up to 1 s. Zero means 4
	// and a negative number none.
	Retries int
	// RetryFor, if set, replaces Retries: a call is repeated for this long after its first failure.
	RetryFor time.Duration
	// TryTimeout, if set, fails a try whose reply has not begun by then.
	TryTimeout time.Duration
	Logger     hclog.Logger
}

// Client calls JSON APIs over kept connections. It uses no proxy and follows no redirect, so a
// credential goes only to the address it was meant for.
type Client struct {
	retrying *retryablehttp.Client
}

// NewClient returns a client. Close it to drop its connections.
func NewClient(options ClientOptions) *Client {
	dial := options.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	retrying := &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: &http.Transport{
				DialContext:           dial,
				TLSClientConfig:       options.TLS,
				TLSHandshakeTimeout:   10 * time.Second,
				MaxIdleConnsPerHost:   64, // All the embedded cluster's nodes share one address.
				IdleConnTimeout:       IdleTimeout,
				DisableCompression:    true,
				ResponseHeaderTimeout: options.TryTimeout,
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryWaitMin: 25 * time.Millisecond,
		RetryWaitMax: time.Second,
		RetryMax:     cmp.Or(options.Retries, defaultRetries),
		CheckRetry:   retryPolicy(options.RetryFor),
		Backoff:      retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	if options.RetryFor > 0 {
		retrying.RetryMax = math.MaxInt
	}
	if options.Logger != nil {
		retrying.Logger = quietLogger{options.Logger}
	}
	return &Client{retrying}
}

// Close drops the idle connections.
func (c *Client) Close() { c.retrying.HTTPClient.CloseIdleConnections() }

// Call is one request. It must be safe to repeat, unless Once is set.
type Call struct {
	Method string
	URL    string
	// Token is sent as the bearer credential.
	Token  string
	Header http.Header
	// In is sent as JSON, or as it is if a []byte. Out receives the reply in the same way, from a
	// pointer. Either may be nil.
	In, Out any
	// OutHeader, if set, receives the header of a successful reply.
	OutHeader *http.Header
	// MaxBody, if set, is the server's limit on JSON. A longer body is refused here, because a
	// server that stops reading may reset the connection before its own refusal arrives.
	MaxBody int64
	// Once forbids retries.
	Once bool
	// Timeout bounds Do, retries included. Zero means 30 s; a negative value leaves it to the context.
	Timeout time.Duration
}

// Do makes the call. A refusal is an [*Error]; a call that got no whole reply wraps
// records.ErrUnavailable, unless ctx ended, and may or may not have taken effect.
func (c *Client) Do(ctx context.Context, call Call) error {
	bounded := ctx
	if call.Timeout >= 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, cmp.Or(call.Timeout, defaultTimeout))
		defer cancel()
	}
	req, err := newRequest(bounded, call)
	if err != nil {
		return err
	}
	var body []byte
	// Reading in the handler makes a reply that breaks off count as a failed try.
	req.SetResponseHandler(func(resp *http.Response) (err error) {
		if !succeeded(resp) {
			return nil
		}
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
		return err
	})
	resp, err := c.send(ctx, req)
	if err != nil {
		return err
	}
	resp.Body.Close()
	if call.OutHeader != nil {
		*call.OutHeader = resp.Header
	}
	if len(body) > maxReply {
		return fmt.Errorf("the reply to %s %s is over %d bytes", call.Method, req.URL.Path, maxReply)
	}
	switch out := call.Out.(type) {
	case nil:
	case *[]byte:
		*out = body
	default:
		// With encoding/json, decoding takes so long that the grants benchmark misses its target.
		if err := fastjson.Unmarshal(body, out); err != nil {
			return fmt.Errorf("%s gave an unexpected reply to %s %s: %w", req.URL.Host, call.Method, req.URL.Path, err)
		}
	}
	return nil
}

// Stream makes the call and returns the successful response unread, for the caller to close. Only
// ctx bounds it, and a body that breaks off is not retried.
func (c *Client) Stream(ctx context.Context, call Call) (*http.Response, error) {
	req, err := newRequest(ctx, call)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, req)
}

// send tells the caller's own cancellation, seen in ctx, from the time-out in req's context.
func (c *Client) send(ctx context.Context, req *retryablehttp.Request) (*http.Response, error) {
	resp, err := c.retrying.Do(req)
	if err == nil && succeeded(resp) {
		return resp, nil
	}
	if resp != nil {
		defer resp.Body.Close()
	}
	switch refusal, refused := errors.AsType[*Error](err); {
	case err == nil:
		return nil, readError(resp)
	case refused:
		return nil, refusal
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s %s: %w", req.Method, req.URL.Path, ctx.Err())
	case req.Context().Err() != nil:
		return nil, fmt.Errorf("%w: no answer from %s: %s %s timed out", records.ErrUnavailable, req.URL.Host, req.Method, req.URL.Path)
	default:
		return nil, fmt.Errorf("%w: no answer from %s: %w", records.ErrUnavailable, req.URL.Host, err)
	}
}

// retries is one call's state, which reaches the retry policy through the context.
type retries struct {
	forbidden    bool
	firstFailure time.Time
}

type retriesKey struct{}

func newRequest(ctx context.Context, call Call) (*retryablehttp.Request, error) {
	var body any
	var contentType string
	switch in := call.In.(type) {
	case nil:
	case []byte:
		body, contentType = in, "application/octet-stream"
	default:
		data, err := json.Marshal(in)
		if err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
		if call.MaxBody > 0 && int64(len(data)) > call.MaxBody {
			return nil, BodyTooLarge(call.MaxBody)
		}
		body, contentType = data, "application/json"
	}
	ctx = context.WithValue(ctx, retriesKey{}, &retries{forbidden: call.Once})
	req, err := retryablehttp.NewRequestWithContext(ctx, call.Method, call.URL, body)
	if err != nil {
		return nil, err
	}
	if call.Header != nil {
		req.Header = call.Header.Clone()
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	if call.Token != "" {
		req.Header.Set("Authorization", "Bearer "+call.Token)
	}
	return req, nil
}

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

func retryPolicy(retryFor time.Duration) retryablehttp.CheckRetry {
	return func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		state := ctx.Value(retriesKey{}).(*retries)
		_, refused := errors.AsType[*Error](err)
		// Our servers say 503 for what will pass, so a 500 would only come again.
		if state.forbidden || refused || err == nil && resp.StatusCode == http.StatusInternalServerError {
			return false, nil
		}
		retry, err := retryablehttp.DefaultRetryPolicy(ctx, resp, err)
		if !retry || retryFor <= 0 {
			return retry, err
		}
		if state.firstFailure.IsZero() {
			state.firstFailure = time.Now()
		}
		return time.Since(state.firstFailure) < retryFor, nil
	}
}

// quietLogger lowers retryablehttp's lines: a failed try is not yet an error, and the caller
// reports the one that is.
type quietLogger struct{ logger hclog.Logger }

func (q quietLogger) Error(msg string, args ...any) { q.logger.Debug(msg, args...) }
func (q quietLogger) Warn(msg string, args ...any)  { q.logger.Debug(msg, args...) }
func (q quietLogger) Info(msg string, args ...any)  { q.logger.Trace(msg, args...) }
func (q quietLogger) Debug(msg string, args ...any) { q.logger.Trace(msg, args...) }
