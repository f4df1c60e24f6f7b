package state

import (
	"encoding/json"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

var attempt = records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 1}, Number: 1}

// started returns the state of an application with two tasks, after its first step.
func started(t *testing.T) *State {
	s := spec.New()
	s.Services["crunch"] = spec.NewService()
	s.Services["crunch"].Tasks = &spec.Tasks{Count: 2}
	state, err := New(t.Context(), attempt, s, asWritten, nil)
	require.NoError(t, err)
	state.Commit(state.BeginStep())
	return state
}

func TestChangesDuringAWriteShareTheNextAndWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const puts = 1000
		s, answered := started(t), make(chan error, puts)
		writing := s.BeginStep()
		for i := range puts {
			go func() {
				_, err := s.Transact(t.Context(), kv.Transaction{Then: []kv.Operation{kv.Put{Key: strconv.Itoa(i)}}})
				answered <- err
			}()
		}
		synctest.Wait()
		s.Commit(writing)
		next := s.BeginStep()
		synctest.Wait()
		assert.Len(t, next.Changes, puts+1, "each put has an entry, and so has the store")
		assert.Empty(t, answered)

		s.Commit(next)
		for range puts {
			require.NoError(t, <-answered)
		}
		read, err := s.Transact(t.Context(), kv.Transaction{Then: []kv.Operation{kv.Get{Range: kv.Only("7")}}})
		require.NoError(t, err)
		assert.Equal(t, 1, read.Found[0].Count)
		assert.Empty(t, s.Due(), "a read of what is durable needs no step")
	})
}

// commitNext takes one step, once it is due.
func commitNext(s *State) {
	<-s.Due()
	s.Commit(s.BeginStep())
}

func TestOnlyTheHandingOutOfATaskPassesTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, worker := started(t), records.NewContainerID(attempt, 0, 2)
		turn := func(number int, finished *api.Result) *int {
			answer, err := s.TakeTurn(t.Context(), t.Context(), "crunch", worker, api.Turn{Number: number, Finished: finished})
			assert.NoError(t, err)
			return answer.Task
		}
		succeeded := func() int {
			status, _, err := s.Status(t.Context())
			require.NoError(t, err)
			return status.Services[0].Tasks.Succeeded
		}
		go commitNext(s)
		assert.Equal(t, new(0), turn(1, nil))
		time.Sleep(resultDelay)
		commitNext(s)
		assert.Equal(t, new(1), turn(2, &api.Result{Task: 0}))
		began := time.Now()
		<-s.Due()
		assert.Equal(t, resultDelay, time.Since(began))

		last := make(chan *int, 1)
		go func() { last <- turn(3, &api.Result{Task: 1}) }()
		<-s.Due()
		step := s.BeginStep()
		synctest.Wait()
		assert.Empty(t, last, "the worker may not exit yet")
		assert.Zero(t, succeeded())
		s.Commit(step)
		assert.Nil(t, <-last)
		assert.Equal(t, 2, succeeded())
	})
}

// The README in that folder describes the application at the moment when its files were copied.
const release = "../../../testdata/release/e9e2765/"

func readJSON[T any](t *testing.T, name string) (value T) {
	data, err := os.ReadFile(release + name)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}

func TestTheReleasesJournalIsTakenUpWithItsContainersAndTasks(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(release+"staging")))
	manifest := staging.Manifest{Cluster: rmclient.YARN, HadoopConf: map[string]string{"fs.defaultFS": "file:///"}, Folder: filesystem.LocalURL(dir)}
	folder, err := manifest.OpenFolder()
	require.NoError(t, err)
	journal, saved, err := journalfile.Open(t.Context(), folder, 2, hclog.NewNullLogger())
	require.NoError(t, err)
	defer journal.Close()
	stored, err := spec.Decode(readJSON[json.RawMessage](t, "staging/file-0-.bobbin-spec.json"))
	require.NoError(t, err)
	stored.Services["crunch"].Tasks.Count = 7
	s, err := New(t.Context(), attempt, stored, asWritten, saved)
	require.NoError(t, err)

	var survivors []records.Container
	ids := map[string]records.ContainerID{}
	for _, listed := range readJSON[[]api.Container](t, "running/containers.json") {
		id, err := records.ParseContainerID(listed.ID)
		require.NoError(t, err)
		if listed.State == api.ContainerRunning && listed.Name != "master" {
			survivors, ids[listed.Name] = append(survivors, records.Container{ID: id, Resource: listed.Resources}), id
		}
	}
	s.Update(func(r *reconcile.Reconciler, now time.Time) { r.Registered(survivors, now) })
	step := s.BeginStep()
	s.Commit(step)
	shown := readJSON[struct{ Master api.Status }](t, "running/status.json").Master.Services
	// The release showed none of these.
	for i := range shown {
		shown[i].SpecRevision, shown[i].HasReadyCheck = 1, shown[i].Name == "web"
	}
	shown[0].Tasks.FirstFailed = []int{1}
	assert.Equal(t, shown, step.Status.Services)
	assert.Empty(t, step.Launches)
	assert.Empty(t, step.Stops)
	assert.Empty(t, step.Releases)
	all, err := s.Transact(t.Context(), kv.Transaction{Then: []kv.Operation{kv.Get{Detail: kv.WithValues}}, MaxFoundBytes: 100})
	require.NoError(t, err)
	values := map[string]string{}
	for _, entry := range all.Found[0].Entries {
		values[entry.Key] = string(entry.Value)
	}
	assert.Equal(t, map[string]string{"failed-once": "yes", "db": "host1:5432", "bytes/raw": "\x00\xff\n", "empty": ""}, values)

	for _, turn := range []struct {
		worker                string
		number, finished, due int
	}{{"crunch_0", 3, 4, 5}, {"crunch_1", 4, 3, 6}} {
		go commitNext(s)
		answer, err := s.TakeTurn(t.Context(), t.Context(), "crunch", ids[turn.worker], api.Turn{Number: turn.number, Finished: &api.Result{Task: turn.finished}})
		require.NoError(t, err)
		assert.Equal(t, &turn.due, answer.Task)
	}
	tasks := s.BeginStep().Status.Services[0].Tasks
	assert.Equal(t, []int{0, 2, 4, 1}, []int{tasks.Waiting, tasks.Running, tasks.Succeeded, tasks.Failed})
}

func asWritten(s *spec.Spec) *spec.Spec { return s }
