package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func TestAdHocContainersAreHeldOrRunAndNeverReplaced(t *testing.T) {
	w := newWorld(t)
	w.request(1, 1)
	w.request(1, 2, "true")
	w.grant("a", "b", "c")
	w.exit("request_2.0", 1)
	w.exit("request_2.1", records.ExitPreempted)
	w.wait(time.Hour)
	w.expect("request 1 #1", "request 2 #2", "launch request_2.0 on b", "launch request_2.1 on c")
	assert.Equal(t, api.Counts{Held: 1, Failed: 2}, w.Status().Requests)

	assert.ErrorIs(t, w.Stop(api.Removal{Containers: []string{"request_1.0"}, Replace: true}), records.ErrInvalid)
	w.do(w.Stop(named("request_1.0")))
	w.do(w.Stop(named("request_1.0")))
	w.expect("release unused on a")
	assert.Nil(t, w.Outcome(), "an empty master lives until it is shut down")
}

func TestCancelTakesPrioritiesInOrderAndNewestFirst(t *testing.T) {
	w := newWorld(t, "web: priority: 5")
	older := w.request(5, 3)
	w.request(5, 2)
	w.request(0, 2)
	w.request(7, 1)
	w.forgetLog()
	withdrawn, err := w.Cancel(api.Cancel{Priorities: []int{0, 0, 5}, Count: new(5)})
	w.do(err)
	assert.Equal(t, 5, withdrawn)
	w.expect("cancel 2 #3", "cancel 2 #2", "cancel 1 #1")

	withdrawn, err = w.Cancel(api.Cancel{Priorities: []int{5}})
	w.do(err)
	assert.Equal(t, 2, withdrawn, "a service's requests are not the caller's to cancel")
	status, err := w.RequestStatus(older, 0)
	require.NoError(t, err)
	assert.Equal(t, api.RequestStatus{ID: older, Resources: records.Resource{MemoryMiB: 128, VCores: 1}, Priority: 5, Count: 3, Cancelled: 3, Containers: []string{}}, status)
}

func TestImpossibleRequestsAreRefusedWithTheLimit(t *testing.T) {
	w := newWorld(t)
	size := records.Resource{MemoryMiB: 128}
	for want, request := range map[string]api.Request{
		"limit for a container is 1 GiB, 2 vcores": {Resources: records.Resource{MemoryMiB: 2048}},
		"memory must be at least 1 MiB":            {},
		"priority must be from 0":                  {Resources: size, Priority: new(-1)},
		"cannot ask for -1 containers":             {Resources: size, Count: new(-1)},
		"cannot ask for 0 containers":              {Resources: size, Count: new(0)},
		"the limit of 100000":                      {Resources: size, Count: new(100_001)},
		"NUL byte":                                 {Resources: size, Command: []string{"a\x00"}},
		"env has no effect":                        {Resources: size, Env: map[string]string{"A": "b"}},
	} {
		_, err := w.Request(request, records.Resource{MemoryMiB: 1024, VCores: 2})
		assert.ErrorContains(t, err, want)
	}
	w.settle()
	w.expect()
}

func TestFinishedRequestsAreForgottenInTime(t *testing.T) {
	w := newWorld(t)
	for range keptRequests + 50 {
		w.request(1, 1, "true")
		w.grant("a")
		w.complete(w.liveIDs()[0], 0)
		w.settle()
	}
	_, err := w.RequestStatus(50, 0)
	require.ErrorIs(t, err, records.ErrNotFound)
	_, err = w.RequestStatus(51, 0)
	require.NoError(t, err)
	assert.Equal(t, 1+2*keptRequests, len(w.saved)-len(w.events.kept))
}
