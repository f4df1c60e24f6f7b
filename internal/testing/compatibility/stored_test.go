//go:build unix

package compatibility

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// The tests in this file give a release's files to today's program. What they
// expect is what testdata/release/capture.sh did, and what the release itself
// printed. The addresses in those files may now be anyone's, so a test first
// replaces any that would be called with that of a server of its own.

// TestTheClusterOpensAReleasesFolder covers the cluster store, the container list, the task index and the service log.
func TestTheClusterOpensAReleasesFolder(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release string) {
		u := newUser(t)
		require.NoError(t, os.CopyFS(filepath.Join(u.home, "cluster"), os.DirFS(filepath.Join(release, "cluster"))))
		u.serveCluster()

		reports := decode[[]map[string]any](t, readFile(t, release, "reopened/ls.json"))
		results := map[any]any{}
		for _, report := range reports {
			results[report["name"]] = report["finalStatus"]
			if report["name"] == "mixed" {
				delete(report, "finished") // It was running, so it ends when the store is opened.
			}
		}
		require.Equal(t, map[any]any{"words": "SUCCEEDED", "broken": "FAILED", "unwanted": "KILLED", "mixed": "FAILED"}, results)
		assertKeeps(t, encode(t, reports), u.run("ls", "--all", "--json"))

		for _, report := range reports {
			id, name := report["id"].(string), report["name"].(string)
			t.Log("Reading the application", name)
			printed := func(command string) string { return readFile(t, release, "reopened", name+"."+command+".json") }
			containers := decode[[]map[string]any](t, printed("containers"))
			for _, container := range containers {
				// The first release said only "ended" of a container that lasted as long as its application.
				if container["state"] == "ended" && container["name"] == "master" {
					container["state"] = map[any]string{"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "stopped"}[report["state"]]
				} else if container["state"] == "ended" {
					container["state"] = "stopped"
				}
			}
			assertKeeps(t, encode(t, containers), u.run("containers", id, "--json"))
			lines := strings.Split(strings.TrimSpace(u.run("logs", id, "--json")), "\n")
			assertKeeps(t, printed("logs"), "["+strings.Join(lines, ",")+"]")
			if name == "words" || name == "mixed" {
				assertKeeps(t, printed("tasks"), u.run("tasks", id, "--json", "--output"))
			}
		}
	})
}

// TestCommandsFindAReleasesCluster covers the site registry.
func TestCommandsFindAReleasesCluster(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release string) {
		file := fileOf(t, release, "site registry")
		text := readFile(t, file)
		stored := decode[struct{ Address, Secret string }](t, text)
		cluster := httptest.NewServer(proving(stored.Secret, answerOnly(stored.Secret, "/bobbin/v1/cluster/pools", `{"pools": [{"name": "found"}]}`)))
		defer cluster.Close()

		u := newUser(t)
		// The file is named after the address, so the port changes in both.
		address := cluster.Listener.Addr().String()
		moved := strings.NewReplacer(stored.Address, address, strings.ReplaceAll(stored.Address, ":", "_"), strings.ReplaceAll(address, ":", "_"))
		require.NotEqual(t, filepath.Base(file), moved.Replace(filepath.Base(file)))
		writeFile(t, filepath.Join(u.registry(), moved.Replace(filepath.Base(file))), moved.Replace(text))

		assertKeeps(t, `[{"name": "found"}]`, u.run("pools", "--json"))
		assertKeeps(t, `[{"name": "found"}]`, u.run("pools", "--json", "--cluster", cluster.URL))
	})
}

// TestAContainerFindsAReleasesMaster covers the staging manifest and the address file.
func TestAContainerFindsAReleasesMaster(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release string) {
		text := readFile(t, fileOf(t, release, "staging manifest"))
		stored := decode[manifest](t, text)
		identity, err := tls.X509KeyPair([]byte(stored.Certificate), []byte(stored.Key))
		require.NoError(t, err)
		master := httptest.NewUnstartedServer(answerOnly(stored.Secret, "/bobbin/v1/app/kv/db", "found"))
		master.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
		master.StartTLS()
		defer master.Close()
		cluster := httptest.NewServer(http.NotFoundHandler())
		defer cluster.Close()

		u := newUser(t)
		staged := filepath.Join(u.home, "staging/applications", stored.Application)
		moved := strings.NewReplacer(stored.Folder, "file://"+staged, stored.Cluster, cluster.URL)
		writeFile(t, filepath.Join(u.home, ".bobbin/application.json"), moved.Replace(text))
		addressFile := fileOf(t, release, "address file")
		published := readFile(t, addressFile)
		address := decode[struct{ Address string }](t, published).Address
		writeFile(t, filepath.Join(staged, filepath.Base(addressFile)), strings.ReplaceAll(published, address, master.Listener.Addr().String()))

		assert.Equal(t, "found\n", u.run("kv", "get", "current", "db"))
	})
}

// TestAMasterOpensAReleasesSpecAndJournal starts today's master on those two
// files. The containers that the journal names do not exist here, so the test
// looks only at what stays true without them.
func TestAMasterOpensAReleasesSpecAndJournal(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release string) {
		u := newUser(t)
		u.serveCluster("--nodes=1", "--node-memory=8GiB")
		app := u.submitStaged(release)
		staged := filepath.Join(u.home, "cluster/staging/applications", app)

		assertKeeps(t, readFile(t, release, "running/keys.json"), u.run("kv", "ls", app, "--json"))
		for key, value := range map[string]string{"bytes/raw": "\x00\xff\n", "db": "host1:5432", "empty": "", "failed-once": "yes"} {
			assert.Equal(t, value, u.run("kv", "get", app, key, "--raw"), key)
		}

		status := u.run("status", app, "--json")
		assertKeeps(t, `{"master": {"services": [
			{"name": "crunch", "instances": 2, "tasks": {"total": 7, "succeeded": 2, "failed": 1}},
			{"name": "ring", "instances": 2, "restarts": 0},
			{"name": "setup", "state": "finished", "succeeded": 1},
			{"name": "web", "instances": 3, "restarts": 1}]}}`, status)

		report := decode[struct{ Port int }](t, status)
		call := controlAPI(t, decode[manifest](t, readFile(t, staged, "application.json")), report.Port)
		storedSpec := decode[struct{ Spec json.RawMessage }](t, readFile(t, fileOf(t, release, "stored spec"))).Spec
		assertKeeps(t, string(storedSpec), call(http.MethodGet, "/spec", "", ""))
		assertKeeps(t, `{"id": 2, "priority": 5, "count": 4, "cancelled": 1}`, call(http.MethodGet, "/requests/2", "", ""))
		// A repeat of the release's call gets the release's reply, and a new call gets the next id.
		request := readFile(t, release, "running/request.json")
		assertKeeps(t, readFile(t, release, "running/reply.json"), call(http.MethodPost, "/requests", "first-request", request))
		assertKeeps(t, `{"id": 3}`, call(http.MethodPost, "/requests", "another-request", request))
	})
}

// A manifest has the parts of application.json that the tests need.
type manifest struct {
	Application, Cluster, Folder, Secret, Certificate, Key string

	Files map[string]struct{ URL string }
}

// fileOf returns the one file of a format in a release's folder.
func fileOf(t *testing.T, release, format string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(release, formats[format]))
	require.NoError(t, err)
	require.Len(t, files, 1, format)
	return files[0]
}

// serveCluster runs "bobbin cluster", on the folder "cluster" in the user's home, until the test ends.
func (u user) serveCluster(flags ...string) {
	cmd := u.command(append([]string{"cluster", "--listen=127.0.0.1:0", "--log-level=warn", "--dir", filepath.Join(u.home, "cluster")}, flags...)...)
	cmd.Stderr = u.t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(u.t, err)
	require.NoError(u.t, cmd.Start())
	u.t.Cleanup(func() {
		assert.NoError(u.t, cmd.Process.Signal(os.Interrupt))
		assert.NoError(u.t, cmd.Wait())
	})
	// The cluster prints its URL once commands can find it.
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(u.t, err)
}

// registry returns the folder in which the user's clusters leave their addresses and secrets.
func (u user) registry() string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(u.home, "Library/Application Support/bobbin/clusters")
	}
	return filepath.Join(u.home, ".config/bobbin/clusters")
}

// standInMaster plays the release's master in the first attempt: it leaves the
// journal in the staging folder and dies. The second attempt is today's master.
const standInMaster = `#!/bin/sh
bobbin=$1 journal=$2 staging=$3
case $CONTAINER_ID in
*_01_000001) cp "$journal" "$staging"/applications/application_*/; exit 1 ;;
*) exec "$bobbin" master ;;
esac
`

// submitStaged submits standInMaster to the user's cluster, with the files that
// a release staged, and returns the application's id.
func (u user) submitStaged(release string) string {
	t := u.t
	clusters, err := filepath.Glob(filepath.Join(u.registry(), "*.json"))
	require.NoError(t, err)
	require.Len(t, clusters, 1)
	cluster := decode[struct{ Address, Secret string }](t, readFile(t, clusters[0]))
	staging := filepath.Join(u.home, "cluster/staging")
	rm, err := rmclient.New(rmclient.Options{Cluster: "http://" + cluster.Address, Secret: cluster.Secret, Staging: "file://" + staging})
	require.NoError(t, err)
	defer rm.Close()

	app := am.Application{
		Program:     filepath.Join(u.home, "master.sh"),
		Args:        []string{bobbinProgram(t), fileOf(t, release, "journal"), staging},
		MaxAttempts: 2,
		// The master takes the whole node, which leaves no room for a container that would change the state.
		Resource: records.Resource{MemoryMiB: 8192, VCores: 1},
	}
	writeFile(t, app.Program, standInMaster)
	require.NoError(t, os.Chmod(app.Program, 0o700))
	for name, file := range decode[manifest](t, readFile(t, fileOf(t, release, "staging manifest"))).Files {
		app.Files = append(app.Files, am.File{Name: name, Source: filepath.Join(release, "staging", filepath.Base(file.URL))})
	}
	id, err := am.Submit(t.Context(), rm, app)
	require.NoError(t, err)
	return id.String()
}

// proving adds the route by which a cluster shows that it knows its secret.
func proving(secret string, others http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if challenge, err := wire.ParseChallenge(r.URL.Query()); err == nil && r.URL.Path == wire.ProofRoute {
			_ = json.NewEncoder(w).Encode(challenge.Answer([]byte(secret))) // The command reports a broken connection.
		} else {
			others.ServeHTTP(w, r)
		}
	})
}

// answerOnly serves one path, to a caller who has the secret.
func answerOnly(secret, path, answer string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+secret:
			http.Error(w, "this is not the stored secret", http.StatusUnauthorized)
		case r.URL.Path != path:
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, answer) // The command reports a broken connection.
		}
	})
}

// controlAPI returns a function that calls a master on this machine, and returns its successful reply.
func controlAPI(t *testing.T, m manifest, port int) func(method, path, idempotencyKey, body string) string {
	trusted := x509.NewCertPool()
	require.True(t, trusted.AppendCertsFromPEM([]byte(m.Certificate)))
	client := &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted, ServerName: "bobbin-master"}}}
	t.Cleanup(client.CloseIdleConnections)
	return func(method, path, idempotencyKey, body string) string {
		t.Helper()
		request, err := http.NewRequest(method, fmt.Sprintf("https://localhost:%d/bobbin/v1/app%s", port, path), strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+m.Secret)
		if idempotencyKey != "" {
			request.Header.Set("Idempotency-Key", idempotencyKey)
		}
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", reply)
		return string(reply)
	}
}

// assertKeeps checks that today's JSON has all that the release's had. Its objects may have gained fields.
func assertKeeps(t *testing.T, released, today string) {
	t.Helper()
	want := decode[any](t, released)
	assert.Equal(t, want, withoutNewFields(decode[any](t, today), want))
}

func withoutNewFields(today, released any) any {
	switch today := today.(type) {
	case map[string]any:
		if known, ok := released.(map[string]any); ok {
			for field, value := range today {
				if old, found := known[field]; found {
					today[field] = withoutNewFields(value, old)
				} else {
					delete(today, field)
				}
			}
		}
	case []any:
		known, _ := released.([]any)
		for i := range min(len(today), len(known)) {
			today[i] = withoutNewFields(today[i], known[i])
		}
	}
	return today
}

func TestOnlyNewFieldsAreOverlooked(t *testing.T) {
	t.Parallel()
	released := decode[any](t, `[{"id": 1, "exit": {"code": 3}}]`)
	assert.Equal(t, released, withoutNewFields(decode[any](t, `[{"id": 1, "new": 2, "exit": {"code": 3, "new": 4}}]`), released))
	for _, today := range []string{`[]`, `[{"id": 1}]`, `[{"id": 1, "exit": {"code": 0}}]`, `[{"id": 1, "exit": {"code": 3}}, {"id": 2}]`} {
		assert.NotEqual(t, released, withoutNewFields(decode[any](t, today), released), today)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), "%s", text)
	return value
}

func encode(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}
