//go:build yarnsecure

package yarn

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/hadoop/tokens/tokenstest"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// lapse is how long a token of the variant ShortTokens lasts without renewal.
const lapse = 25 * time.Second

// The applications run side by side, so that one minute serves for all. The resource manager
// replaces alice's tokens for its nodes, and not bob's.
func TestSecureTokensEnd(t *testing.T) {
	bobbin := buildBobbin(t)
	cluster := yarntest.Start(t, yarntest.Options{
		Variants: []yarntest.Variant{yarntest.Secure, yarntest.ShortTokens, yarntest.ReplacedTokens, yarntest.Aggregation},
		Settings: []string{"yarn.resourcemanager.am.max-attempts=3"},
	})
	cluster.Setenv(t)
	c := secureCluster{Cluster: cluster, config: configFor(t, cluster), bobbin: bobbin}
	withKeytab := c.startService(t, "KRB5CCNAME=absent", "BOBBIN_KEYTAB="+c.Keytab("bob"))
	withSiteHelp := c.startService(t, "KRB5CCNAME=absent", "BOBBIN_KEYTAB="+c.Keytab("alice"))
	withTicket := c.startService(t)
	byProxy := c.startService(t, "KRB5CCNAME=absent", "BOBBIN_KEYTAB="+c.Keytab("gateway"), "HADOOP_PROXY_USER=bob")
	// Whatever the site sets, a node aggregates nothing if its first container comes with ended tokens.
	withSiteHelp.run(t, "scale", withSiteHelp.id, "middle", "2")
	withSiteHelp.run(t, "scale", withSiteHelp.id, "early", "1")
	// These start while the first step would only wait for new tokens.
	packing, savingDirectly := c.startQueue(t, filepath.Join(t.TempDir(), "out")), c.startQueue(t, "hdfs:///user/bob/out")

	steps := []struct {
		name string
		run  func(*testing.T)
	}{
		{"a new attempt renews the tokens of adopted containers", withKeytab.killMasterHalfWay},
		{"submit and status say when the tokens end", func(t *testing.T) {
			withKeytab.checkNote(t, login.Keytab, true, "The master has the keytab")
			withTicket.checkNote(t, login.Ticket, false, "submit it with --keytab")
			byProxy.checkNote(t, login.Keytab, false, "the user's own keytab")
		}},
		{"a container says that the tokens have ended", byProxy.failLateContainer},
		{"a master without a keytab says so too", withTicket.failLateMaster},
		{"the site's setting lets a late attempt start, and logs be aggregated", withSiteHelp.restartLateAndFinish},
		{"a master with a keytab waits out the KDC and the name node", withKeytab.outliveOutage},
		{"a worker that has outlived its tokens packs its results", packing.saveLate},
		{"another saves them straight to HDFS", savingDirectly.saveLate},
		{"without the setting, a late attempt says why it cannot start", withKeytab.failLateAttempt},
		{"a token file is enough for run to show aggregated output", c.tokenFileAlone},
	}
	for _, step := range steps {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// commandLine runs bobbin with some more variables.
type commandLine struct {
	secureCluster
	env []string
}

func (c commandLine) try(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var errors bytes.Buffer
	cmd := exec.CommandContext(bounded(t), c.bobbin, args...)
	cmd.Env, cmd.Stderr = append(append(os.Environ(), "BOBBIN_CLUSTER=yarn"), c.env...), &errors
	output, err := cmd.Output()
	return string(output), errors.String(), err
}

func (c commandLine) run(t *testing.T, args ...string) string {
	stdout, stderr, err := c.try(t, args...)
	require.NoError(t, err, "bobbin %v\n%s", args, stderr)
	return stdout
}

// service is an application whose services start with no instance. Each has a file of its own, so
// that its first container makes a node use that container's token.
type service struct {
	commandLine
	id     string
	note   note
	copies string // the folder to which containers copy their token files
}

type note struct {
	End            time.Time
	Login          login.Method
	MasterReplaces bool
	Advice         string
}

func (c secureCluster) startService(t *testing.T, env ...string) *service {
	s := &service{commandLine: commandLine{c, env}, copies: t.TempDir()}
	// The master has one too, since its spec and its manifest need no fetching.
	require.NoError(t, os.WriteFile(filepath.Join(s.copies, "master.txt"), []byte("master"), 0o600))
	spec := "max_attempts: 3\nmaster: {files: [master.txt]}\nservices:\n"
	for _, name := range []string{"middle", "late"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.copies, name+".txt"), []byte(name), 0o600))
		spec += fmt.Sprintf(`  %[1]s:
    instances: 0
    anti_affinity: true
    resources: {memory: 128 MiB}
    files: [%[1]s.txt]
    env: {COPY: %[2]q}
    script: cp "$HADOOP_TOKEN_FILE_LOCATION" "$COPY.$$" && mv "$COPY.$$" "$COPY" && echo %[1]s has run && exec sleep 900
`, name, filepath.Join(s.copies, name))
	}
	spec += `  early: {instances: 0, resources: {memory: 128 MiB}, script: exec sleep 900, stop: {script: echo early was stopped in good order}}`
	specFile := filepath.Join(s.copies, "spec.yaml")
	require.NoError(t, os.WriteFile(specFile, []byte(spec), 0o600))
	var submitted struct {
		ID     string
		Tokens note
	}
	require.NoError(t, json.Unmarshal([]byte(s.run(t, "submit", "--json", specFile)), &submitted))
	s.id, s.note = submitted.ID, submitted.Tokens
	require.WithinRange(t, s.note.End, time.Now(), time.Now().Add(time.Minute))
	return s
}

func (s *service) checkNote(t *testing.T, method login.Method, replaces bool, advice string) {
	assert.Equal(t, method, s.note.Login)
	assert.Equal(t, replaces, s.note.MasterReplaces)
	assert.Contains(t, s.note.Advice, advice)
	var status struct{ Tokens note }
	require.NoError(t, json.Unmarshal([]byte(s.run(t, "status", "--json", s.id)), &status))
	assert.Equal(t, s.note.End, status.Tokens.End)
	assert.Regexp(t, "Tokens: .*"+advice, s.run(t, "status", s.id))

	masters := s.onNodes(t, "local/usercache/*/appcache/%s/container_*_000001/container_tokens")
	require.NotEmpty(t, masters)
	credentials, err := tokens.ReadFile(masters[0])
	require.NoError(t, err)
	keys, err := login.KeysIn(credentials)
	require.NoError(t, err)
	assert.Equal(t, replaces, keys != nil, "whether the master has a keytab")
}

// onNodes finds files on both nodes, by a pattern with %s for the application's id.
func (s *service) onNodes(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(s.Dir, "nm?", fmt.Sprintf(pattern, s.id)))
	require.NoError(t, err)
	return paths
}

func (s *service) masterLog(t *testing.T, attempt int) string {
	var log []byte
	for _, path := range s.onNodes(t, "logs/%s/container_*_0"+strconv.Itoa(attempt)+"_000001/stderr") {
		log, _ = os.ReadFile(path) // It goes when the application ends.
	}
	return string(log)
}

func (s *service) awaitLog(t *testing.T, attempt int, ready func(log string) bool) {
	err := poll(bounded(t), func() (bool, error) { return ready(s.masterLog(t, attempt)), nil })
	require.NoError(t, err, s.masterLog(t, attempt))
}

func has(text string) func(string) bool {
	return func(log string) bool { return strings.Contains(log, text) }
}

// startInstance returns the token file of a service's first container.
func (s *service) startInstance(t *testing.T, name string) string {
	s.run(t, "scale", s.id, name, "1")
	copied := filepath.Join(s.copies, name)
	err := poll(bounded(t), func() (bool, error) {
		_, absent := os.Stat(copied)
		return absent == nil, nil
	})
	require.NoError(t, err, s.run(t, "status", s.id))
	return copied
}

func (s *service) killMaster(t *testing.T, attempt int) {
	files := s.onNodes(t, "local/nmPrivate/%s/container_*_0"+strconv.Itoa(attempt)+"_000001/*.pid")
	require.Len(t, files, 1)
	group, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NoError(t, exec.Command("bash", "-c", `kill -KILL -- "-$0"`, strings.TrimSpace(string(group))).Run())
}

// forgetMastersFiles makes both nodes like one that has never run the application's master.
func (s *service) forgetMastersFiles(t *testing.T) {
	cached := s.onNodes(t, "local/usercache/*/appcache/%s/filecache/*/*master.txt")
	require.NotEmpty(t, cached)
	for _, path := range cached {
		require.NoError(t, os.Remove(path))
	}
}

func sleepUntil(t *testing.T, moment time.Time) {
	require.NoError(t, clock.Sleep(t.Context(), time.Until(moment)))
}

// readWith reads a file of the staging folder with only a token file.
func (s *service) readWith(ctx context.Context, tokenFile, name string) ([]byte, error) {
	config := s.config
	config.TokenFile = tokenFile
	files, path, err := filesystem.Open(filesystem.Options{Login: config.Login()}, "/user/bob/.bobbin/applications/"+s.id+"/"+name)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	return filesystem.ReadFile(ctx, files, path)
}

func (s *service) killMasterHalfWay(t *testing.T) {
	s.awaitLog(t, 1, has("fetched new tokens"))
	tokenFile := s.startInstance(t, "middle")
	s.killMaster(t, 1)
	killed := time.Now()

	workers, err := tokens.ReadFile(tokenFile)
	require.NoError(t, err)
	assert.Empty(t, workers.Without(tokens.KindHDFS).Tokens)
	life, _ := workers.FirstToEnd()
	require.True(t, life.End.After(s.note.End), "the container got the first token")
	require.Len(t, workers.Secrets, 1)
	assert.Equal(t, tokens.LaunchScript, workers.Secrets[0].Alias)

	sleepUntil(t, killed.Add(lapse+time.Second))
	require.True(t, time.Now().Before(life.End), "the machine is too slow for this test")
	saved, err := s.readWith(bounded(t), tokenFile, "fetched-tokens.json")
	require.NoError(t, err, s.masterLog(t, 2))
	assert.NotContains(t, string(saved), base64.StdEncoding.EncodeToString(workers.Tokens[0].Password))
	manifest, err := s.readWith(bounded(t), tokenFile, "application.json")
	require.NoError(t, err)
	assert.NotContains(t, string(manifest), `"keytab":`)
}

func (s *service) failLateContainer(t *testing.T) {
	sleepUntil(t, s.note.End)
	s.run(t, "scale", s.id, "late", "1")
	stdout, stderr, err := s.try(t, "wait", s.id)
	assert.Error(t, err)
	assert.Contains(t, stdout+stderr, tokens.NodeRefusal)
}

func (s *service) restartLateAndFinish(t *testing.T) {
	sleepUntil(t, s.note.End.Add(2*time.Second)) // The nodes hear of the new token in their next heartbeat.
	s.forgetMastersFiles(t)
	s.killMaster(t, 1)
	s.awaitLog(t, 2, has("fetched new tokens"))
	s.startInstance(t, "late")
	assert.Contains(t, s.masterLog(t, 2), "adopted=3")
	s.run(t, "shutdown", s.id)
	require.NoError(t, poll(bounded(t), func() (bool, error) { return len(s.onNodes(t, "logs/%s")) == 0, nil }))
	logs := s.run(t, "logs", s.id)
	assert.Contains(t, logs, "late has run")
	assert.Contains(t, logs, "early was stopped in good order", "an agent that outlived its tokens found the next attempt")
}

func (s *service) outliveOutage(t *testing.T) {
	s.Kill(t, yarntest.KDC)
	s.Kill(t, yarntest.NameNode1)
	s.awaitLog(t, 2, has("cannot keep the containers' tokens fresh"))
	fetches := strings.Count(s.masterLog(t, 2), "fetched new tokens")
	s.Restart(t, yarntest.KDC)
	s.Restart(t, yarntest.NameNode1)
	s.awaitLog(t, 2, func(log string) bool { return strings.Count(log, "fetched new tokens") > fetches })
	s.startInstance(t, "late")
	s.run(t, "kv", "put", s.id, "key", "value")
	assert.NotContains(t, s.run(t, "status", s.id), "Attempt 2 ended")
}

// The nodes get new tokens for this user, so the next attempt starts, with the first ones.
func (s *service) failLateMaster(t *testing.T) {
	sleepUntil(t, s.note.End)
	s.killMaster(t, 1)
	_, _, err := s.try(t, "wait", s.id)
	assert.Error(t, err)
	assert.Regexp(t, "Attempt 2 ended: the master ended with .*HDFS_DELEGATION_TOKEN ended at", s.run(t, "status", s.id))
}

func (s *service) failLateAttempt(t *testing.T) {
	s.forgetMastersFiles(t)
	s.killMaster(t, 2)
	_, _, err := s.try(t, "wait", s.id)
	assert.Error(t, err)
	assert.Contains(t, s.run(t, "status", s.id), "Attempt 3 ended: the master did not start: "+tokens.NodeRefusal)
}

// tokenFileAlone submits as an action of Oozie does: with no ticket, and a list of token files that
// also hold what belongs to the launcher's own container.
func (c secureCluster) tokenFileAlone(t *testing.T) {
	bob, ctx := c.as("bob", ""), bounded(t)
	root, err := filesystem.Resolve(c.config.HadoopConf, "/")
	require.NoError(t, err)
	forHDFS, err := filesystem.DelegationTokens(ctx, filesystem.Options{Login: bob.Login()}, root.Host)
	require.NoError(t, err)
	forHDFS = forHDFS[:1]
	forHDFS[0].Alias = "any alias"
	client, err := newRM(bob)
	require.NoError(t, err)
	defer client.Close()
	forRM, err := client.newDelegation(ctx)
	require.NoError(t, err)
	// Java names the resource managers by their IP addresses alone.
	forRM.Service = strings.ReplaceAll(strings.Join(client.failover.addresses, ","), "localhost", "127.0.0.1")

	var files []string
	for _, credentials := range []tokens.Credentials{
		{Tokens: append(forHDFS, tokens.Token{Kind: "HIVE_DELEGATION_TOKEN", Service: "metastore", Identifier: []byte("i"), Password: []byte("p")})},
		{
			Tokens: []tokens.Token{
				{Kind: tokens.KindRM, Service: "127.0.0.1:1", Identifier: []byte("another cluster's")}, *forRM,
				{Alias: "own", Kind: tokens.KindMaster}, {Alias: "job", Kind: "mapreduce.job"},
			},
			Secrets: []tokens.Secret{{Alias: "MapReduceShuffleToken", Value: []byte("s")}},
		},
	} {
		files = append(files, tokenstest.File(t, credentials))
	}
	caller := commandLine{c, []string{"KRB5CCNAME=absent", "KRB5_CONFIG=absent", tokens.FileVariable + "=" + strings.Join(files, ",")}}

	copied := filepath.Join(t.TempDir(), "tokens")
	id := strings.TrimSpace(caller.run(t, "submit", "--memory", "128MiB", "--", "sh", "-c",
		`cp "$HADOOP_TOKEN_FILE_LOCATION" "$0" && bobbin kv get "$BOBBIN_APP_ID" go --wait`, copied))
	assert.Regexp(t, `(?s)User: +bob\n.*Tokens: .*submit it with --keytab`, caller.run(t, "status", id))
	caller.run(t, "kv", "put", id, "go", "on")
	caller.run(t, "wait", id)
	workers, err := tokens.ReadFile(copied)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{tokens.KindHDFS, "HIVE_DELEGATION_TOKEN"}, each(workers.Tokens, func(token tokens.Token) string { return token.Kind }))
	assert.Len(t, workers.Secrets, 1)

	// The tokens still work. But the nodes' web servers take none, so output can come only from HDFS.
	stdout, stderr, err := caller.try(t, "run", "--memory", "128MiB", "--", "echo", "again")
	if c.config.HadoopConf["yarn.log-aggregation-enable"] == "true" {
		assert.NoError(t, err, stderr)
		assert.Equal(t, "again\n", stdout)
	} else {
		assert.Error(t, err)
		assert.Contains(t, stderr, "succeeded")
		assert.Contains(t, stderr, "cannot log in")
	}
}
