package reconcile

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

func TestNextAttemptAdoptsAndRestartsNothing(t *testing.T) {
	w := newWorld(t, "db: ready: {port: 1}", "web: depends: [db], max_restarts: 1")
	w.grant("a")
	w.do(w.Ready(w.id("db_0"), w.now))
	w.do(w.scaleTo("web", 4))
	w.grant("a", "b", "c")
	w.exit("web_0", 0)
	w.exit("web_1", 1)
	w.wait(time.Minute)
	w.grant("d")
	id := w.request(1, 2, "sleep")
	w.grant("d", "d")
	before, _ := w.Containers("", false)
	status := w.Status()
	request, _ := w.RequestStatus(id, 0)
	w.forgetLog()

	w.restart()
	w.wait(time.Hour)
	w.expect("request 1 #1")
	after, _ := w.Containers("", false)
	assert.Equal(t, before, after)
	assert.Equal(t, status.Services, w.Status().Services)
	restored, _ := w.RequestStatus(id, 0)
	assert.Equal(t, request, restored)
	w.exit("web_2", 1)
	assert.Contains(t, w.Outcome().Diagnostics, "max_restarts (1) is used up")
}

func TestNextAttemptFreesWhatNeverStarted(t *testing.T) {
	w := newWorld(t, "mpi: instances: 2, gang: true, nodes: [a]", "web: instances: 3")
	w.slowNodes = true
	w.grant("a", "b") // held for the gang; launched, with no answer yet
	w.slowJournal = true
	w.grant("c")    // assigned, never launched
	w.allocate("d") // never heard of
	w.forgetLog()

	w.slowNodes, w.slowJournal = false, false
	w.restart()
	require.Len(t, w.probes, 2)
	w.Started(w.probes[0], w.now)
	w.NeverStarted(w.probes[1])
	w.settle()
	assert.Equal(t, []records.ContainerID{w.id("web_0")}, w.liveIDs())
	assert.Equal(t, api.Counts{Pending: 2}, w.service("mpi").Counts)
	assert.Equal(t, api.Counts{Pending: 2, Running: 1, Ready: 1}, w.service("web").Counts)
}

func TestNextAttemptWaitsForMissingContainersButNotForEver(t *testing.T) {
	w := newWorld(t, "web: instances: 4")
	w.grant("a", "b", "c", "d")
	w.forgetLog()
	ids := w.liveIDs()
	w.restart(ids...)
	w.wait(missingWait - 1)
	w.Adopted(w.live[ids[0]].Container, w.now)
	w.exit("web_1", 0) // It ended while there was no master.
	w.expect()
	w.wait(1)
	w.expect("request 1 web on c", "request 1 web on d")
	w.Adopted(w.live[ids[2]].Container, w.now)
	w.settle()
	w.expect("release web_2")
	assert.Equal(t, api.Counts{Pending: 2, Running: 1, Ready: 1, Succeeded: 1}, w.service("web").Counts)
}

func TestOutcomeOutlivesTheMaster(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	w.End(api.Outcome{Status: api.Killed, Diagnostics: "enough"})
	w.settle()
	w.forgetLog()
	w.restart()
	w.expect()
	assert.Equal(t, &api.Outcome{Status: api.Killed, Cause: api.CauseKilled, Diagnostics: "enough"}, w.Outcome())
}

func TestReadsVersion1Entries(t *testing.T) {
	data, err := os.ReadFile("testdata/entries-v1.json")
	require.NoError(t, err)
	var saved journal.Entries
	require.NoError(t, json.Unmarshal(data, &saved))
	r, err := New(newWorld(t, "web: max_restarts: 5").spec, asWritten, saved, 1, epoch)
	require.NoError(t, err)
	r.Reconcile(epoch)
	status := r.Status()
	assert.Equal(t, api.Counts{Pending: 1, Starting: 1, Running: 2, Ready: 1, Succeeded: 1, Failed: 1}, status.Services[0].Counts)
	assert.Equal(t, 2, status.Services[0].Restarts)
	request, err := r.RequestStatus(1, 0)
	require.NoError(t, err)
	assert.Equal(t, api.RequestStatus{
		ID: 1, Resources: records.Resource{MemoryMiB: 128, VCores: 1}, Priority: 5, Count: 3, Granted: 2, Cancelled: 1,
		Containers: []string{"container_1_0001_01_000008", "container_1_0001_01_000009"},
	}, request)

	_, err = New(newWorld(t, "other: instances: 1").spec, asWritten, saved, 1, epoch)
	assert.EqualError(t, err, `journal entry group/web: revision 1 of the spec has no service "web"`)
}

func TestAnInstanceThatWasNotReadyInTimeFailsWhateverItsExitCode(t *testing.T) {
	for _, masterDies := range []bool{false, true} {
		w := newWorld(t, "web: ready: {port: 1, timeout: 1m}")
		w.grant("a")
		w.Running(w.id("web_0"), w.now)
		w.slowNodes = true
		if w.wait(time.Minute); masterDies {
			w.restart()
		}
		w.exit("web_0", 0) // It catches TERM.
		assert.Contains(t, w.Outcome().Diagnostics, "was not ready within 1m0s")
	}
}

func TestTheJournalHoldsWhatIsWanted(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	w.do(w.scaleTo("web", 4))
	w.grant("a")
	w.do(w.Stop(named("web_0")))
	assert.Contains(t, string(w.saved["group/web"]), `"wanted":3`)
	assert.Contains(t, string(w.saved[summaryKey]), `"specRevision":1`)

	// The count alone is enough for the next attempt to finish the scaling.
	delete(w.saved, "instance/web/3")
	w.forgetLog()
	w.restart()
	w.expect("request 3 web")

	w.saved[summaryKey] = json.RawMessage(`{"specRevision":2}`)
	_, err := New(w.spec, asWritten, w.saved, 1, epoch)
	assert.EqualError(t, err, "the journal is for revision 2 of the spec, and does not hold it")
}
