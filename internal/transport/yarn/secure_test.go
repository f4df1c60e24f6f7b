//go:build yarnsecure

package yarn

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

func buildBobbin(t *testing.T) string {
	bobbin := filepath.Join(t.TempDir(), "bobbin")
	build := exec.Command("go", "build", "-o", bobbin, "../../../cmd/bobbin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return bobbin
}

// docs/security.md lists these combinations. Keep the two alike.
func TestSecureCluster(t *testing.T) {
	bobbin := buildBobbin(t)
	for name, variants := range map[string][]yarntest.Variant{
		"authentication": {yarntest.Secure},
		"integrity":      {yarntest.Integrity, yarntest.HA},
		"privacy":        {yarntest.Privacy, yarntest.HTTPS},
	} {
		t.Run(name, func(t *testing.T) {
			checkSecure(t, yarntest.Start(t, yarntest.Options{Variants: variants}), bobbin)
		})
	}
}

type secureCluster struct {
	*yarntest.Cluster
	config site.Config
	bobbin string
}

func checkSecure(t *testing.T, cluster *yarntest.Cluster, bobbin string) {
	cluster.Setenv(t)
	c := secureCluster{Cluster: cluster, config: configFor(t, cluster), bobbin: bobbin}
	t.Run("logins", c.logins)
	t.Run("large messages", c.largeMessages)
	t.Run("unmanaged", c.unmanaged)
	t.Run("master's token", c.mastersToken)
	t.Run("command line", c.commandLine)
	t.Run("doctor", c.doctor)
	t.Run("token file alone", c.tokenFileAlone)
	t.Run("advice", c.advice)
	t.Run("advice on time", c.adviceOnTime)
}

// with returns the configuration with one property changed.
func (c secureCluster) with(key, value string) site.Config {
	config := c.config
	config.HadoopConf = maps.Clone(config.HadoopConf)
	config.HadoopConf[key] = value
	return config
}

func (c secureCluster) as(keytab, user string) site.Config {
	config := c.config
	config.Keytab, config.User = c.Keytab(keytab), user
	return config
}

// stdout joins the output of the containers that match a pattern. It reads the nodes' disks: with
// security on, a node will not open a log without Hadoop's native library, which Maven's jars lack.
func (c secureCluster) stdout(t *testing.T, pattern string) (output string) {
	paths, err := filepath.Glob(filepath.Join(c.Dir, "nm?", "logs", "*", pattern, "stdout"))
	require.NoError(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		output += string(content)
	}
	return output
}

// Each login reaches the resource manager, a node, and both their web services.
func (c secureCluster) logins(t *testing.T) {
	for name, test := range map[string]struct {
		config site.Config
		user   string
	}{
		"ticket cache": {c.config, "alice"},
		"keytab":       {c.as("bob", ""), "bob"},
		"proxy":        {c.as("gateway", "bob"), "bob"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, test.config, records.Submission{})
			container := s.run(records.Launch{Command: []string{"printenv", "USER"}})
			assert.Equal(t, test.user+"\n", c.stdout(t, container.ID.String()))
			files, err := s.nm.LogFiles(s.ctx, container)
			require.NoError(t, err)
			assert.Contains(t, files, records.LogFile{Name: "stdout", Size: int64(len(test.user) + 1)})

			s.heartbeat(s.strictAsks("absent", 1)...)
			explanation, err := s.rm.Explain(s.ctx, s.attempt.Application)
			require.NoError(t, err)
			assert.Empty(t, explanation.Reasons)
			assert.Len(t, explanation.Requests, 1)

			stranger := openRM(t, c.as("gateway", ""))
			assert.ErrorIs(t, stranger.Kill(s.ctx, s.attempt.Application, ""), records.ErrDenied)
		})
	}
}

// These span several wrapped messages, over Kerberos and over a token, in both directions.
func (c secureCluster) largeMessages(t *testing.T) {
	name := strings.Repeat("n", 200_000)
	s := newSession(t, c.config, records.Submission{Name: name})
	report, err := s.rm.Application(s.ctx, s.attempt.Application)
	require.NoError(t, err)
	assert.True(t, report.Name == name, "the name came back changed")

	launch, want := awkwardLaunch()
	assert.True(t, c.stdout(t, s.run(launch).ID.String()) == want, "the output came back changed")

	_, err = s.master.Allocate(s.ctx, records.AllocateRequest{ResponseID: s.responseID, Asks: []records.Ask{{Location: "*", Count: 1, Resource: small, Label: name}}})
	assert.ErrorIs(t, err, records.ErrInvalidResource)
}

func (c secureCluster) unmanaged(t *testing.T) {
	s := newSession(t, c.as("gateway", "bob"), records.Submission{Unmanaged: true})
	assert.Equal(t, "bob\n", c.stdout(t, s.run(records.Launch{Command: []string{"printenv", "USER"}}).ID.String()))

	client := openRM(t, c.config)
	_, _, err := client.MasterToken(s.ctx, submit(t, client, records.Submission{Unmanaged: true}))
	assert.ErrorIs(t, err, records.ErrDenied)
	assert.ErrorContains(t, err, "use a managed master")
}

func (c secureCluster) mastersToken(t *testing.T) {
	s := newSession(t, c.config, records.Submission{})
	ctx, copied := s.ctx, s.tokenFile
	credentials, err := tokens.ReadFile(copied)
	require.NoError(t, err)

	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "absent"))
	config := c.config
	config.TokenFile = copied
	nodes, err := openRM(t, config).Nodes(ctx)
	require.NoError(t, err)
	assert.Len(t, nodes, 2)

	// To the resource manager, a token that it has purged on expiry is one that it never issued.
	token, _ := credentials.Find(tokens.KindRM)
	token.Identifier[len(token.Identifier)-1]++
	require.NoError(t, os.WriteFile(copied, tokens.Credentials{Tokens: []tokens.Token{token}}.Marshal(), 0o600))
	_, err = openRM(t, config).Nodes(ctx)
	assert.ErrorIs(t, err, records.ErrDenied)
	assert.ErrorContains(t, err, "submit the application again")
}

// The whole product: staging on HDFS, and localisation and the journal by delegation token.
func (c secureCluster) commandLine(t *testing.T) {
	for user, env := range map[string][]string{
		"alice": nil,
		"bob":   {"BOBBIN_KEYTAB=" + c.Keytab("gateway"), "HADOOP_PROXY_USER=bob", "KRB5CCNAME=absent"},
	} {
		t.Run(user, func(t *testing.T) {
			bobbin := commandLine{c, env}
			const script = `echo "user $USER"; grep -aoE '(HDFS_DELEGATION|RM_DELEGATION|YARN_AM_RM)_TOKEN' "$HADOOP_TOKEN_FILE_LOCATION" | sort -u; bobbin kv put "$BOBBIN_APP_ID" k v`
			id := strings.TrimSpace(bobbin.run(t, "submit", "-n", "2", "--memory", "128MiB", "--", "sh", "-c", script))
			bobbin.run(t, "wait", id)
			logs := c.stdout(t, "*"+strings.TrimPrefix(id, "application")+"_*")
			assert.Equal(t, 2, strings.Count(logs, "user "+user), logs)
			assert.Equal(t, 2, strings.Count(logs, tokens.KindHDFS), logs)
			assert.NotContains(t, logs, "RM_")
		})
	}
}

func (c secureCluster) doctor(t *testing.T) {
	report := commandLine{secureCluster: c}.run(t, "doctor", "--run")
	assert.Regexp(t, `(?m)^ok +login +alice, with a ticket for alice@BOBBIN.TEST, until `, report)
	assert.Regexp(t, `(?m)^ok +resource manager +Hadoop \d`, report)
	assert.Regexp(t, `(?m)^warning +tokens +they last (168h0m0s|167h59m\d+s)\. .*--keytab`, report)
	assert.Regexp(t, `(?m)^ok +run `, report)
}

func (c secureCluster) advice(t *testing.T) {
	stranger := c.as("alice", "")
	stranger.Principal = "mallory"
	for name, test := range map[string]struct {
		config site.Config
		cache  string
		want   string
	}{
		"no ticket":              {config: c.config, cache: filepath.Join(t.TempDir(), "absent"), want: "run `kinit"},
		"wrong server principal": {config: c.with(login.RMPrincipalKey, "yarn/_HOST@BOBBIN.TEST"), want: "is hadoop/localhost, but yarn.resourcemanager.principal is yarn/_HOST"},
		"wrong user principal":   {config: stranger, want: "has no key for mallory@BOBBIN.TEST"},
		"proxy not allowed":      {config: c.as("alice", "bob"), want: "hadoop.proxyuser"},
		"security off here":      {config: c.with("hadoop.security.authentication", "simple"), want: "the cluster uses Kerberos"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KRB5CCNAME", cmp.Or(test.cache, os.Getenv("KRB5CCNAME")))
			_, err := openRM(t, test.config).Info(bounded(t))
			assert.ErrorIs(t, err, records.ErrDenied)
			assert.ErrorContains(t, err, test.want)
		})
	}

	_, err := openRM(t, c.with("hadoop.rpc.protection", "privacy")).Info(bounded(t))
	if c.config.HadoopConf["hadoop.rpc.protection"] == "privacy" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, "the server offers only", "a weaker protection than was asked for")
	}
}

// The real KDC and resource manager meet a client whose clock is a virtual one, set wrong.
func (c secureCluster) adviceOnTime(t *testing.T) {
	for name, test := range map[string]struct {
		config site.Config
		ahead  time.Duration
		want   string
	}{
		"skew with a cache":  {c.config, time.Hour, "clock is too far from the KDC's"},
		"skew with a keytab": {c.as("bob", ""), -time.Hour, "clock is too far from the KDC's"},
		"expired ticket":     {c.config, 48 * time.Hour, "expired at"},
	} {
		t.Run(name, func(t *testing.T) {
			wrongTime := time.Now().Add(test.ahead)
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(wrongTime))
				_, err := openRM(t, test.config).Info(t.Context())
				assert.ErrorIs(t, err, records.ErrDenied)
				assert.ErrorContains(t, err, test.want)
			})
		})
	}
}
