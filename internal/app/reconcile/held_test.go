package reconcile

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func (w *world) launchAs(container, name string) error {
	_, err := w.Launch(container, api.Launch{Command: []string{"sleep"}, Name: name})
	w.settle()
	return err
}

func TestALaunchsNameStandsForItsContainerThroughAttempts(t *testing.T) {
	w := newWorld(t)
	w.request(1, 2)
	w.grant("a", "b")
	w.forgetLog()
	require.NoError(t, w.launchAs("request_1.0", "job"))
	w.expect("launch job on a")
	first := w.id("job").String()
	assert.ErrorContains(t, w.launchAs("request_1.1", "job"), "the name job is taken until "+first+" has ended")

	w.restart()
	w.forgetLog()
	w.do(w.Stop(named("job")))
	w.do(w.Stop(named("job")))
	w.expect("stop job")
	for _, name := range []string{"job", "request_1.0", first} {
		found, err := w.Container(name)
		require.NoError(t, err)
		assert.Equal(t, []string{first, "job", "stopped"}, []string{found.ID, found.Name, string(found.State)})
	}

	w.request(1, 1)
	w.grant("c")
	require.NoError(t, w.launchAs("request_2.0", "job"))
	found, err := w.Container("job")
	require.NoError(t, err)
	assert.Equal(t, "c:1", found.Node)
}

func TestALaunchIsRefusedWithItsReason(t *testing.T) {
	w := newWorld(t, "ring: instances: 2, gang: true")
	w.grant("a")
	w.request(1, 5)
	slices.Reverse(w.asked) // The gang's second request goes last.
	w.grant("b", "b", "b", "b")
	require.NoError(t, w.launchAs("request_1.0", ""))
	require.NoError(t, w.launchAs("request_1.1", ""))
	w.exit("request_1.1", 3)
	w.slowNodes = true
	w.do(w.Release(named("request_1.2")))
	w.forgetLog()

	for _, c := range []struct {
		container, name string
		kind            error
		text            string
	}{
		{"request_1.0", "", records.ErrAlreadyStarted, "has been launched already"},
		{"request_1.1", "", records.ErrInvalidContainer, "request_1.1 ended with exit 3; request another"},
		{"request_1.2", "", records.ErrInvalidContainer, "being given back"},
		{"request_1.4", "", records.ErrNotFound, "has no container at present"},
		{"ring_0", "", records.ErrInvalid, "belongs to the service ring"},
		{"container_2_0001_01_000002", "", records.ErrNotFound, "has no container"},
		{"request_1.3", "ring", records.ErrInvalid, "taken for a service"},
		{"request_1.3", "ring_9", records.ErrInvalid, "taken for a service"},
		{"request_1.3", "master", records.ErrInvalid, "reserved"},
		{"request_1.3", "request_7.0", records.ErrInvalid, "reserved"},
		{"request_1.3", "a/b", records.ErrInvalid, "letters, digits"},
		{"request_1.3", strings.Repeat("a", 65), records.ErrInvalid, "up to 64"},
	} {
		err := w.launchAs(c.container, c.name)
		assert.ErrorIs(t, err, c.kind, c.container)
		assert.ErrorContains(t, err, c.text)
	}
	_, err := w.Launch("request_1.3", api.Launch{})
	assert.ErrorContains(t, err, "the command is empty")
	w.expect()
	assert.Equal(t, 1, w.Status().Requests.Held, "a refusal leaves the container held")

	w.restart()
	assert.ErrorContains(t, w.launchAs("request_1.3", ""), "the master that held it has died")
	w.End(api.Outcome{Status: api.Killed})
	assert.ErrorIs(t, w.launchAs("request_1.3", ""), records.ErrEnding)
}

func TestALaunchThatACrashKeptFromItsNodeEndsAsTheClustersFault(t *testing.T) {
	w := newWorld(t)
	w.request(1, 1)
	w.grant("a")
	w.slowJournal = true
	require.NoError(t, w.launchAs("request_1.0", "job"))
	w.slowJournal = false
	w.restart()
	w.NeverStarted(w.probes[0])
	w.settle()
	assert.Equal(t, []string{"granted request_1.0 held", "exited job lost cluster"}, w.story(0))
	lost, err := w.Container("job")
	require.NoError(t, err)
	assert.Contains(t, lost.Diagnostics, "The master died before anything was launched in it.")
}

func TestRequestsAreListedAndCancelledByID(t *testing.T) {
	w := newWorld(t)
	first, second := w.request(1, 3), w.request(1, 2)
	w.grant("a")
	w.forgetLog()
	for _, c := range []struct{ id, want int }{{first, 2}, {first, 0}, {second, 2}} {
		withdrawn, err := w.CancelRequest(c.id, api.CancelRequest{})
		w.do(err)
		assert.Equal(t, c.want, withdrawn)
	}
	w.expect("cancel 2 #1", "cancel 2 #2")
	assert.Equal(t, []api.RequestStatus{{
		ID: first, Resources: records.Resource{MemoryMiB: 128, VCores: 1}, Priority: 1, Count: 3, Granted: 1, Cancelled: 2,
		Containers: []string{w.liveIDs()[0].String()},
	}}, w.Requests(false))
	assert.Len(t, w.Requests(true), 2)
	_, err := w.CancelRequest(3, api.CancelRequest{})
	assert.ErrorIs(t, err, records.ErrNotFound)
	_, err = w.CancelRequest(first, api.CancelRequest{Count: new(-1)})
	assert.ErrorIs(t, err, records.ErrInvalid)
}
