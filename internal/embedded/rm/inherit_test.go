package rm

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

// A master acknowledges a response by sending its next heartbeat. As on YARN, the exits in a
// response that was never acknowledged go to the next attempt.
func TestAnUnacknowledgedExitReachesTheNextAttempt(t *testing.T) {
	for name, meanwhile := range map[string]func(*master){
		"nothing": func(*master) {},
		"the heartbeat is repeated": func(m *master) {
			m.responseID--
			m.beat()
		},
		"the next heartbeat is refused": func(m *master) {
			_, err := m.try(records.AllocateRequest{Asks: []records.Ask{anywhere(2, 1, size(1<<30, 1))}})
			assert.ErrorIs(m.t, err, records.ErrInvalidResource)
		},
		"the resource manager restarts": func(m *master) {
			m.Restart()
			m.register()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTestCluster(t, Config{}, 1)
			w.submit(records.Submission{KeepContainers: true, MaxAttempts: 5})
			first := w.launched()
			held := first.obtain(2, 2)
			w.exit(held[0].ID, 0)
			first.beat()
			w.exit(held[1].ID, 3)
			unacknowledged := first.beat().Completed
			assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[1].ID: 3}, exits(unacknowledged))
			meanwhile(first)
			w.exit(first.own, 137)

			w.exit(w.launched().own, 137) // The second attempt dies before its first heartbeat.
			third := w.launched()
			assert.Equal(t, unacknowledged, third.beat().Completed)
			w.exit(third.own, 137)

			fourth := w.launched()
			assert.Equal(t, unacknowledged, fourth.beat().Completed)
			fourth.beat()
			w.exit(fourth.own, 137)
			assert.Empty(t, w.launched().beat().Completed)
		})
	}
}

func TestTheBlacklistCarriesOverWithTheContainers(t *testing.T) {
	for name, c := range map[string]struct {
		keep, restart bool
		want          []string
	}{
		"containers kept":               {keep: true, want: []string{"node1"}},
		"containers not kept":           {},
		"the resource manager restarts": {keep: true, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTestCluster(t, Config{}, 1)
			w.submit(records.Submission{KeepContainers: c.keep})
			first := w.launched()
			first.send(records.AllocateRequest{BlacklistAdd: []string{"node1"}})
			if c.restart {
				w.Restart()
			}
			w.exit(first.own, 137)

			second := w.launched() // The blacklist does not apply to a master's own container.
			assert.Equal(t, c.want, second.registration.Blacklist)
			granted := second.ask(anywhere(1, 1, size(1024, 1))).Granted
			assert.Equal(t, c.want != nil, len(granted) == 0)
			assert.Len(t, append(granted, second.send(records.AllocateRequest{BlacklistRemove: c.want}).Granted...), 1)
		})
	}
}
