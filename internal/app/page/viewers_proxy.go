package page

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/records"
)

// proxyDialTimeout is how long a proxy has to show that it is up.
const proxyDialTimeout = time.Second

// Proxy is YARN's web proxy, through which browsers reach a master. The zero value stands for a
// cluster that has none.
type Proxy struct {
	// URLs has one for each place where the proxy may run.
	URLs        []*url.URL
	Application records.ApplicationID
	// Authenticated means that the listener admits only the proxy, by its certificate. Otherwise the
	// proxy is known by its address.
	Authenticated bool
}

// recognizer returns a function that reports whether a request comes from the proxy.
func (p Proxy) recognizer() func(*http.Request) (bool, error) {
	known := &layout.Cache[[]netip.Addr]{Read: p.lookUp}
	return func(r *http.Request) (bool, error) {
		if p.Authenticated {
			return true, nil
		}
		addresses, err := known.Get(r.Context())
		caller, _ := netip.ParseAddrPort(r.RemoteAddr)
		return slices.Contains(addresses, caller.Addr().Unmap()), err
	}
}

// lookUp fails only if it finds no proxy at all, so that a retired host does not keep out the rest.
func (p Proxy) lookUp(ctx context.Context) (addresses []netip.Addr, err error) {
	for _, proxy := range p.URLs {
		found, failure := net.DefaultResolver.LookupNetIP(ctx, "ip", proxy.Hostname())
		for _, address := range found {
			addresses = append(addresses, address.Unmap())
		}
		err = errors.Join(err, failure)
	}
	if len(addresses) == 0 && err != nil {
		return nil, fmt.Errorf("cannot find YARN's web proxy: %w", err)
	}
	return addresses, nil
}

// redirect returns where the proxy serves what a request asks for. The word redirect in it tells
// the proxy not to go round in circles, should it be the caller after all.
func (p Proxy) redirect(r *http.Request) string {
	target := *p.running(r.Context())
	target.Path, target.RawQuery = "/proxy/redirect/"+p.Application.String()+r.URL.Path, r.URL.RawQuery
	return target.String()
}

// running returns the first proxy that is up, or else the last. A standby resource manager will do,
// since it sends browsers on to the active one.
func (p Proxy) running(ctx context.Context) *url.URL {
	last := len(p.URLs) - 1
	for _, proxy := range p.URLs[:last] {
		if conn, err := (&net.Dialer{Timeout: proxyDialTimeout}).DialContext(ctx, "tcp", proxy.Host); err == nil {
			conn.Close()
			return proxy
		}
	}
	return p.URLs[last]
}
