package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// downloadStall is how long a server may send nothing before a try fails.
	downloadStall = time.Minute
	maxRedirects  = 10
)

// ErrDownload marks a failure to fetch a file, as against a failure to save it.
var ErrDownload = errors.New("cannot download")

// WithoutCredentials returns a URL without its user, password, query and fragment, for showing.
func WithoutCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "(a malformed URL)"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// Download passes the file at a user's URL to save. Unlike a Client, it follows redirects and uses the
// proxy that the environment names. A fault that may pass is tried again until retryFor after the
// first. That includes a body that breaks off, so save must start afresh at each call.
//
// No error or log holds the URL's credentials.
func Download(ctx context.Context, address string, retryFor time.Duration, save func(body io.Reader) error) error {
	failed := func(err error) error {
		if quoting, quotesURL := errors.AsType[*url.Error](err); quotesURL {
			err = quoting.Err
		}
		return fmt.Errorf("%w %s: %w", ErrDownload, WithoutCredentials(address), err)
	}
	client := retryablehttp.NewClient()
	client.Logger, client.RetryMax, client.ErrorHandler = nil, math.MaxInt, retryablehttp.PassthroughErrorHandler
	client.RetryWaitMin, client.RetryWaitMax = 100*time.Millisecond, 2*time.Second
	client.Backoff = func(first, longest time.Duration, try int, _ *http.Response) time.Duration {
		return retryablehttp.DefaultBackoff(first, longest, try, nil) // A server's Retry-After could be hours.
	}
	client.HTTPClient.CheckRedirect = checkRedirect
	client.HTTPClient.Transport.(*http.Transport).ResponseHeaderTimeout = downloadStall
	defer client.HTTPClient.CloseIdleConnections()

	var saveErr error
	var firstFailure time.Time
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		retry, err := retryablehttp.DefaultRetryPolicy(ctx, resp, err)
		if retry && firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		return retry && time.Since(firstFailure) < retryFor, err
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return failed(errors.New("it is not a valid URL")) // The parser's reason may quote the password.
	}
	// Otherwise Go would undo the gzip of a .tar.gz that is served as an encoding.
	req.Header.Set("Accept-Encoding", "identity")
	req.SetResponseHandler(func(resp *http.Response) error {
		if resp.StatusCode != http.StatusOK {
			return nil
		}
		body := &watchedBody{body: resp.Body}
		saveErr = save(body)
		return body.err
	})
	resp, err := client.Do(req)
	if resp != nil {
		defer resp.Body.Close()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return failed(err)
	case resp.StatusCode != http.StatusOK:
		return failed(fmt.Errorf("the server answered %s", resp.Status))
	}
	return saveErr
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer") // It would pass the query, which may be a credential, to another server.
	switch {
	case len(earlier) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	case earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from https to an address that is not")
	}
	return nil
}

// watchedBody fails a read that stalls, and remembers a failure, which the reader's caller cannot
// tell from one of its own.
type watchedBody struct {
	body io.ReadCloser
	err  error
}

func (b *watchedBody) Read(data []byte) (int, error) {
	watchdog := time.AfterFunc(downloadStall, func() { b.body.Close() })
	n, err := b.body.Read(data)
	if !watchdog.Stop() {
		err = fmt.Errorf("the server sent nothing for %v", downloadStall)
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
