package amtest_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// verdict stands in for a test that is meant to fail.
type verdict struct {
	testing.TB
	failures []string
}

func (v *verdict) Errorf(format string, args ...any) {
	v.failures = append(v.failures, fmt.Sprintf(format, args...))
}

// failuresOf runs a test to its end, and returns what amtest held against it.
func failuresOf(t *testing.T, options amtest.Options, test func(*testing.T, *amtest.Cluster)) string {
	v := &verdict{}
	synctest.Test(t, func(t *testing.T) {
		v.TB = t
		test(t, amtest.Start(v, options))
	})
	return strings.Join(v.failures, "\n")
}

func TestLeaksAreNamed(t *testing.T) {
	var idle, running records.ContainerID
	leak := func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{})
		idle, running = obtain(t, master).ID, launched(t, master).ID
		cluster.HoldGrants()
		master.Request(records.Request{Resource: small, Priority: 5})
	}
	report := failuresOf(t, amtest.Options{}, leak)
	assert.Contains(t, report, idle.String()+" (100 MiB, 1 vcore; priority 0; on node1:8041) was granted, and neither launched nor released")
	assert.Regexp(t, running.String()+` \(.*\) was left running`, report)
	assert.Regexp(t, `request \d+ of application_\S+ \(100 MiB, 1 vcore; priority 5\) still asks for 1`, report)

	assert.Empty(t, failuresOf(t, amtest.Options{AllowLeaks: true}, leak))
}

func TestALongListOfLeaksIsCutShort(t *testing.T) {
	report := failuresOf(t, amtest.Options{}, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{})
		for range 25 {
			obtain(t, master)
		}
	})
	assert.Equal(t, 20, strings.Count(report, "container_"))
	assert.Contains(t, report, "and 5 more")
}

func TestMisuseFailsTheTest(t *testing.T) {
	for text, misuse := range map[string]func(*amtest.Cluster){
		`no node "node9"`: func(c *amtest.Cluster) { c.LoseNode("node9") },
		"is not running":  func(c *amtest.Cluster) { c.Exit(records.ContainerID{Number: 1}, 0) },
		"no master holds": func(c *amtest.Cluster) { c.Preempt(records.ContainerID{Number: 1}) },
		"must be one of":  func(c *amtest.Cluster) { c.DropReplies("heartbeat", 1) },
		"poools":          func(c *amtest.Cluster) { c.Configure("poools: {}") },
	} {
		assert.Contains(t, failuresOf(t, amtest.Options{}, func(_ *testing.T, c *amtest.Cluster) { misuse(c) }), text)
	}
}

// A defect is a mistake that a published application master has made.
type defect string

const (
	sound defect = "sound"
	// Apache Slider looked requests up under the wrong location, found none, and lowered its count anyway.
	cancelsNothing defect = "cancels nothing"
	// The other three are Apache Helix's.
	matchesBySize  defect = "matches by size"
	keepsSurplus   defect = "keeps surplus"
	neverWithdraws defect = "never withdraws satisfied requests"
)

// bareMaster does its own accounting for one kind of request, on the bare protocol.
type bareMaster struct {
	t       *testing.T
	defect  defect
	session *rmclient.Session
	waiting int            // requests that have no container
	table   map[string]int // what to ask for, by location
	held    []records.ContainerID
	next    records.AllocateRequest
}

func newBareMaster(t *testing.T, client *rmclient.Client, d defect) *bareMaster {
	id, _, err := client.NewApplication(t.Context())
	require.NoError(t, err)
	require.NoError(t, client.Submit(t.Context(), records.Submission{ID: id, Unmanaged: true}))
	attempt, token, err := client.MasterToken(t.Context(), id)
	require.NoError(t, err)
	session := client.Session(attempt, token)
	t.Cleanup(func() { session.Close() })
	_, err = session.Register(t.Context(), records.RegisterRequest{})
	require.NoError(t, err)
	return &bareMaster{t: t, defect: d, session: session, table: map[string]int{}}
}

func (m *bareMaster) request(count int) {
	m.waiting += count
	m.table[records.AnyLocation] += count
}

func (m *bareMaster) cancel(count int) {
	location := records.AnyLocation
	if m.defect == cancelsNothing {
		location = ""
	}
	m.table[location] -= min(count, m.table[location])
	m.waiting -= count
}

func (m *bareMaster) heartbeat() {
	m.next.Asks = []records.Ask{{Priority: 1, RequestID: 1, Location: records.AnyLocation, Count: m.table[records.AnyLocation], Resource: small}}
	response, err := m.session.Allocate(m.t.Context(), m.next)
	require.NoError(m.t, err)
	m.next = records.AllocateRequest{ResponseID: response.ResponseID}
	for _, granted := range response.Granted {
		m.take(granted)
	}
}

func (m *bareMaster) take(granted records.Container) {
	matches := granted.RequestID == 1
	if m.defect == matchesBySize {
		matches = granted.Resource.MemoryMiB == small.MemoryMiB
	}
	switch {
	case matches && m.waiting > 0:
		m.waiting, m.held = m.waiting-1, append(m.held, granted.ID)
		if m.defect != neverWithdraws {
			m.table[records.AnyLocation]--
		}
	case m.defect != keepsSurplus:
		m.next.Release = append(m.next.Release, granted.ID)
	}
}

func TestDefectiveMastersAreCaught(t *testing.T) {
	for d, complaint := range map[defect]string{
		sound:          `^$`,
		cancelsNothing: `^[^\n]*\n  request 1 .* still asks for 2$`,
		matchesBySize:  `^[^\n]*\n  request 1 .* still asks for 3$`,
		keepsSurplus:   `^[^\n]*\n  container_\S+_000004 .* neither launched nor released$`,
		neverWithdraws: `^[^\n]*\n  request 1 .* still asks for 3$`,
	} {
		t.Run(string(d), func(t *testing.T) {
			assert.Regexp(t, complaint, failuresOf(t, amtest.Options{Minimum: records.Resource{MemoryMiB: 1024}}, func(t *testing.T, cluster *amtest.Cluster) {
				master := newBareMaster(t, cluster.Client(), d)
				cluster.Grant(3)
				cluster.OverAllocate(1)
				master.request(3)
				master.heartbeat()
				master.request(2)
				master.heartbeat()
				master.cancel(2)
				master.next.Release = append(master.next.Release, master.held...)
				master.heartbeat() // It never finishes: the end of the test judges it.
			}))
		})
	}
}
