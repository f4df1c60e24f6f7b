package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNotFound means that no folder searched holds Hadoop's configuration.
var ErrNotFound = errors.New("no Hadoop configuration found")

// siteFiles are read in this order; a later value wins unless the earlier one is final.
var siteFiles = []string{"core-site.xml", "hdfs-site.xml", "yarn-site.xml", "resource-types.xml"}

// systemDir is where packaged distributions keep the configuration.
var systemDir = "/etc/hadoop/conf"

// Load reads the configuration in dir. With no dir, it reads the folders that HADOOP_CONF_DIR and
// YARN_CONF_DIR name; if neither is set, the first that has a site file among those under
// HADOOP_HOME and /etc/hadoop/conf. A folder that was named but is wrong is never passed over, since
// the next one may describe another cluster.
func Load(dir string) (Conf, error) {
	dirs, err := locate(dir)
	if err != nil {
		return nil, err
	}
	props := newProperties()
	for _, name := range siteFiles {
		// As on Java's class path, the first folder that has the file supplies it.
		if i := slices.IndexFunc(dirs, func(dir string) bool { return holds(dir, name) }); i >= 0 {
			if err := props.readFile(filepath.Join(dirs[i], name)); err != nil {
				return nil, fmt.Errorf("reading Hadoop's configuration: %w", err)
			}
		}
	}
	if store := trustStore(dirs[0]); store != "" {
		props.values[trustStoreKey] = store
	}
	return expandAll(props.values), nil
}

const trustStoreKey = "ssl.client.truststore.location"

// trustStore returns the one property wanted from ssl-client.xml. That file also holds passwords,
// so users often may not read it, and a failure to do so is no error.
func trustStore(dir string) string {
	props := newProperties()
	_ = props.readFile(filepath.Join(dir, "ssl-client.xml"))
	return props.values[trustStoreKey]
}

func locate(dir string) ([]string, error) {
	if dir != "" {
		return named([]string{dir}, "")
	}
	hadoop, yarn := os.Getenv("HADOOP_CONF_DIR"), os.Getenv("YARN_CONF_DIR")
	if hadoop != "" || yarn != "" {
		dirs := slices.Compact([]string{cmp.Or(hadoop, yarn), cmp.Or(yarn, hadoop)})
		return named(dirs, " (from HADOOP_CONF_DIR or YARN_CONF_DIR)")
	}
	var usual []string
	unset := "HADOOP_CONF_DIR, YARN_CONF_DIR and HADOOP_HOME"
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		usual = []string{filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf")}
		unset = "HADOOP_CONF_DIR and YARN_CONF_DIR"
	}
	usual = append(usual, systemDir)
	if i := slices.IndexFunc(usual, isSite); i >= 0 {
		return usual[i : i+1], nil
	}
	return nil, notFound(usual, " ("+unset+" are not set)")
}

func named(dirs []string, origin string) ([]string, error) {
	if !slices.ContainsFunc(dirs, isSite) {
		return nil, notFound(dirs, origin)
	}
	return dirs, nil
}

func notFound(searched []string, note string) error {
	return fmt.Errorf("%w: no core-site.xml or yarn-site.xml in %s%s; set HADOOP_CONF_DIR to the folder that has them",
		ErrNotFound, strings.Join(searched, ", "), note)
}

func isSite(dir string) bool {
	return holds(dir, "core-site.xml") || holds(dir, "yarn-site.xml")
}

// holds counts a file that cannot be examined as present, so that reading it reports why.
func holds(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Portable returns the properties that a container needs to reach the cluster. It leaves out other
// products' settings and anything that looks like a credential, because the result is shipped.
func (c Conf) Portable() Conf {
	prefixes := []string{"yarn.", "dfs.", "hadoop.rpc.", "hadoop.security.", "ipc.", "fs.defaultFS", "fs.viewfs.", trustStoreKey, "bobbin."}
	portable := Conf{}
	for key, value := range c {
		lower := strings.ToLower(key)
		wanted := slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(key, p) })
		secret := slices.ContainsFunc([]string{"password", "secret", "credential", "zk-auth"},
			func(word string) bool { return strings.Contains(lower, word) })
		if wanted && !secret {
			portable[key] = value
		}
	}
	return portable
}
