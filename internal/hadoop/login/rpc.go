package login

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// The properties that name the servers' principals.
const (
	RMPrincipalKey       = "yarn.resourcemanager.principal"
	NameNodePrincipalKey = "dfs.namenode.kerberos.principal"
)

// defaultPatterns has the patterns that are built into Hadoop, by the key of the principal. So Java
// accepts a name node of any name, and a site's files may name the wrong one, or none, unnoticed.
var defaultPatterns = map[string]string{NameNodePrincipalKey: "*"}

// Service is one protocol of one server.
type Service struct {
	Address  string
	Protocol string
	// PrincipalKey is the property that names the server's Kerberos principal.
	PrincipalKey string
	// Token logs in instead of the user, if set.
	Token *tokens.Token
}

// Connect dials a service and logs in. The connection takes and gives plain RPC frames, whatever
// protection was agreed. The context bounds only the dial and the login.
func (l *Login) Connect(ctx context.Context, service Service) (net.Conn, error) {
	identity, err := l.identity(ctx, service)
	if err != nil {
		return nil, err
	}
	conn, err := l.options.Dial(ctx, "tcp", service.Address)
	if err != nil {
		return nil, err
	}
	conn, err = ipc.Handshake(ctx, conn, service.Protocol, identity)
	if refusal, is := errors.AsType[*ipc.RemoteError](err); is && refusal.Name() == "InvalidToken" && service.Token != nil {
		// The server's own words may be only that it cannot find the token in a cache.
		if ended := service.Token.Ended(time.Now()); ended != "" {
			refusal.Message = ended + ": " + refusal.Message
		}
	}
	return conn, err
}

func (l *Login) identity(ctx context.Context, service Service) (ipc.Identity, error) {
	identity := ipc.Identity{AllowSimple: !l.conf.Kerberos() || l.conf.Bool("ipc.client.fallback-to-simple-auth-allowed", false)}
	protections, err := l.protections()
	if err != nil {
		return identity, err
	}
	if service.Token != nil {
		identity.Method = ipc.Token
		identity.Start = func(offer ipc.Offer) (sasl.Mechanism, error) { return digest(offer, *service.Token, protections) }
		return identity, nil
	}
	who, err := l.names()
	if err != nil && len(l.held) > 0 {
		err = fmt.Errorf("the token file has no token for %s, only %v, and %w", service.Address, l.held, err)
	}
	if identity.Method, identity.User = ipc.Simple, who.full; who.proxied != "" {
		identity.User, identity.RealUser = who.proxied, who.full
	}
	if l.conf.Kerberos() {
		identity.Method = ipc.Kerberos
		identity.Start = func(offer ipc.Offer) (sasl.Mechanism, error) {
			name := offer.Protocol + "/" + offer.Server
			if err := l.checkPrincipal(ctx, service, name); err != nil {
				return nil, err
			}
			ticket, err := l.kerberos.Ticket(ctx, name)
			return ticket.Mechanism(protections), err
		}
	}
	return identity, err
}

func (l *Login) protections() (protections []sasl.Protection, err error) {
	for _, name := range l.conf.Protections() {
		protection, err := sasl.ParseProtection(name)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ipc.ErrLogin, err)
		}
		protections = append(protections, protection)
	}
	return protections, nil
}

func digest(offer ipc.Offer, token tokens.Token, protections []sasl.Protection) (sasl.Mechanism, error) {
	if offer.Mechanism != "DIGEST-MD5" {
		return nil, fmt.Errorf("the server takes tokens by %s, but only DIGEST-MD5, Hadoop's default, is supported", offer.Mechanism)
	}
	return &sasl.DigestMD5{
		Username:    base64.StdEncoding.EncodeToString(token.Identifier),
		Password:    base64.StdEncoding.EncodeToString(token.Password),
		URI:         offer.Protocol + "/" + offer.Server,
		Protections: protections,
	}, nil
}

// checkPrincipal checks that the Kerberos name that a server claims is the configured one.
// Otherwise anyone with a key in the realm could pose as the server by claiming their own name.
func (l *Login) checkPrincipal(ctx context.Context, service Service, claimed string) error {
	key := service.PrincipalKey
	if pattern := l.conf.Get(key+".pattern", defaultPatterns[key]); pattern != "" {
		_, realm, _ := l.kerberos.Name() // If this fails, so does the login.
		if matches, err := matchesPrincipal(pattern, claimed, realm); err != nil {
			return fmt.Errorf("%s.pattern (%s): %w", key, pattern, err)
		} else if matches {
			return nil
		}
		return fmt.Errorf("the server at %s is %s, which %s.pattern (%s) does not allow", service.Address, claimed, key, pattern)
	}
	configured := l.conf.Get(key, "")
	if configured == "" {
		return fmt.Errorf("%s is not set: the server at %s says it is %s; if that is right, set it to that", key, service.Address, claimed)
	}
	name, _, _ := strings.Cut(configured, "@")
	host, _, _ := net.SplitHostPort(service.Address)
	if claimed == withHost(name, host) || strings.Contains(name, hostMark) && claimed == withHost(name, canonicalHost(ctx, host)) {
		return nil
	}
	return fmt.Errorf("the server at %s is %s, but %s is %s: correct that setting, or the server's address", service.Address, claimed, key, configured)
}

// hostMark stands for the server's host name in a configured principal.
const hostMark = "_HOST"

func withHost(principal, host string) string {
	return strings.Replace(principal, hostMark, strings.ToLower(host), 1)
}

// canonicalHost returns the host name that Java would put in a principal, which is the one that a
// reverse lookup of the host's address gives.
func canonicalHost(ctx context.Context, host string) string {
	if addresses, err := net.DefaultResolver.LookupHost(ctx, host); err == nil {
		if names, _ := net.DefaultResolver.LookupAddr(ctx, addresses[0]); len(names) > 0 {
			return strings.TrimSuffix(names[0], ".")
		}
	}
	return host
}

// Renewer returns the principal that a delegation token must name as its renewer. That is the
// resource manager's, unless the login renews its own tokens.
func (l *Login) Renewer() (string, error) {
	if l.options.RenewsOwnTokens {
		who, err := l.names()
		return who.full, err
	}
	principal := l.conf.Get(RMPrincipalKey, "")
	if principal == "" {
		return "", fmt.Errorf("%s is not set, so the resource manager could not renew the application's tokens", RMPrincipalKey)
	}
	managers, err := l.conf.ResourceManagers()
	if err != nil {
		return "", err
	}
	host, _, _ := net.SplitHostPort(managers[0].Client)
	return withHost(principal, host), nil
}
