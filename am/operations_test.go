package am_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

func TestRequestAndHandleRejectAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rejected int
		master := amtest.Start(t, amtest.Options{}).Master(am.Options{Callbacks: am.Callbacks{Rejected: func(records.Request, error) { rejected++ }}})
		huge := records.Request{Resource: records.Resource{MemoryMiB: 1 << 30}}
		_, direct := master.Request(huge).Wait(t.Context())
		_, handled := master.Handle(operations.Request{Request: huge, Count: 2})
		require.ErrorIs(t, direct, records.ErrInvalidResource)
		assert.ErrorIs(t, direct, records.ErrInvalid)
		assert.Equal(t, direct, handled)

		for _, operation := range []operations.Operation{
			operations.Request{Request: small}, operations.Request{Request: small, Count: operations.All}, operations.Cancel{}, nil,
		} {
			_, err := master.Handle(operation)
			assert.ErrorIs(t, err, records.ErrInvalid, operation)
		}
		synctest.Wait()
		assert.Equal(t, 3, rejected)
		assert.Zero(t, master.PendingCount())
	})
}

func TestEveryWayOfCancellingTakesTheLeastUrgentFirst(t *testing.T) {
	for name, cancel := range map[string]func(*am.Master) int{
		"all":    func(m *am.Master) int { return m.Cancel(1) },
		"tagged": func(m *am.Master) int { return m.CancelTagged("a", 1) },
		"operation": func(m *am.Master) int {
			result, _ := m.Handle(operations.Cancel{Tag: "a", Count: 1})
			return result.Count
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := amtest.Start(t, amtest.Options{AllowLeaks: true})
			cluster.HoldGrants()
			master := cluster.Master(am.Options{})
			request := func(tag string, priority records.Priority) *am.Pending {
				return master.Request(records.Request{Resource: small.Resource, Tag: tag, Priority: priority})
			}
			lazy, urgent, other := request("a", 5), request("a", 0), request("b", 1)
			assert.Equal(t, []int{3, 2, 3, 0}, []int{master.PendingCount(), master.PendingCount("a"), master.PendingCount("a", "b", "a"), master.PendingCount("c")})

			assert.Equal(t, 1, cancel(master))
			assert.False(t, lazy.Cancel())
			assert.Equal(t, 1, master.Cancel(operations.All, 0), "priority 0 is not priority 1")
			assert.False(t, urgent.Cancel())
			assert.True(t, other.Cancel())
		})
	}
}

func TestLaunchAndStopAsOperations(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{})
	master := cluster.Master(am.Options{})
	container := await(t, &master.Request(small).Future)
	launch, stop := operations.Launch{Container: container.ID, Launch: records.Launch{Name: "web", Command: []string{"serve"}}}, operations.Stop{Container: container.ID}
	results, err := operations.Apply(master, launch, launch)
	assert.Equal(t, []operations.Result{{Count: 1}}, results)
	assert.ErrorIs(t, err, records.ErrAlreadyStarted)
	assert.Equal(t, "web", cluster.AwaitRunning(1)[0].Launch.Name)

	results, err = operations.Apply(master, stop, stop)
	require.NoError(t, err)
	assert.Equal(t, []operations.Result{{Count: 1}, {Count: 0}}, results)
	exit := await(t, container.Exit())
	assert.NoError(t, exit.Err())
	assert.Equal(t, "web", exit.Name)

	_, err = master.Handle(launch)
	assert.ErrorIs(t, err, am.ErrEnded)
	_, err = master.Handle(operations.Stop{})
	assert.ErrorIs(t, err, records.ErrNotFound)
}

func TestANoticeOfPreemptionComesOnceAndCanBeWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard []string
		cluster := amtest.Start(t, amtest.Options{AllowLeaks: true})
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{
			Allocated:           func(c *am.Container) { c.Launch(records.Launch{Command: []string{"serve"}}) },
			Preemption:          func(*am.Container, bool) { heard = append(heard, "notice") },
			PreemptionWithdrawn: func(*am.Container) { heard = append(heard, "withdrawn") },
		}})
		master.Request(small)
		id := cluster.AwaitRunning(1)[0].ID
		warn, withdraw := func() { cluster.WarnOfPreemption(id) }, func() { cluster.WithdrawPreemption(id) }
		for _, step := range []func(){withdraw, warn, warn, withdraw, withdraw, warn, cluster.RestartRM} {
			step()
			synctest.Wait()
		}
		assert.Equal(t, []string{"notice", "withdrawn", "notice", "withdrawn"}, heard)
	})
}

func TestPrintingShowsNoSecret(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{AllowLeaks: true})
	options := cluster.Client().Options()
	options.HadoopConf = map[string]string{"ssl.password": options.Secret}
	secret := []byte(options.Secret)
	container := await(t, &cluster.Master(am.Options{}).Request(small).Future)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		for _, value := range []any{
			options, &options, cluster.Client(), records.Token{Password: secret},
			records.Launch{Credentials: secret, Secrets: map[string][]byte{"key": secret}},
		} {
			assert.NotContains(t, fmt.Sprintf(verb, value), options.Secret)
			assert.NotContains(t, fmt.Sprintf(verb, value), fmt.Sprintf(verb, secret))
		}
		assert.Equal(t, container.ID.String(), fmt.Sprintf(verb, container))
	}
	assert.Contains(t, fmt.Sprint(options), options.Cluster)
}
