package filesystem

import (
	"cmp"
	"context"
	"os"
	"os/user"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/bobbin/bobbin/internal/site"
)

// User returns the name under which HDFS knows the caller.
func User(cfg site.Config) (string, error) {
	if name := cmp.Or(cfg.User, os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", err
	}
	return current.Username, nil
}

func (p *sessions) connect(context.Context) (*hdfs.Client, hdfs.ServerDefaults, error) {
	name, err := User(p.cfg)
	if err != nil {
		return nil, hdfs.ServerDefaults{}, err
	}
	options := hdfs.ClientOptionsFromConf(hadoopconf.HadoopConf(p.cfg.HadoopConf))
	options.Addresses, options.User = p.addresses, name
	options.NamenodeDialFunc, options.DatanodeDialFunc = p.cfg.Dial, p.cfg.Dial
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = ioTimeout, ioTimeout
	client, err := hdfs.NewClient(options)
	if err != nil {
		return nil, hdfs.ServerDefaults{}, err
	}
	// Fetched now, because the library caches them without a lock.
	defaults, err := client.ServerDefaults()
	if err != nil {
		client.Close()
		return nil, defaults, err
	}
	return client, defaults, nil
}
