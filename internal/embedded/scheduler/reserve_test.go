package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

// churn ends small's oldest container at every step, and returns how long large
// waited for its first, or the whole span.
func (c *cluster) churn(small, large records.ApplicationID, step, span time.Duration) time.Duration {
	start := c.now
	for len(c.held(large)) == 0 && c.now.Sub(start) < span {
		if held := c.held(small); len(held) > 0 {
			c.release(held[0])
		}
		c.run(step)
	}
	return c.now.Sub(start)
}

func TestSmallRequestsDoNotStarveALargeOne(t *testing.T) {
	for name, test := range map[string]struct {
		config string
		node   int
		step   time.Duration
	}{
		"on a node":                          {"{}", 4, time.Second},
		"under a pool's maximum":             {"pools: {default: {max: {vcores: 4}}}", 100, time.Second},
		"whose containers outlast the holds": {"{}", 4, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, test.config, gib(test.node))
			small := c.submitAsking("", 100_000, gib(1))
			c.schedule()
			large := c.submitAsking("", 1, gib(4))
			assert.Less(t, c.churn(small, large, test.step, time.Hour), 30*test.step)
			require.Len(t, c.held(large), 1)

			c.release(c.held(large)...)
			assert.Len(t, c.schedule().Granted, 4, "the small ones resume")
		})
	}
}

func TestWithoutReservationsTheLargeOneStarves(t *testing.T) {
	c := newCluster(t, "reserve_after: 24h", gib(4))
	small := c.submitAsking("", 100_000, gib(1))
	c.schedule()
	assert.Equal(t, time.Minute, c.churn(small, c.submitAsking("", 1, gib(4)), time.Second, time.Minute))
}

// reserved returns a cluster with one node of 4 GiB, whose free 3 GiB are reserved for large.
// That holds up service, whose one container never ends.
func reserved(t *testing.T) (c *cluster, service, large records.ApplicationID) {
	c = newCluster(t, "{}", gib(4))
	service = c.submitAsking("", 1, gib(1))
	c.schedule()
	large = c.submitAsking("", 1, gib(4))
	c.ask(service, 1, gib(1))
	c.release(c.run(5 * time.Second).Granted...)
	c.ask(service, 1, gib(1))
	require.Empty(t, c.schedule().Granted)
	return c, service, large
}

func TestAReservationThatCannotBeMetLapses(t *testing.T) {
	c, service, large := reserved(t)
	assert.Contains(t, c.Why(large).Requests[0].Reasons, "Room on node1 is kept for it as containers there end.")
	assert.Contains(t, c.Why(service).Requests[0].Reasons[0], "1 is reserved for a request that has waited longer")
	assert.Len(t, c.run(10*time.Second).Granted, 1)
}

func TestCancellingEndsAReservation(t *testing.T) {
	c, _, large := reserved(t)
	c.ask(large, 0, gib(4))
	assert.Len(t, c.schedule().Granted, 1)
}

func TestNothingIsReservedWhereMastersLeaveNoHope(t *testing.T) {
	c := newCluster(t, "{}", gib(4))
	small := c.submitAsking("", 1000, gib(1))
	c.AskMaster(c.submit(""), gib(1), "")
	c.schedule()
	c.submitAsking("", 1, gib(4))
	for range 30 {
		c.release(c.held(small)[0])
		require.Len(t, c.run(time.Second).Granted, 1)
	}
}
