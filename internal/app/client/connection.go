package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	// LongPoll is how long the client lets the master hold a waiting call.
	LongPoll = 30 * time.Second

	callTimeout     = api.MaxWait + 10*time.Second
	defaultPatience = 2 * time.Minute
	minRetryWait    = 10 * time.Millisecond
	maxRetryWait    = time.Second
)

// Endpoint is what it takes to reach one attempt of a master.
type Endpoint struct {
	Address string // host:port
	Secret  string
	// Certificate is the master's own, in PEM. No other is accepted.
	Certificate []byte
}

// Locator finds an application's current master. It returns an error that
// wraps ErrNoMaster while there is none yet; any other error is final.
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
	http *httpapi.Client
}

// NewClient returns a client that calls locate when it first needs the master.
func NewClient(locate Locator, options Options) *Client {
	if options.Patience == 0 {
		options.Patience = defaultPatience
	}
	return &Client{locate: locate, options: options}
}

// Close drops the client's idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.current.http.Close()
		c.current = nil
	}
}

// Call sends body to a path under Prefix and decodes the answer into reply.
// Each is JSON, or raw bytes if a []byte, or nil.
func (c *Client) Call(ctx context.Context, method, path string, body, reply any) error {
	call := httpapi.Call{Method: method, In: body, Out: reply, Timeout: callTimeout}
	if method == http.MethodPost {
		call.Header = http.Header{api.IdempotencyHeader: {rand.Text()}}
	}
	return c.withMaster(ctx, func(conn *connection) error { return conn.http.Do(ctx, conn.addressed(call, path)) })
}

// Endpoint returns what it takes to reach the current master, once that has answered.
func (c *Client) Endpoint(ctx context.Context) (endpoint Endpoint, err error) {
	err = c.withMaster(ctx, func(conn *connection) error {
		endpoint = conn.Endpoint
		return conn.http.Do(ctx, conn.addressed(httpapi.Call{Method: http.MethodGet}, "/status"))
	})
	return endpoint, err
}

func (conn *connection) addressed(call httpapi.Call, path string) httpapi.Call {
	call.URL, call.Token = "https://"+conn.Address+api.Prefix+path, conn.Secret
	return call
}

// withMaster repeats a call for as long as it finds no master, and the client has patience.
func (c *Client) withMaster(ctx context.Context, call func(*connection) error) error {
	return c.withMasterAtPace(ctx, retry.Policy{Longest: maxRetryWait, For: c.options.Patience}, call)
}

// withMasterAtPace is withMaster with the longest pause, the patience and the Notify of a given policy.
func (c *Client) withMasterAtPace(ctx context.Context, policy retry.Policy, call func(*connection) error) error {
	policy.First, policy.Jitter, policy.While = minRetryWait, 0.5, retry.Is(ErrNoMaster)
	err := policy.Do(ctx, func() error { return c.try(ctx, call) })
	if errors.Is(err, ErrNoMaster) && ctx.Err() == nil {
		return fmt.Errorf("gave up after %s: %w", policy.For, err)
	}
	return err
}

func (c *Client) try(ctx context.Context, call func(*connection) error) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	if err = call(conn); errors.Is(err, records.ErrUnavailable) {
		// A master that answers is only busy, or is stopping and will not answer the next try.
		if refusal, answered := errors.AsType[*httpapi.Error](err); !answered {
			c.forget(conn)
		} else if refusal.Exception == api.NodeUnavailable {
			return records.Refusal(ErrNoMaster, "%v", err) // It is waited out in the same way.
		}
		return records.Refusal(ErrNoMaster, "cannot reach the master: %v", err)
	}
	return err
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
		// Call does the retrying, since the next try may be at another address.
		options := httpapi.ClientOptions{Dial: c.options.Dial, TLS: pinned, Retries: -1}
		c.current = &connection{Endpoint: endpoint, http: httpapi.NewClient(options)}
	}
	return c.current, nil
}

func (c *Client) forget(conn *connection) {
	conn.http.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == conn {
		c.current = nil
	}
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
