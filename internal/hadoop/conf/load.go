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
	c, _, err := LoadWithSource(dir)
	return c, err
}

// Source says where a configuration was read.
type Source struct {
	// Dirs are its folders: one, unless HADOOP_CONF_DIR and YARN_CONF_DIR differ.
	Dirs []string
	// Files are the paths of its files, included ones too, in the order of reading.
	Files []string
}

// LoadWithSource is Load, and also says what it read.
func LoadWithSource(dir string) (Conf, Source, error) {
	dirs, err := locate(dir)
	if err != nil {
		return nil, Source{}, err
	}
	props := newProperties(dirs...)
	for _, name := range siteFiles {
		if path, found := firstWith(dirs, name); found && err == nil {
			err = props.readFile(path)
		}
	}
	if err == nil {
		err = props.readMountTable()
	}
	if err != nil {
		return nil, Source{}, fmt.Errorf("reading Hadoop's configuration: %w", err)
	}
	props.readTrustStore()
	return expandAll(props.values), Source{Dirs: dirs, Files: props.files}, nil
}

// firstWith returns a file's path in the first folder that has it, as Java's class path would.
func firstWith(dirs []string, name string) (path string, found bool) {
	if i := slices.IndexFunc(dirs, func(dir string) bool { return holds(dir, name) }); i >= 0 {
		return filepath.Join(dirs[i], name), true
	}
	return "", false
}

const trustStoreKey = "ssl.client.truststore.location"

// readTrustStore takes the one property wanted from ssl-client.xml. That file also holds passwords,
// so users often may not read it, and a failure to do so is no error.
func (p *properties) readTrustStore() {
	path, found := firstWith(p.dirs, cmp.Or(strings.TrimSpace(expand("hadoop.ssl.client.conf", p.values)), "ssl-client.xml"))
	if !found {
		return
	}
	ssl := newProperties(p.dirs...)
	_ = ssl.readFile(path)
	if store := ssl.values[trustStoreKey]; store != "" {
		p.values[trustStoreKey], p.files = store, append(p.files, path)
	}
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
