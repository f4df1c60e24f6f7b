package am

import (
	"crypto/tls"
	"errors"

	"github.com/bobbin/bobbin/internal/staging"
)

// TrackingTLS returns the TLS settings for a master's own web page, or nil if the page should be
// plain HTTP. With settings, serve the page through [tls.NewListener] and give
// [Options.TrackingURL] the scheme https.
//
// There are settings on YARN where yarn.resourcemanager.application-https.policy is LENIENT or
// STRICT. They admit only the cluster's web proxy, so the page can believe the cookie proxy-user,
// in which the proxy names the viewer.
func TrackingTLS() (*tls.Config, error) {
	manifest, err := staging.Current()
	if errors.Is(err, staging.ErrNotShipped) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return manifest.TrackingTLS()
}
