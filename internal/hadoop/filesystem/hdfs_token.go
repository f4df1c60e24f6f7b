package filesystem

import (
	"cmp"
	"context"
	"net"
	"os"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// DelegationTokens asks the HDFS behind an authority for the tokens that stand for the user there,
// and that the resource manager may renew.
func DelegationTokens(ctx context.Context, options Options, authority string) ([]tokens.Token, error) {
	renewer, err := login.New(options.Login).Renewer()
	if err != nil {
		return nil, err
	}
	remote, err := newHDFS(options, authority)
	if err != nil {
		return nil, err
	}
	defer remote.Close()
	// A process that was itself started with a token cannot get another, so it passes its own on.
	if held, err := remote.token(); err != nil {
		return nil, err
	} else if held != nil {
		return []tokens.Token{*held}, nil
	}
	service, err := remote.tokenService(ctx)
	if err != nil {
		return nil, err
	}
	issued, err := call(ctx, remote.sessions, func(s *session) (*hdfs.Token, error) { return s.client.GetDelegationToken(renewer) })
	if err != nil {
		return nil, err
	}
	// The alias is the authority, so that our own containers find the token without DNS.
	return []tokens.Token{{Alias: authority, Identifier: issued.Identifier, Password: issued.Password, Kind: issued.Kind, Service: service}}, nil
}

// token returns the process's delegation token for this filesystem, or nil to log in as the user.
func (p *sessions) token() (*tokens.Token, error) {
	path := cmp.Or(p.options.Login.TokenFile, os.Getenv(tokens.FileVariable))
	if path == "" || !p.options.Login.Conf.Kerberos() {
		return nil, nil
	}
	credentials, err := tokens.ReadFile(path)
	if err != nil {
		return nil, err
	}
	service, _ := p.tokenService(context.Background()) // without it, the alias still serves
	for _, token := range credentials.Tokens {
		if token.Kind == tokens.KindHDFS && (token.Alias == p.authority || token.Service == service) {
			return &token, nil
		}
	}
	return nil, nil
}

// tokenService returns the name by which Java clients select this filesystem's token.
func (p *sessions) tokenService(ctx context.Context) (string, error) {
	hadoop := p.options.Login.Conf
	if hadoop.HANameNodes(p.authority) {
		return "ha-hdfs:" + p.authority, nil
	}
	if !hadoop.Bool("hadoop.security.token.service.use_ip", true) {
		return strings.ToLower(p.addresses[0]), nil
	}
	host, port, err := net.SplitHostPort(p.addresses[0])
	if err != nil {
		return "", err
	}
	ips, err := net.DefaultResolver.LookupIP(ctx, "ip4", host) // Hadoop's daemons prefer IPv4
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(ips[0].String(), port), nil
}
