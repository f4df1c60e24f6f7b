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
	"strings"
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
	// WithholdKeytab makes KeysForMaster return none.
	WithholdKeytab bool
	// RenewsOwnTokens is for a master that fetches tokens with the keytab in its token file. It makes
	// the login use no token, and name itself as the renewer of those that it fetches.
	RenewsOwnTokens bool
	// Logger and Dial must be set before a connection is made.
	Logger hclog.Logger
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// RetryOutageFor is how long a call may wait for a service that is restarting or failing over.
	RetryOutageFor time.Duration
}

// Login is a user of one cluster. It holds nothing that must be closed, and is safe for concurrent
// use.
type Login struct {
	options  Options
	conf     conf.Conf
	kerberos realm
	// held has the tokens that stand for the user, and unreadable says why there are none, if a token
	// file was named.
	held       []tokens.Token
	unreadable error
}

// New returns the login that the options describe. It reads the token file, if it is to use one,
// and reports a fault in that when it is first used. It makes no connection yet.
//
// A keytab goes before a token file, but an option goes before a variable.
func New(options Options) *Login {
	l := &Login{options: options, conf: options.Conf, kerberos: realm{Client: &kerberos.Client{
		Keytab:    cmp.Or(options.Keytab, os.Getenv("BOBBIN_KEYTAB"), os.Getenv("KRB5_CLIENT_KTNAME")),
		Principal: cmp.Or(options.Principal, os.Getenv("BOBBIN_PRINCIPAL")),
	}}}
	if l.conf.Kerberos() && options.Keytab == "" && (options.TokenFile != "" || l.kerberos.Keytab == "") {
		if err := l.readTokens(cmp.Or(options.TokenFile, os.Getenv(tokens.FileVariable))); err != nil {
			l.unreadable = fmt.Errorf("%w: %w", ipc.ErrLogin, err)
		}
	}
	return l
}

// User returns the short name that calls act as, which owns their files and applications.
func (l *Login) User() (string, error) {
	if owner := l.tokenOwner(); owner != "" {
		return l.shortName(owner)
	}
	who, err := l.names()
	if err != nil && inContainer() {
		return cmp.Or(l.options.User, os.Getenv("USER")), nil // a container has no ticket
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
			return who, cmp.Or(l.unreadable, fmt.Errorf("%w: %w", ipc.ErrLogin, err))
		}
		who.short, err = kerberos.ShortName(who.full, realm, l.conf.Get(shortNameRules, ""))
		who.proxied = l.actingFor()
	} else {
		who.full, err = l.simpleName()
		who.short, who.proxied = who.full, os.Getenv("HADOOP_PROXY_USER")
	}
	if who.proxied == who.short || who.proxied == who.full {
		who.proxied = ""
	}
	return who, err
}

const shortNameRules = "hadoop.security.auth_to_local"

// actingFor returns the user that a Kerberos login was told to act for, if any. The keytab that a
// master was sent is its owner's, and acts for nobody else.
func (l *Login) actingFor() string {
	if l.kerberos.shipped() {
		return ""
	}
	return cmp.Or(l.options.User, os.Getenv("HADOOP_PROXY_USER"))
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
