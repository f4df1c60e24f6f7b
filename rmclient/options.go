package rmclient

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/transport/site"
)

// YARN, as Options.Cluster, is the Hadoop cluster that the site's configuration describes.
const YARN = site.YARN

// ErrNoCluster means that no cluster was named and the user has none running.
var ErrNoCluster = site.ErrNoCluster

// Options say which cluster to reach, and as whom. The zero value finds the
// cluster as the bobbin command does.
type Options struct {
	// Cluster is YARN, or the http:// address of a `bobbin cluster`. Empty means
	// $BOBBIN_CLUSTER, or else the user's one running `bobbin cluster`.
	Cluster string
	// Secret opens a `bobbin cluster`. Empty means the one it wrote to the
	// user's config folder.
	Secret string `json:"-"`
	// HadoopConfDir holds core-site.xml and yarn-site.xml. Empty means
	// $HADOOP_CONF_DIR or the usual places.
	HadoopConfDir string
	// HadoopConf, if set, is the whole configuration, and no folder is read.
	HadoopConf map[string]string
	// Staging is the folder for applications' files, such as hdfs://main/scratch, with no
	// escapes. Empty means the cluster's own, or on YARN .bobbin in the user's home: on the
	// default filesystem or, if that is an object store, on the cluster's HDFS.
	Staging string
	// User is whom to act for. With Kerberos, the logged-in principal must be
	// allowed to proxy for that user. Empty means $HADOOP_PROXY_USER with
	// Kerberos and $HADOOP_USER_NAME without, or else oneself.
	User string
	// Principal and Keytab log in to Kerberos. Empty means $BOBBIN_PRINCIPAL
	// and $BOBBIN_KEYTAB or $KRB5_CLIENT_KTNAME, or else the ticket cache.
	// am.Submit sends the principal's keys to the master, unless it acts for another user.
	Principal string
	Keytab    string
	// WithholdKeytab keeps am.Submit from sending the keys. The master then has only the first tokens.
	WithholdKeytab bool
	// TokenFile is a Hadoop token file, or several with commas between them, to use in place of a
	// login. Empty means $HADOOP_TOKEN_FILE_LOCATION, unless there is a keytab.
	TokenFile string
	// RetryFor is how long a call waits for a resource manager that cannot be
	// reached. Zero means 10 seconds, and a negative value one try.
	RetryFor time.Duration
	// RetryOutageFor, if longer than RetryFor, replaces it when YARN's resource manager or HDFS is
	// restarting or failing over: it has answered this client before, or a standby is there. Calls
	// then also tell Logger what they wait for. The bobbin command sets 15 minutes.
	RetryOutageFor time.Duration
	// Logger left nil discards the log.
	Logger hclog.Logger
	// Dial makes every connection, if set.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// String leaves out the secret, and Hadoop's settings, which may hold passwords.
func (o Options) String() string { return site.Config(o).String() }

// GoString is String.
func (o Options) GoString() string { return o.String() }
