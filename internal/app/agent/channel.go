package agent

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/retry"
)

// A channel is the agent's link to the master: reports go up, and orders come down. Nothing that
// goes wrong with it affects the command.
type channel struct {
	container string
	connect   func() (*client.Client, error)
	log       containerLog
	// kept is the client of an agent that takes orders. Any other makes one for each report, and so
	// holds no connection in between.
	kept *client.Client
	// changed wakes the sender of reports, and delivered whoever waits for it.
	changed, delivered chan struct{}
	// failing counts the calls that are being repeated, so that one outage is noted once.
	failing atomic.Int32

	mu sync.Mutex
	// What the two reports point to is replaced, and never changed.
	report, sent api.AgentReport
}

func newChannel(container string, connect func() (*client.Client, error), log containerLog) *channel {
	c := &channel{container: container, connect: connect, log: log, changed: make(chan struct{}, 1), delivered: make(chan struct{}, 1)}
	c.sent.Generation = noGeneration
	go c.sendReports()
	return c
}

// update changes the report, and does not wait for the master to have it.
func (c *channel) update(change func(*api.AgentReport)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.report)
	nudge(c.changed)
}

func nudge(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

func (c *channel) unsent() (report api.AgentReport, differs bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.report, !reflect.DeepEqual(c.report, c.sent)
}

func (c *channel) sendReports() {
	for range c.changed {
		if _, differs := c.unsent(); !differs {
			continue
		}
		var report api.AgentReport
		c.insist(func(ctx context.Context, master *client.Client) error {
			report, _ = c.unsent()
			return master.Report(ctx, c.container, report)
		})
		c.mu.Lock()
		c.sent = report
		c.mu.Unlock()
		nudge(c.delivered)
	}
}

// awaitExitReport gives the master a moment to hear of the command's last exit, before the agent ends.
// If it does not, it still has the container's exit code.
func (c *channel) awaitExitReport() {
	const patience = 2 * time.Second
	for late := time.After(patience); ; {
		c.mu.Lock()
		heard := c.report.Exit == c.sent.Exit
		c.mu.Unlock()
		if heard {
			return
		}
		select {
		case <-c.delivered:
		case <-late:
			return
		}
	}
}

// followOrders returns a channel that holds the latest orders not yet taken. It must come before the
// first update.
func (c *channel) followOrders() (orders <-chan api.Orders, err error) {
	if c.kept, err = c.connect(); err != nil {
		return nil, err
	}
	latest := make(chan api.Orders, 1)
	go func() {
		for version := int64(0); ; {
			var next api.Orders
			began := time.Now()
			c.insist(func(ctx context.Context, master *client.Client) (err error) {
				next, err = master.NextOrders(ctx, c.container, version)
				return err
			})
			if next.Version == version {
				time.Sleep(shortestPoll - time.Since(began))
				continue
			}
			version = next.Version
			select {
			case <-latest:
			default:
			}
			latest <- next
		}
	}()
	return latest, nil
}

// shortestPoll paces the calls to a master that does not hold them, as one that is stopping may not.
const shortestPoll = 100 * time.Millisecond

// insist repeats a call until it succeeds. The client has by then looked for a master for a long time,
// or has been refused, so there is no hurry.
func (c *channel) insist(call func(context.Context, *client.Client) error) {
	ctx := context.Background()
	failed := false
	gently := retry.Policy{First: 250 * time.Millisecond, Longest: time.Minute, Jitter: 0.5, Notify: func(err error) {
		if !failed && c.failing.Add(1) == 1 {
			c.log.note("the master cannot be reached or has refused; this container goes on, and keeps trying: %v", err)
		}
		failed = true
	}}
	_ = gently.Do(ctx, func() (err error) { // This policy never gives up.
		master := c.kept
		if master == nil {
			if master, err = c.connect(); err != nil {
				return err
			}
			defer master.Close()
		}
		return call(ctx, master)
	})
	if failed {
		c.failing.Add(-1)
	}
}
