//go:build unix

package cluster

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// serveVariable makes the test binary serve a cluster in the folder it names, for a test to kill.
const serveVariable = "BOBBIN_TEST_SERVE"

var oneNode = Uniform(1, records.Resource{MemoryMiB: 4096, VCores: 4})

func TestMain(m *testing.M) {
	if dir := os.Getenv(serveVariable); dir != "" {
		c, err := Start(Options{Dir: dir, Nodes: oneNode, Served: true})
		if err != nil {
			panic(err)
		}
		fmt.Println(c.URL, c.Secret)
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test has gone
		return
	}
	goleak.VerifyTestMain(m)
}

func start(t *testing.T, options Options) (*Cluster, *rmclient.Client) {
	t.Helper()
	options.Nodes = oneNode
	c, err := Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c, connect(t, rmclient.Options{Cluster: c.URL, Secret: c.Secret})
}

func connect(t *testing.T, options rmclient.Options) *rmclient.Client {
	t.Helper()
	client, err := rmclient.New(options)
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// submit runs a shell script as a master, which never registers.
func submit(t *testing.T, client *rmclient.Client, attempts int, script string, arguments ...string) records.ApplicationID {
	t.Helper()
	id, _, err := client.NewApplication(t.Context())
	require.NoError(t, err)
	require.NoError(t, client.Submit(t.Context(), records.Submission{
		ID: id, MaxAttempts: attempts, Resource: records.Resource{MemoryMiB: 256},
		Launch: records.Launch{Command: append([]string{"sh", "-c", script, "sh"}, arguments...)},
	}))
	return id
}

// submitLasting returns once a master has printed "up". It then runs for a minute.
func submitLasting(t *testing.T, client *rmclient.Client) records.ApplicationID {
	t.Helper()
	signal := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, exec.Command("mkfifo", signal).Run())
	id := submit(t, client, 1, `echo up; : >"$1"; sleep 60`, signal)
	_, err := os.ReadFile(signal)
	require.NoError(t, err)
	return id
}

func wait(t *testing.T, client *rmclient.Client, id records.ApplicationID) records.ApplicationReport {
	t.Helper()
	report, err := client.Wait(t.Context(), id)
	require.NoError(t, err)
	return report
}

func outputs(t *testing.T, c *Cluster, id records.ApplicationID) (texts []string) {
	t.Helper()
	attempts, err := c.RM.Attempts(id)
	require.NoError(t, err)
	for _, attempt := range attempts {
		file, err := c.RM.OpenLog(attempt.Master.ID, "stdout")
		require.NoError(t, err)
		text, err := io.ReadAll(file)
		require.NoError(t, err)
		file.Close()
		texts = append(texts, string(text))
	}
	return texts
}

func TestEachAttemptIsLaunchedWithItsOwnToken(t *testing.T) {
	c, client := start(t, Options{Dir: t.TempDir()})
	id := submit(t, client, 2, `echo "$APPLICATION_WEB_PROXY_BASE"; cat "$HADOOP_TOKEN_FILE_LOCATION"; exit 9`)
	report := wait(t, client, id)
	assert.Equal(t, records.ApplicationFailed, report.State)
	assert.Contains(t, report.Diagnostics, "exit 9")

	texts := outputs(t, c, id)
	require.Len(t, texts, 2)
	for i, text := range texts {
		proxy, file, _ := strings.Cut(text, "\n")
		assert.Equal(t, "/proxy/"+id.String(), proxy)
		credentials, err := tokens.Parse([]byte(file))
		require.NoError(t, err)
		token, _ := credentials.Find(tokens.KindMaster)
		bearer, err := c.RM.AuthenticateMaster(records.Token{Identifier: token.Identifier, Password: token.Password})
		require.NoError(t, err)
		assert.Equal(t, records.AttemptID{Application: id, Number: int32(i + 1)}, bearer)
	}
}

func TestApplicationsAndLogsSurviveKill9(t *testing.T) {
	dir := t.TempDir()
	first := exec.Command(os.Args[0])
	first.Env = append(os.Environ(), serveVariable+"="+dir)
	_, err := first.StdinPipe()
	require.NoError(t, err)
	stdout, err := first.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, first.Start())
	kill := func() { _, _ = first.Process.Kill(), first.Wait() }
	defer kill()
	var address, secret string
	_, err = fmt.Fscanln(stdout, &address, &secret)
	require.NoError(t, err)

	client := connect(t, rmclient.Options{Cluster: address, Secret: secret})
	running := submitLasting(t, client)
	ended := wait(t, client, submit(t, client, 1, "echo done"))
	_, err = Start(Options{Dir: dir, Served: true})
	require.ErrorIs(t, err, store.ErrInUse)
	kill()

	second, client := start(t, Options{Dir: dir, Served: true})
	assert.Equal(t, ended, wait(t, client, ended.ID))
	assert.Equal(t, []string{"done\n"}, outputs(t, second, ended.ID))
	report := wait(t, client, running)
	assert.Equal(t, records.Failed, report.FinalStatus)
	assert.Contains(t, report.Diagnostics, "the cluster stopped while the application was running")
	assert.Equal(t, []string{"up\n"}, outputs(t, second, running))
}

func TestCloseEndsApplications(t *testing.T) {
	dir := t.TempDir()
	first, client := start(t, Options{Dir: dir, Served: true})
	id := submitLasting(t, client)
	require.NoError(t, first.Close())
	assert.ErrorIs(t, first.RM.Health(context.Background()), records.ErrUnavailable)

	_, client = start(t, Options{Dir: dir, Served: true})
	report := wait(t, client, id)
	assert.Equal(t, records.ApplicationKilled, report.State)
	assert.Contains(t, report.Diagnostics, "shut down")
}

func TestCloseLetsAMasterThatHasUnregisteredExitByItself(t *testing.T) {
	c, client := start(t, Options{Dir: t.TempDir()})
	dir := t.TempDir()
	finished, tidied := filepath.Join(dir, "fifo"), filepath.Join(dir, "tidied")
	require.NoError(t, exec.Command("mkfifo", finished).Run())
	id := submit(t, client, 1, `: >"$1"; read line <"$1"; sleep 0.2; : >"$2"`, finished, tidied)
	_, err := os.ReadFile(finished)
	require.NoError(t, err)
	attempt := records.AttemptID{Application: id, Number: 1}
	_, err = c.RM.Register(attempt, records.RegisterRequest{})
	require.NoError(t, err)
	require.NoError(t, c.RM.Finish(attempt, records.FinishRequest{Status: records.Succeeded}))
	require.NoError(t, os.WriteFile(finished, nil, 0))

	require.NoError(t, c.Close())
	assert.FileExists(t, tidied)
}

func TestStagedFilesGoWithTheCluster(t *testing.T) {
	dir := t.TempDir()
	stage := func(name string) string {
		folder := filepath.Join(dir, "staging", "applications", name)
		require.NoError(t, os.MkdirAll(folder, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "application.json"), []byte("secret"), 0o600))
		return folder
	}
	crashed, unrelated := stage("application_1_0001"), stage("notes")
	c, client := start(t, Options{Dir: dir, Served: true})
	assert.NoDirExists(t, crashed)

	running := stage(submitLasting(t, client).String())
	_, err := Start(Options{Dir: dir, Served: true})
	require.ErrorIs(t, err, store.ErrInUse)
	assert.DirExists(t, running)
	require.NoError(t, c.Close())
	assert.NoDirExists(t, running)
	assert.DirExists(t, unrelated)
}

func TestRetentionRemovesRecordsAndLogs(t *testing.T) {
	dir := t.TempDir()
	first, client := start(t, Options{Dir: dir, Served: true})
	old := wait(t, client, submit(t, client, 1, "echo old")).ID
	recent := wait(t, client, submit(t, client, 1, "echo recent")).ID
	require.NoError(t, first.Close())

	for _, retain := range []int{1, 5} { // What was forgotten stays so.
		c, client := start(t, Options{Dir: dir, Served: true, RM: rm.Config{Retain: retain}})
		_, err := client.Application(t.Context(), old)
		assert.ErrorIs(t, err, records.ErrNotFound)
		_, err = os.Stat(c.Machine.LogDir(old))
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.Equal(t, []string{"recent\n"}, outputs(t, c, recent))
		require.NoError(t, c.Close())
	}
}

func TestBadOptionsAreRefusedAndLeaveNothingRunning(t *testing.T) {
	for text, options := range map[string]Options{
		"loopback only":     {Listen: "0.0.0.0:0"},
		"must be HOST:PORT": {Listen: "8088"},
		"needs a folder":    {},
		"absent.yaml":       {NoProcesses: true, ConfigFile: filepath.Join(t.TempDir(), "absent.yaml")},
		"at least 1 MiB":    {Dir: t.TempDir(), Nodes: []Node{{}}},
	} {
		_, err := Start(options)
		assert.ErrorContains(t, err, text)
	}
}
