package filesystem

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/site"
)

// DelegationToken asks the HDFS behind an authority for a token that stands for the user, and that
// the resource manager may renew.
func DelegationToken(ctx context.Context, cfg site.Config, authority string) (tokens.Token, error) {
	renewer, err := renewerOf(cfg.HadoopConf)
	if err != nil {
		return tokens.Token{}, err
	}
	remote, err := newHDFS(cfg, authority)
	if err != nil {
		return tokens.Token{}, err
	}
	defer remote.Close()
	service, err := remote.tokenService(ctx)
	if err != nil {
		return tokens.Token{}, err
	}
	issued, err := call(ctx, remote.sessions, func(s *session) (*hdfs.Token, error) { return s.client.GetDelegationToken(renewer) })
	if err != nil {
		return tokens.Token{}, err
	}
	// The alias is the authority, so that our own containers find the token without DNS.
	return tokens.Token{Alias: authority, Identifier: issued.Identifier, Password: issued.Password, Kind: issued.Kind, Service: service}, nil
}

// renewerOf returns the resource manager's principal. The name node keeps only its short name, so
// any one of an HA group will do.
func renewerOf(hadoop conf.Conf) (string, error) {
	principal := hadoop.Get("yarn.resourcemanager.principal", "")
	if principal == "" {
		return "", errors.New("yarn.resourcemanager.principal is not set, so nobody could renew the token")
	}
	managers, err := hadoop.ResourceManagers()
	if err != nil {
		return "", err
	}
	host, _, err := net.SplitHostPort(managers[0].Client)
	return strings.Replace(principal, "_HOST", strings.ToLower(host), 1), err
}

// tokenService returns the name by which Java clients select this filesystem's token.
func (p *sessions) tokenService(ctx context.Context) (string, error) {
	hadoop := conf.Conf(p.cfg.HadoopConf)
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
