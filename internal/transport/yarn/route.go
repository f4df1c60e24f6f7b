package yarn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

const proxyAddressKey = "yarn.nodemanager.amrmproxy.address"

// route sends a master's calls to whichever server takes its token: the resource manager, or the
// AMRMProxy on the master's own node. A node that runs such a proxy replaces the master's token with
// one of its own, and nothing in the container says so. The submitter's settings are only a hint,
// since they may differ from the node's, and a federation's nodes leave some applications' tokens alone.
type route struct {
	direct *failover
	// proxy is nil for a master that runs on no node.
	proxy *failover
	// prefersProxy says which of the two to try first.
	prefersProxy bool
	// chosen is set once a server has taken the token.
	chosen atomic.Pointer[failover]
}

func (r *rm) newRoute(attempt records.AttemptID, connect func(ctx context.Context, address string) (net.Conn, error)) *route {
	way := &route{direct: r.newFailover(masterProtocol, each(r.managers, func(m conf.ResourceManager) string { return m.Scheduler }), connect)}
	container, _ := records.ParseContainerID(os.Getenv("CONTAINER_ID")) // Outside a container, it matches no attempt.
	host := os.Getenv("NM_HOST")
	if container.Attempt != attempt || host == "" {
		way.chosen.Store(way.direct)
		return way
	}
	// Most masters never need the address, which may mean reading the node's files.
	address := sync.OnceValue(func() string { return proxyAddress(r.conf, host) })
	way.proxy = r.newFailover(masterProtocol, []string{"the AMRMProxy on " + host}, func(ctx context.Context, _ string) (net.Conn, error) {
		return connect(ctx, address())
	})
	way.prefersProxy = r.conf.Bool("yarn.nodemanager.amrmproxy.enabled", false) ||
		r.conf.Bool("yarn.nodemanager.distributed-scheduling.enabled", false)
	return way
}

// proxyAddress returns where the proxy on this node would listen. A host in the setting counts only
// if it is a loopback address, since any other may be the submitter's idea of another machine.
func proxyAddress(submitted conf.Conf, nodeHost string) string {
	setting := submitted.Get(proxyAddressKey, "")
	if setting == "" {
		ofNode, _ := conf.Load("") // Without the node's files, Hadoop's default is the best guess.
		setting = ofNode.Get(proxyAddressKey, "")
	}
	host, port, _ := net.SplitHostPort(setting) // A setting that names no port leaves both empty.
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		host = nodeHost
	}
	return net.JoinHostPort(host, cmp.Or(port, "8049"))
}

func (r *route) call(ctx context.Context, method string, request, response proto.Message) error {
	if chosen := r.chosen.Load(); chosen != nil {
		return chosen.call(ctx, method, request, response)
	}
	return r.direct.server.Do(ctx, func() error { return r.choose(ctx, method, request, response) })
}

// choose makes a call to both servers in turn, and keeps the first that takes the token.
func (r *route) choose(ctx context.Context, method string, request, response proto.Message) error {
	order := []*failover{r.direct, r.proxy}
	if r.prefersProxy {
		order = []*failover{r.proxy, r.direct}
	}
	failures := map[*failover]error{}
	for _, server := range order {
		err := server.round(ctx, method, request, response)
		if ctx.Err() != nil && err != nil {
			return err
		}
		if !errors.Is(err, records.ErrDenied) && !errors.Is(err, records.ErrUnavailable) {
			r.chosen.Store(server)
			return err
		}
		if failures[server] = err; server == r.direct && !r.prefersProxy && errors.Is(err, records.ErrUnavailable) {
			break // Nothing suggests a proxy yet.
		}
	}
	direct, proxy := failures[r.direct], failures[r.proxy]
	_, isAnswer := errors.AsType[*records.ServerError](direct)
	switch {
	case errors.Is(direct, records.ErrUnavailable) || !isAnswer:
		return direct
	case errors.Is(proxy, records.ErrUnavailable) && r.prefersProxy:
		return proxy // The node manager may be restarting.
	}
	// Hadoop's own words for this refusal suggest an old token, but a master's is new.
	return records.Refusal(records.ErrDenied,
		"the resource manager refused the master's token; if the nodes run AMRMProxy, set %s to its address (%v)", proxyAddressKey, proxy)
}

func (r *route) reconnect() {
	if chosen := r.chosen.Load(); chosen != nil {
		chosen.reconnect()
	}
}

func (r *route) close() error {
	if r.proxy == nil {
		return r.direct.close()
	}
	return errors.Join(r.direct.close(), r.proxy.close())
}
