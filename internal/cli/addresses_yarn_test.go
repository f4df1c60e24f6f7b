//go:build yarn

package cli

import (
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// Only the client's core-site.xml changes, so the nodes have another default filesystem and no mount
// table. The object store is never called.
func TestDefaultFilesystemsOnYARN(t *testing.T) {
	const user, table = "me%41", conf.MountTablePrefix + "t."
	cluster := yarntest.Shared(t)
	cfg, err := site.Resolve(site.Config{Cluster: site.YARN, HadoopConfDir: cluster.ConfDir})
	require.NoError(t, err)
	files, top, err := filesystem.Open(filesystem.Options{Login: cfg.Login(), RetryFor: patience}, "/addresses-"+rand.Text())
	require.NoError(t, err)
	defer files.Close()
	defer func() { assert.NoError(t, files.RemoveAll(t.Context(), top)) }()

	// Every site below has its homes, and a file to ship, in this folder.
	dir := top + "/a%20b 100%?#"
	const data = "/day=1%3A2 50%.txt"
	require.NoError(t, files.MkdirAll(t.Context(), dir))
	require.NoError(t, filesystem.Write(t.Context(), files, dir+data, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, "shipped")
		return err
	}))
	output, err := cluster.Java("org.apache.hadoop.fs.FsShell", "-chmod", "-R", "777", top).CombinedOutput()
	require.NoError(t, err, string(output))
	nameNode, err := url.Parse(files.URL(""))
	require.NoError(t, err)
	target, in := files.URL(dir), "viewfs://t/in"
	for name, form := range map[string]struct {
		folder string // how the site's users write dir
		core   conf.Conf
	}{
		"object store":    {"hdfs://" + dir, conf.Conf{"fs.defaultFS": "abfs://box@account.invalid", "dfs.user.home.dir.prefix": dir}},
		"trailing slash":  {in, conf.Conf{"fs.default.name": "viewfs://t/", table + "link./in/": target + "/", table + "link./user/": target}},
		"linkMergeSlash":  {"viewfs://t", conf.Conf{"fs.defaultFS": "viewfs://t", table + "linkMergeSlash": target, table + "homedir": "/"}},
		"linkFallback":    {"viewfs://", conf.Conf{"fs.defaultFS": "viewfs://t", table + "linkFallback": target, table + "homedir": "/"}},
		"linkRegex":       {in, conf.Conf{"fs.defaultFS": "viewfs://t", table + "linkRegex.replaceresolveddstpath:/(in|user)$:/#.^/(in|user)": target + "/$1"}},
		"overload scheme": {"hdfs://t/user", conf.Conf{"fs.defaultFS": "hdfs://t:1", "fs.hdfs.impl": conf.OverloadClass, table + "link./user": target}},
		"ViewDistributedFileSystem": {"hdfs:///user", conf.Conf{
			"fs.defaultFS": nameNode.String(), "fs.hdfs.impl": conf.ViewHDFSClass,
			conf.MountTablePrefix + nameNode.Hostname() + ".link./user": target, conf.MountTablePrefix + nameNode.Hostname() + ".linkFallback": files.URL("/"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			env := append(userEnv(t), "BOBBIN_CLUSTER=yarn", "HADOOP_USER_NAME="+user, "SOURCE="+form.folder+data,
				"HADOOP_CONF_DIR="+coreSite(t, form.core), "YARN_CONF_DIR="+cluster.ConfDir)
			app := strings.TrimSpace(shell(t, env, `bobbin submit --memory 128 --file "data=$SOURCE" -- `+
				`sh -c 'bobbin kv put current got "$(cat data)" && bobbin kv get current go --wait'`))
			assert.Equal(t, "shipped", strings.TrimSpace(shell(t, env, "bobbin kv get "+app+" got --wait")))
			staged := dir + "/" + user + "/.bobbin/applications/" + app
			_, err := files.Stat(t.Context(), staged+"/application.json")
			assert.NoError(t, err)
			shell(t, env, "bobbin kv put "+app+" go yes; bobbin wait "+app)
			assert.EventuallyWithT(t, func(c *assert.CollectT) {
				_, err := files.Stat(t.Context(), staged)
				assert.ErrorIs(c, err, fs.ErrNotExist, "the master removes its folder")
			}, patience, patience/1000)
		})
	}
}

// coreSite returns a folder that holds only a core-site.xml.
func coreSite(t *testing.T, settings conf.Conf) string {
	var text strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&text, "<property><name>%s</name><value>\n  %s\n</value></property>\n", html.EscapeString(key), html.EscapeString(value))
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration>"+text.String()+"</configuration>"), 0o600))
	return dir
}
