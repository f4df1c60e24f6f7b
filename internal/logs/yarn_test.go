//go:build yarn && unix

package logs_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

var onYARN = rmclient.Options{Cluster: rmclient.YARN}

func TestYARNWithoutAggregation(t *testing.T) {
	yarntest.Shared(t).Setenv(t)
	w := submit(t, onYARN)
	w.checkStream(true)
	w.checkAfterTheEnd()
}

// The first node writes IFile and the second TFile, as on a site that is changing from one to the other.
// Each picks its setting by its own host name.
func TestYARNWithAggregation(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.IFile, yarntest.Rolling}, Settings: []string{
		"yarn.nodemanager.hostname=" + yarntest.Host1,
		"yarn.log-aggregation.file-formats=${formats.${yarn.nodemanager.hostname}}",
		"formats." + yarntest.Host1 + "=Indexed,TFile",
		"formats." + yarntest.Host2 + "=TFile,Indexed",
	}})
	cluster.Setenv(t)
	t.Run("at the end", func(t *testing.T) {
		w := submit(t, onYARN)
		w.checkStream(true)
		w.awaitDeletion(cluster)
		w.checkAfterTheEnd()
		found, err := logs.CheckAggregation(w.ctx, site.Config(w.rm.Options()))
		require.NoError(t, err)
		assert.Equal(t, "IFile", found.Format)
	})
	t.Run("rolling", func(t *testing.T) { checkRolling(t, cluster) })
	t.Run("rotation", func(t *testing.T) { checkRotation(t, cluster) })
	t.Run("rejected", func(t *testing.T) {
		w := connect(t, onYARN)
		w.id = w.submitOverREST("nosuch", "true")
		report, err := w.rm.Wait(w.ctx, w.id)
		require.NoError(t, err)
		require.Contains(t, report.Diagnostics, "nosuch")
		// A wait for uploads would end with a complaint.
		text, missing := w.read(true)
		assert.Empty(t, text)
		assert.Empty(t, missing)
	})
}

func (w workload) awaitDeletion(cluster *yarntest.Cluster) {
	require.Eventually(w, func() bool {
		onNodes, err := filepath.Glob(filepath.Join(cluster.Dir, "nm*", "logs", w.id.String()))
		return err == nil && len(onNodes) == 0
	}, 2*time.Minute, 100*time.Millisecond, "the nodes should delete what they have aggregated")
}

// rollingScript writes a line to stdout and a new app.log.1 three times, and waits for a file in $1 after each.
const rollingScript = `cd "$LOG_DIRS"; exec >stdout 2>stderr
for i in 1 2 3; do
  echo "line $i"; echo "part $i" >next; mv next app.log.1; touch "$1/wrote$i"
  until [ -e "$1/go$i" ]; do sleep 0.1; done
done`

// checkRolling runs an application on each node that asks for uploads of files whose names come again.
func checkRolling(t *testing.T, cluster *yarntest.Cluster) {
	type running struct {
		workload
		gates    string
		followed chan map[string]string
	}
	var apps []running
	for _, queue := range []string{"default", "batch"} {
		app := running{connect(t, onYARN), t.TempDir(), make(chan map[string]string, 1)}
		require.NoError(t, os.WriteFile(filepath.Join(app.gates, "script"), []byte(rollingScript), 0o600))
		app.id = app.submitOverREST(queue, fmt.Sprintf("bash %[1]s/script %[1]s", app.gates))
		go func() {
			text, missing := app.read(true)
			assert.Empty(t, missing)
			app.followed <- text
		}()
		apps = append(apps, app)
	}
	want := map[string]string{}
	for round := 1; round <= 3; round++ {
		want["stdout"] += fmt.Sprintf("line %d\n", round)
		want["app.log.1"] += fmt.Sprintf("part %d\n", round)
		for _, app := range apps {
			app.awaitUpload(cluster, filepath.Join(app.gates, fmt.Sprint("wrote", round)))
			text, missing := app.read(false)
			assert.Equal(t, want, text, "%s in round %d", app.id, round)
			assert.Empty(t, missing)
			require.NoError(t, os.WriteFile(filepath.Join(app.gates, fmt.Sprint("go", round)), nil, 0o600))
		}
	}
	for _, app := range apps {
		assert.Equal(t, want, <-app.followed, "%s followed", app.id)
		app.awaitDeletion(cluster)
		text, missing := app.read(false)
		assert.Equal(t, want, text, "%s after its end", app.id)
		assert.Empty(t, missing)
	}
}

// awaitUpload returns when a file exists, the application's node has made a whole upload since, and the
// resource manager knows of uploads.
func (w workload) awaitUpload(cluster *yarntest.Cluster, file string) {
	uploadsBegun := func() (count int) {
		for _, node := range []string{"nm1.log", "nm2.log"} {
			log, _ := os.ReadFile(filepath.Join(cluster.Dir, "logs", node)) // Without it, the wait fails.
			count += bytes.Count(log, []byte("Uploading logs for container container_"+strings.TrimPrefix(w.id.String(), "application_")))
		}
		return count
	}
	const patience, pause = 2 * time.Minute, 100 * time.Millisecond
	require.Eventually(w, func() bool { _, err := os.Stat(file); return err == nil }, patience, pause)
	before := uploadsBegun()
	require.Eventually(w, func() bool {
		report, err := w.rm.Application(w.ctx, w.id)
		return err == nil && report.LogAggregation == "RUNNING" && uploadsBegun() >= before+2
	}, patience, pause)
}

// read returns stdout and app.log.1, and what was said to be missing.
func (w workload) read(follow bool) (text map[string]string, missing []error) {
	text = map[string]string{}
	assert.NoError(w, w.open().Stream(w.ctx, logs.Options{
		Follow: follow, Files: []string{"stdout", "app.log.1"},
		Missing: func(err error) { missing = append(missing, err) },
		Write: func(chunk logs.Chunk) error {
			text[chunk.File] += string(chunk.Data)
			return nil
		},
	}))
	return text, missing
}

// submitOverREST submits a master that takes more than half of a node, and whose app.log files are rolled.
func (w workload) submitOverREST(queue, command string) records.ApplicationID {
	apps := "http://" + conf.Conf(w.rm.Options().HadoopConf).Get("yarn.resourcemanager.webapp.address", "") + "/ws/v1/cluster/apps"
	post := func(path, body string) *http.Response {
		request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, apps+path+"?user.name=carol", strings.NewReader(body))
		require.NoError(w, err)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
		response, err := http.DefaultClient.Do(request)
		require.NoError(w, err)
		return response
	}
	created := post("/new-application", "")
	defer created.Body.Close()
	var application struct {
		ID records.ApplicationID `json:"application-id"`
	}
	require.NoError(w, json.NewDecoder(created.Body).Decode(&application))
	submitted := post("", fmt.Sprintf(`{"application-id": %q, "application-name": "rolling", "application-type": "shell", "queue": %q,
		"max-app-attempts": 1, "resource": {"memory": 5000, "vCores": 1}, "am-container-spec": {"commands": {"command": %q}},
		"log-aggregation-context": {"rolled-log-include-pattern": "app.log"}}`, application.ID, queue, command))
	defer submitted.Body.Close()
	require.Equal(w, http.StatusAccepted, submitted.StatusCode)
	w.Cleanup(func() { assert.NoError(w, w.rm.Kill(context.Background(), application.ID, "the test has ended")) })
	return application.ID
}

func TestYARNNamesTheSubfoldersOfARunningContainer(t *testing.T) {
	yarntest.Shared(t).Setenv(t)
	w, made := connect(t, onYARN), filepath.Join(t.TempDir(), "made")
	var err error
	w.id, err = am.Submit(w.ctx, w.rm, am.Application{
		Name: t.Name(), Env: map[string]string{"LOGS_TEST_MASTER": "1"}, Args: []string{"subfolder", made}, Resource: records.Resource{MemoryMiB: 1024, VCores: 1},
	})
	require.NoError(t, err)
	defer func() { assert.NoError(t, w.rm.Kill(context.Background(), w.id, "the test has ended")) }()
	require.Eventually(t, func() bool { _, err := os.Stat(made); return err == nil }, 2*time.Minute, 100*time.Millisecond)
	var missing []string
	require.NoError(t, w.open().Stream(w.ctx, logs.Options{
		Missing: func(err error) { missing = append(missing, err.Error()) },
		Write:   func(logs.Chunk) error { return nil },
	}))
	require.Len(t, missing, 1)
	assert.Contains(t, missing[0], "in R&D/ are not shown")
}
