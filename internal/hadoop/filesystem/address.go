package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
)

// Open returns the filesystem that a URL lies on, and the URL's path within it. A URL with no scheme
// is on the cluster's default filesystem. No connection is made until one is needed.
func Open(options Options, location string) (FS, string, error) {
	address, err := Resolve(options.Login.Conf, location)
	if err != nil {
		return nil, "", err
	}
	switch address.Scheme {
	case "file":
		if address.Host != "" && address.Host != "localhost" {
			return nil, "", fmt.Errorf("%s names the host %q: a local path needs three slashes, as in file:///data", location, address.Host)
		}
		return Local{}, address.Path, nil
	case "hdfs":
		remote, err := newHDFS(options, address.Host)
		if err != nil {
			return nil, "", err
		}
		return remote, address.Path, nil
	}
	return nil, "", fmt.Errorf("%s: %w", address.Redacted(), ErrScheme)
}

// ErrScheme is a filesystem that only Hadoop's Java clients can reach.
var ErrScheme = errors.New("only hdfs:// and file:// can be reached without Java")

// Resolve completes a URL from the default filesystem, and follows a viewfs:// mount to its target.
func Resolve(hadoop conf.Conf, location string) (*url.URL, error) {
	address, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(hadoop.DefaultFS())
	if err != nil {
		return nil, fmt.Errorf("fs.defaultFS: %w", err)
	}
	if address.Scheme = cmp.Or(address.Scheme, base.Scheme); address.Scheme == base.Scheme {
		address.Host = cmp.Or(address.Host, base.Host)
	}
	if address.Opaque != "" || (address.Path != "" && !path.IsAbs(address.Path)) {
		return nil, fmt.Errorf("%s: the path must be absolute", location)
	}
	address.Path, address.RawPath = path.Clean("/"+address.Path), ""
	if address.Scheme == "viewfs" {
		return followMount(hadoop, address)
	}
	return address, nil
}

func followMount(hadoop conf.Conf, address *url.URL) (*url.URL, error) {
	table := "fs.viewfs.mounttable." + cmp.Or(address.Host, "default")
	mount, target := address.Path, ""
	for ; mount != "/"; mount = path.Dir(mount) {
		if target = hadoop.Get(table+".link."+mount, ""); target != "" {
			break
		}
	}
	if target = cmp.Or(target, hadoop.Get(table+".linkFallback", "")); target == "" {
		return nil, fmt.Errorf("%s is under no link of %s", address, table)
	}
	resolved, err := url.Parse(target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", table, err)
	}
	resolved.Path = path.Join("/", resolved.Path, address.Path[len(mount):])
	return resolved, nil
}
