package nm

import (
	"cmp"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// inherited is YARN's default for yarn.nodemanager.env-whitelist: the only
// variables of the node's own that reach a container.
var inherited = []string{
	"JAVA_HOME", "HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_CONF_DIR",
	"CLASSPATH_PREPEND_DISTCACHE", "HADOOP_YARN_HOME", "HADOOP_HOME", "PATH", "LANG", "TZ",
}

const (
	// home is YARN's default for yarn.nodemanager.user-home-dir.
	home = "/home/"
	// defaultPath is used if the node has no PATH. On YARN, the container would then get bash's
	// built-in one.
	defaultPath = "/usr/local/bin:/usr/bin:/bin"
)

// environment builds a container's variables. Those in the launch override the inherited ones,
// and those that the node sets override both.
func environment(node Config, request StartRequest, dirs folders) []string {
	env := map[string]string{"HOME": home}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	maps.Copy(env, request.Launch.Env)
	webAddress, _, _ := strings.Cut(node.HTTPAddress, "/")
	maps.Copy(env, map[string]string{
		"CONTAINER_ID":               request.Container.ID.String(),
		"NM_HOST":                    "localhost", // Names such as node1 do not resolve.
		"NM_PORT":                    portOf(string(node.ID)),
		"NM_HTTP_PORT":               portOf(webAddress),
		"LOCAL_DIRS":                 dirs.application,
		"LOCAL_USER_DIRS":            dirs.local,
		"LOG_DIRS":                   dirs.logs,
		"USER":                       request.User,
		"LOGNAME":                    request.User,
		"PWD":                        dirs.work,
		"HADOOP_TOKEN_FILE_LOCATION": dirs.tokenFile(),
		"PATH":                       searchPath(request.Launch.Path, dirs.work, cmp.Or(env["PATH"], defaultPath)),
	})
	if len(request.Launch.Secrets) > 0 {
		env[records.SecretsVariable] = dirs.secrets()
	}
	entries := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

func searchPath(first []string, workDir, rest string) string {
	var dirs []string
	for _, dir := range first {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(workDir, dir)
		}
		dirs = append(dirs, dir)
	}
	return strings.Join(append(dirs, rest), ":")
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // empty if there is none
	return port
}
