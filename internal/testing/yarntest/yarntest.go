// Package yarntest gives tests a real Hadoop cluster on loopback, and crashes and restarts its
// daemons. It drives testdata/yarn/cluster.sh, whose README lists the variants. Only tests built
// with the tag yarn or yarnsecure should call it: it needs a JDK and Maven.
package yarntest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Variant is a departure from the plain cluster.
type Variant string

// The variants, which combine freely.
const (
	Fair        Variant = "fair"
	Recovery    Variant = "recovery"
	HA          Variant = "ha"
	HDFSHA      Variant = "hdfsha"
	NoHDFS      Variant = "nohdfs"
	Aggregation Variant = "aggregation"
	VMemCheck   Variant = "vmem"
	Rollover    Variant = "rollover"
	Resources   Variant = "resources"
	Labels      Variant = "labels"
	Secure      Variant = "secure"
	Integrity   Variant = "integrity"
	Privacy     Variant = "privacy"
	HTTPS       Variant = "https"

	NonExclusive          Variant = "nonexclusive"
	Opportunistic         Variant = "opportunistic"
	AMRMProxy             Variant = "amrmproxy"
	DistributedScheduling Variant = "distributed"
)

// Daemon names one of the cluster's processes.
type Daemon string

// The daemons. RM2 and NameNode2 run only under HA and HDFSHA.
const (
	RM1       Daemon = "rm1"
	RM2       Daemon = "rm2"
	NM1       Daemon = "nm1"
	NM2       Daemon = "nm2"
	NameNode1 Daemon = "nn1"
	NameNode2 Daemon = "nn2"
	DataNode  Daemon = "dn"
	KDC       Daemon = "kdc"
)

// The host names of NM1 and NM2.
const (
	Host1 = "localhost"
	Host2 = "127.0.0.2"
)

// Options describe a private cluster. HADOOP_VERSION in the environment picks the version.
type Options struct {
	Variants []Variant
	// Settings are added to yarn-site.xml. Each is KEY=VALUE, with no spaces.
	Settings []string
	// HDFSSettings and CoreSettings are added likewise to hdfs-site.xml and core-site.xml.
	HDFSSettings, CoreSettings []string
}

// Cluster is a running cluster.
type Cluster struct {
	// Dir holds the daemons' logs and data.
	Dir string
	// ConfDir is the value for HADOOP_CONF_DIR.
	ConfDir string
}

func at(dir string) *Cluster {
	return &Cluster{Dir: dir, ConfDir: filepath.Join(dir, "conf")}
}

// Shared returns the cluster that make yarn-up started. Other tests use it at the same time, so
// leave its daemons alone.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	dir := os.Getenv("YARN_DIR")
	if dir == "" {
		dir = filepath.Join(os.TempDir(), fmt.Sprintf("bobbin-yarn-%d", os.Getuid()))
	}
	require.FileExists(t, filepath.Join(dir, "settings"), "no test cluster is running; start one with: make yarn-up")
	return at(dir)
}

// Start boots a private cluster, which stops when the test ends. If the test failed, the end of
// each daemon's log goes to the test's log.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	// Not t.TempDir: its path holds the test's name, and Hadoop passes paths through shells.
	dir, err := os.MkdirTemp("", "bobbin-yarn-")
	require.NoError(t, err)
	c := at(dir)
	port := reservePorts(t)
	t.Cleanup(func() {
		if t.Failed() {
			c.logTails(t)
		}
		run(t, c.command("down"))
	})
	var variants []string
	for _, v := range opts.Variants {
		variants = append(variants, string(v))
	}
	up := c.command("up")
	up.Env = append(up.Env,
		"YARN_PORT="+strconv.Itoa(port),
		"YARN_VARIANTS="+strings.Join(variants, " "),
		"YARN_SETTINGS="+strings.Join(opts.Settings, " "),
		"HDFS_SETTINGS="+strings.Join(opts.HDFSSettings, " "),
		"CORE_SETTINGS="+strings.Join(opts.CoreSettings, " "))
	run(t, up)
	return c
}

// reservePorts claims a range of a hundred ports, and returns the first. It listens on the last,
// which tells tests in any process that the range is taken. The ranges lie below those from which
// the kernel picks ports.
func reservePorts(t testing.TB) int {
	for first := 20000; first < 30000; first += 100 {
		claim, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+99))
		if err != nil {
			continue
		}
		// A cluster whose test was killed has lost its claim, but still holds its RM's port.
		if rm, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+33)); err == nil {
			rm.Close()
			t.Cleanup(func() { claim.Close() })
			return first
		}
		claim.Close()
	}
	t.Fatal("no free range of ports for a test cluster")
	return 0
}

// Env returns the variables, as KEY=VALUE, that point a client at the cluster. On a secure cluster
// they log it in as alice.
func (c *Cluster) Env() []string {
	env := []string{"HADOOP_CONF_DIR=" + c.ConfDir}
	if _, err := os.Stat(c.Keytab("alice")); err == nil {
		env = append(env,
			"KRB5_CONFIG="+filepath.Join(c.ConfDir, "krb5.conf"),
			"KRB5CCNAME=FILE:"+filepath.Join(c.Dir, "krb5", "alice.cache"))
	}
	return env
}

// Setenv sets Env in this process until the test ends.
func (c *Cluster) Setenv(t testing.TB) {
	for _, variable := range c.Env() {
		key, value, _ := strings.Cut(variable, "=")
		t.Setenv(key, value)
	}
}

// Keytab returns the path of a secure cluster's keytab for alice, bob or gateway, who may act as bob.
func (c *Cluster) Keytab(user string) string {
	return filepath.Join(c.Dir, "krb5", user+".keytab")
}

// Kill crashes a daemon and waits until it has gone. A node's containers live on.
func (c *Cluster) Kill(t testing.TB, d Daemon) {
	t.Helper()
	run(t, c.command("kill", string(d)))
}

// Restart crashes a daemon if it runs, starts it, and waits until it serves. One of an HA pair
// comes back as standby.
func (c *Cluster) Restart(t testing.TB, d Daemon) {
	t.Helper()
	c.Kill(t, d)
	run(t, c.command("start", string(d)))
}

// Activate makes one of an HA pair active, and the other, if it runs, standby.
func (c *Cluster) Activate(t testing.TB, d Daemon) {
	t.Helper()
	run(t, c.command("activate", string(d)))
}

// Java returns a command that runs a class, or a .java file, with the cluster's jars and settings.
func (c *Cluster) Java(args ...string) *exec.Cmd {
	return c.command(append([]string{"java"}, args...)...)
}

func (c *Cluster) command(args ...string) *exec.Cmd {
	_, thisFile, _, _ := runtime.Caller(0)
	cmd := exec.Command(filepath.Join(filepath.Dir(thisFile), "..", "..", "..", "testdata", "yarn", "cluster.sh"), args...)
	cmd.Env = append(os.Environ(), "YARN_DIR="+c.Dir)
	return cmd
}

func run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, output)
}

func (c *Cluster) logTails(t testing.TB) {
	const lines = 25
	paths, _ := filepath.Glob(filepath.Join(c.Dir, "logs", "*.log"))
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		all := bytes.SplitAfter(content, []byte("\n"))
		t.Logf("end of %s:\n%s", filepath.Base(path), bytes.Join(all[max(0, len(all)-lines):], nil))
	}
}
