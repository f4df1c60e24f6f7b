package filesystem

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// DelegationTokens returns the tokens that stand for the user at the HDFS behind an authority, and at
// its KMS if it has one. The resource manager may renew them. A process that logs in with tokens
// cannot get others, so it passes its own on.
func DelegationTokens(ctx context.Context, options Options, authority string) ([]tokens.Token, error) {
	remote, err := newHDFS(options, authority)
	if err != nil {
		return nil, err
	}
	defer remote.Close()
	found, err := remote.heldNameNodeTokens(ctx)
	if err != nil {
		return nil, err
	}
	isHeld := len(found) > 0
	if !isHeld {
		if found, err = remote.newNameNodeTokens(ctx); err != nil {
			return nil, err
		}
	}
	forKMS, err := remote.kmsTokens(ctx, !isHeld)
	if err != nil && ctx.Err() == nil {
		// Most applications never enter a zone, and should not depend on the KMS.
		options.Login.Logger.Warn("the application gets no token for the KMS, so it cannot use files, or have its logs aggregated, in an encryption zone", "error", err)
		err = nil
	}
	return append(found, forKMS...), err
}

// newNameNodeTokens fetches one token, and lists it under each name by which it will be looked for.
// Java goes by the name node's IP address. Our own containers go first by its host name, which may
// resolve otherwise on their node.
func (r *remoteFS) newNameNodeTokens(ctx context.Context) (listed []tokens.Token, err error) {
	renewer, err := r.user.Renewer()
	if err != nil {
		return nil, err
	}
	token, err := r.DelegationToken(ctx, renewer)
	if err != nil {
		return nil, err
	}
	services := []string{r.namedService()}
	if !r.options.Login.Conf.HANameNodes(r.authority) {
		forJava, err := r.javaService(ctx, r.addresses[0])
		if err != nil {
			return nil, err
		}
		services = slices.Compact([]string{forJava, r.namedService()})
	}
	for _, token.Service = range services {
		listed = append(listed, token)
	}
	return listed, nil
}

// namedService is the name for this filesystem that is the same on every machine.
func (r *remoteFS) namedService() string {
	if r.options.Login.Conf.HANameNodes(r.authority) {
		return "ha-hdfs:" + r.authority
	}
	return strings.ToLower(r.addresses[0])
}

// nameNodeToken returns the process's token for this filesystem, or nil to log in as the user.
func (r *remoteFS) nameNodeToken(ctx context.Context) (*tokens.Token, error) {
	return r.findToken(ctx, tokens.KindHDFS, r.namedService(), r.addresses)
}

// findToken looks for a token that names a service, or else one of its servers.
func (r *remoteFS) findToken(ctx context.Context, kind, service string, addresses []string) (*tokens.Token, error) {
	if !r.options.Login.Conf.Kerberos() {
		return nil, nil
	}
	if token, err := r.user.TokenFor(kind, service); token != nil || err != nil {
		return token, err
	}
	return r.user.TokenFor(kind, serverServices(ctx, addresses)...)
}

// heldNameNodeTokens returns the process's tokens for this filesystem, under all the names they have.
func (r *remoteFS) heldNameNodeTokens(ctx context.Context) (held []tokens.Token, err error) {
	services := append(serverServices(ctx, r.addresses), r.namedService())
	for _, service := range slices.Compact(slices.Sorted(slices.Values(services))) {
		if token, err := r.user.TokenFor(tokens.KindHDFS, service); err != nil {
			return nil, err
		} else if token != nil {
			held = append(held, *token)
		}
	}
	return held, nil
}

// serverServices returns every name by which a token may refer to the servers at some addresses.
func serverServices(ctx context.Context, addresses []string) (services []string) {
	for _, address := range addresses {
		numeric, _ := numericAddresses(ctx, address) // A host that does not resolve still has its name.
		services = append(append(services, strings.ToLower(address)), numeric...)
	}
	return services
}

// javaService returns the name by which Java clients select the token of the server at an address.
func (r *remoteFS) javaService(ctx context.Context, address string) (string, error) {
	if !r.options.Login.Conf.Bool("hadoop.security.token.service.use_ip", true) {
		return strings.ToLower(address), nil
	}
	numeric, err := numericAddresses(ctx, address)
	if err != nil {
		return "", err
	}
	return numeric[0], nil
}

func numericAddresses(ctx context.Context, address string) (numeric []string, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupIP(ctx, "ip4", host) // Hadoop's daemons prefer IPv4.
	for _, ip := range ips {
		numeric = append(numeric, net.JoinHostPort(ip.String(), port))
	}
	return numeric, err
}
