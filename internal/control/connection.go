package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// LongPoll is how long the client lets the master hold a waiting call.
	LongPoll = 30 * time.Second

	defaultPatience = 2 * time.Minute
	dialTimeout     = 5 * time.Second
	minRetryWait    = 10 * time.Millisecond
	maxRetryWait    = time.Second
	maxReplyBytes   = 256 << 20
)

// Endpoint is what it takes to reach one attempt of a master.
type Endpoint struct {
	Address string // host:port
	Secret  string
	// Certificate is the master's own, in PEM. No other is accepted.
	Certificate []byte
}

// Locator finds an application's current master. It returns an error that
// wraps ErrUnavailable while there is none yet; any other error is final.
type Locator func(ctx context.Context) (Endpoint, error)

// Options adjusts a Client. The zero value is ready to use.
type Options struct {
	// Patience is how long a call goes on looking for a master that does not
	// answer; two minutes by default.
	Patience time.Duration
	// Dial replaces the network, for tests.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client calls an application's master. When the master stops answering, the
// client locates it again and repeats the call, which is always safe: every
// POST carries an idempotency key. It may be used from many goroutines.
type Client struct {
	locate  Locator
	options Options

	mu      sync.Mutex
	current *connection
}

// connection is a pool of connections to one attempt.
type connection struct {
	Endpoint
	transport *http.Transport
}

// NewClient returns a client that calls locate when it first needs the master.
func NewClient(locate Locator, options Options) *Client {
	if options.Patience == 0 {
		options.Patience = defaultPatience
	}
	if options.Dial == nil {
		options.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	return &Client{locate: locate, options: options}
}

// Close drops the client's idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.current.transport.CloseIdleConnections()
		c.current = nil
	}
}

// Call sends body, unless nil, as JSON to a path under Prefix, and decodes the
// answer into reply, unless nil.
func (c *Client) Call(ctx context.Context, method, path string, body, reply any) error {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	answer, err := c.exchange(ctx, method, path, "application/json", encoded)
	if err != nil || reply == nil {
		return err
	}
	if err := json.Unmarshal(answer, reply); err != nil {
		return fmt.Errorf("reading the master's reply to %s %s: %w", method, path, err)
	}
	return nil
}

func (c *Client) exchange(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	// The host is a placeholder: each try goes to wherever the master then is.
	request, err := retryablehttp.NewRequestWithContext(ctx, method, "https://master"+Prefix+path, body)
	if err != nil {
		return nil, err
	}
	if len(body) > 0 {
		request.Header.Set("Content-Type", contentType)
	}
	if method == http.MethodPost {
		request.Header.Set(IdempotencyHeader, rand.Text())
	}
	call := &call{client: c}
	retrying := retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: call},
		RetryWaitMin: minRetryWait,
		RetryWaitMax: maxRetryWait,
		RetryMax:     1 << 30, // patience ends the tries, not their number
		Backoff:      retryablehttp.DefaultBackoff,
		CheckRetry:   call.shouldRetry,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	response, err := retrying.Do(request)
	if err != nil {
		return nil, err
	}
	return call.answer, response.Body.Close()
}

// call is one call's tries. It reads each reply whole, so that a master that
// dies in the middle of one is treated like one that never answered.
type call struct {
	client      *Client
	answer      []byte
	err         error
	failedSince time.Time
}

// RoundTrip makes one try.
func (c *call) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.answer, c.err = c.client.try(request); c.err != nil {
		return nil, c.err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (c *call) shouldRetry(ctx context.Context, _ *http.Response, _ error) (bool, error) {
	switch {
	case c.err == nil:
		return false, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case !errors.Is(c.err, ErrUnavailable):
		return false, c.err
	case c.failedSince.IsZero():
		c.failedSince = time.Now()
	}
	if patience := c.client.options.Patience; time.Since(c.failedSince) >= patience {
		return false, fmt.Errorf("gave up after %s: %w", patience, c.err)
	}
	return true, nil
}

func (c *Client) try(request *http.Request) ([]byte, error) {
	conn, err := c.connect(request.Context())
	if err != nil {
		return nil, err
	}
	answer, err := conn.send(request)
	if errors.Is(err, ErrUnavailable) {
		c.forget(conn)
	}
	return answer, err
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	conn := c.current
	c.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	endpoint, err := c.locate(ctx)
	if err != nil {
		return nil, err
	}
	pinned, err := pinnedTLS(endpoint.Certificate)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		c.current = &connection{Endpoint: endpoint, transport: &http.Transport{
			DialContext:           c.options.Dial,
			TLSClientConfig:       pinned,
			TLSHandshakeTimeout:   2 * dialTimeout,
			ResponseHeaderTimeout: MaxWait + dialTimeout,
			MaxIdleConnsPerHost:   16,
			IdleConnTimeout:       MaxWait,
		}}
	}
	return c.current, nil
}

func (c *Client) forget(conn *connection) {
	conn.transport.CloseIdleConnections()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == conn {
		c.current = nil
	}
}

func (conn *connection) send(original *http.Request) ([]byte, error) {
	request := original.Clone(original.Context())
	request.URL.Host, request.Host = conn.Address, conn.Address
	request.Header.Set("Authorization", "Bearer "+conn.Secret)
	response, err := conn.transport.RoundTrip(request)
	if err != nil {
		return nil, Errorf(ErrUnavailable, "cannot reach the master at %s: %v", conn.Address, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, Errorf(ErrUnavailable, "lost the master at %s: %v", conn.Address, err)
	case len(answer) > maxReplyBytes:
		return nil, Errorf(ErrTooLarge, "the master's reply is over %d bytes", maxReplyBytes)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, refusal(response, answer)
	}
	return answer, nil
}

func refusal(response *http.Response, body []byte) error {
	var reply struct{ RemoteException struct{ Message string } }
	if json.Unmarshal(body, &reply) != nil || reply.RemoteException.Message == "" {
		return &Error{Status: response.StatusCode, Reason: "the master answered " + response.Status}
	}
	return &Error{Status: response.StatusCode, Reason: reply.RemoteException.Message}
}

// pinnedTLS trusts one certificate and nothing else. The certificate is made
// before anyone knows where the master will run, so host names play no part.
func pinnedTLS(certificatePEM []byte) (*tls.Config, error) {
	block, _ := pem.Decode(certificatePEM)
	if block == nil {
		return nil, errors.New("the application's certificate is not in PEM form")
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection takes its place
		VerifyConnection: func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, block.Bytes) {
				return errors.New("its certificate is not this application's")
			}
			return nil
		},
	}, nil
}
