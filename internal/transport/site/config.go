// Package site describes one cluster as a client sees it: where it is, whom to log in as, and what
// it can do. It also finds the cluster when the user has named none. "Site" is Hadoop's word for
// one installation and its settings, as in yarn-site.xml.
package site

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
)

// YARN is the cluster that a Hadoop configuration describes.
const YARN = "yarn"

// DefaultRetryFor is how long a call waits for a resource manager that cannot be reached, unless
// the caller says otherwise.
const DefaultRetryFor = 10 * time.Second

// ErrNoCluster means that no cluster was named and none is running.
var ErrNoCluster = errors.New("no cluster is running: start one with `bobbin cluster`, or name one with --cluster or BOBBIN_CLUSTER")

// Config mirrors rmclient.Options, which documents the fields and converts to it.
// Its JSON holds only what means the same on another machine, and no credential.
type Config struct {
	Cluster        string                                                               `json:"cluster"`
	Secret         string                                                               `json:"-"`
	HadoopConfDir  string                                                               `json:"-"`
	HadoopConf     map[string]string                                                    `json:"hadoopConf,omitempty"`
	Staging        string                                                               `json:"staging,omitempty"`
	User           string                                                               `json:"user,omitempty"`
	Principal      string                                                               `json:"-"`
	Keytab         string                                                               `json:"-"`
	WithholdKeytab bool                                                                 `json:"-"`
	TokenFile      string                                                               `json:"-"`
	RetryFor       time.Duration                                                        `json:"-"`
	RetryOutageFor time.Duration                                                        `json:"-"`
	Logger         hclog.Logger                                                         `json:"-"`
	Dial           func(ctx context.Context, network, address string) (net.Conn, error) `json:"-"`
}

// String leaves out the secret, and Hadoop's settings, which may hold passwords.
func (c Config) String() string {
	type fields Config // Without the methods, printing it does not call String again.
	if c.Secret != "" {
		c.Secret = "(hidden)"
	}
	if len(c.HadoopConf) > 0 {
		c.HadoopConf = map[string]string{"(hidden)": fmt.Sprint(len(c.HadoopConf), " settings")}
	}
	c.Logger = nil
	return fmt.Sprintf("%+v", fields(c))
}

// Login returns the part of the configuration that says how to reach Hadoop, and as whom.
func (c Config) Login() login.Options {
	return login.Options{
		Conf: c.HadoopConf, User: c.User, Principal: c.Principal, Keytab: c.Keytab, TokenFile: c.TokenFile,
		WithholdKeytab: c.WithholdKeytab, Logger: c.Logger, Dial: c.Dial, RetryOutageFor: c.RetryOutageFor,
	}
}

// Resolve fills in what was left out. Afterwards Cluster is YARN, with
// HadoopConf loaded, or http://host:port; and RetryFor, Logger and Dial are set.
func Resolve(c Config) (Config, error) {
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.Dial == nil {
		c.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	if c.RetryFor == 0 {
		c.RetryFor = DefaultRetryFor
	}
	if c.Cluster == "" {
		c.Cluster = os.Getenv("BOBBIN_CLUSTER")
	}
	var err error
	switch c.Cluster {
	case YARN:
		if c.HadoopConf == nil {
			c.HadoopConf, err = conf.Load(c.HadoopConfDir)
		}
		return c, err
	case "":
		return resolveRunning(c)
	}
	address, err := url.Parse(c.Cluster)
	if err != nil || address.Scheme != "http" || address.Host == "" || address.User != nil || (address.Path != "" && address.Path != "/") {
		return c, fmt.Errorf("the cluster must be %q or the address of a `bobbin cluster`, such as http://127.0.0.1:8088, not %q", YARN, c.Cluster)
	}
	c.Cluster = "http://" + address.Host
	if c.Secret == "" {
		c.Secret, err = secretFor(address.Host)
	}
	return c, err
}
