// Package login decides which user a process is to Hadoop, and opens RPC connections and web
// clients as that user. On a cluster without security, it only states a name. Otherwise it proves
// the name with Kerberos, or with a token that a server issued earlier. A user whom the cluster
// trusts can also act for another, which Hadoop calls a proxy user.
package login

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// Options say whom to log in as, and how to reach the cluster.
type Options struct {
	Conf conf.Conf
	// User is whom to act for. Principal and Keytab log in to Kerberos, and TokenFile holds tokens to
	// use instead. Each that is empty is taken from the environment.
	User, Principal, Keytab, TokenFile string
	// Logger and Dial must be set before a connection is made.
	Logger hclog.Logger
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// RetryOutageFor is how long a call may wait for a service that is restarting or failing over.
	RetryOutageFor time.Duration
}

// Login is a user of one cluster. It reads credentials only when they are needed, holds nothing
// that must be closed, and is safe for concurrent use.
type Login struct {
	options  Options
	conf     conf.Conf
	kerberos *kerberos.Client
	tokens   func() (tokens.Credentials, error)
}

// New returns the login that the options describe. It reads no file and makes no connection yet.
func New(options Options) *Login {
	return &Login{
		options: options,
		conf:    options.Conf,
		kerberos: &kerberos.Client{
			Keytab:    cmp.Or(options.Keytab, os.Getenv("BOBBIN_KEYTAB"), os.Getenv("KRB5_CLIENT_KTNAME")),
			Principal: cmp.Or(options.Principal, os.Getenv("BOBBIN_PRINCIPAL")),
		},
		tokens: sync.OnceValues(func() (tokens.Credentials, error) {
			if options.TokenFile != "" {
				return tokens.ReadFile(options.TokenFile)
			}
			return tokens.FromEnvironment()
		}),
	}
}

// Token returns the first token of a kind in the process's token file, or nil.
func (l *Login) Token(kind string) (*tokens.Token, error) {
	credentials, err := l.tokens()
	if token, found := credentials.Find(kind); found {
		return &token, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ipc.ErrLogin, err)
	}
	return nil, nil
}

// TokenFor returns the token with which to log in to a server, or nil to log in as the user. The
// services are the names by which a token may refer to that server.
func (l *Login) TokenFor(kind string, services ...string) (*tokens.Token, error) {
	credentials, err := l.tokens()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ipc.ErrLogin, err)
	}
	for _, token := range credentials.Tokens {
		if token.Kind == kind && slices.Contains(services, token.Service) {
			return &token, nil
		}
	}
	return nil, nil
}

// User returns the short name that calls act as, which owns their files and applications.
func (l *Login) User() (string, error) {
	who, err := l.names()
	if err != nil && inContainer() {
		return cmp.Or(l.options.User, os.Getenv("USER")), nil // a container has tokens, but no ticket
	}
	return cmp.Or(who.proxied, who.short), err
}

func inContainer() bool { return os.Getenv("CONTAINER_ID") != "" && os.Getenv("USER") != "" }

type names struct {
	full, short string // of whoever logs in
	proxied     string // whom they act for, if anyone
}

func (l *Login) names() (who names, err error) {
	if l.conf.Kerberos() {
		var realm string
		if who.full, realm, err = l.kerberos.Name(); err != nil {
			return who, fmt.Errorf("%w: %w", ipc.ErrLogin, err)
		}
		who.short, err = kerberos.ShortName(who.full, realm, l.conf.Get("hadoop.security.auth_to_local", ""))
		who.proxied = cmp.Or(l.options.User, os.Getenv("HADOOP_PROXY_USER"))
	} else {
		who.full, err = l.simpleName()
		who.short, who.proxied = who.full, os.Getenv("HADOOP_PROXY_USER")
	}
	if who.proxied == who.short || who.proxied == who.full {
		who.proxied = ""
	}
	return who, err
}

func (l *Login) simpleName() (string, error) {
	if name := cmp.Or(l.options.User, os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	// With security off, containers run under the node manager's account; USER is the application's owner.
	if inContainer() {
		return os.Getenv("USER"), nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("%w: set HADOOP_USER_NAME: %w", ipc.ErrLogin, err)
	}
	return account.Username[strings.LastIndex(account.Username, `\`)+1:], nil // Windows puts the domain first
}
