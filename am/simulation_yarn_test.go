package am

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/testing/yarnfront"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// polledMaster puts a simulation's ledger in a real Master, which polls through the YARN transport on
// virtual time. The simulation still plays the owner, the launches and the stops, and holds each
// heartbeat at the cluster's end until its seed says to apply it, to answer it or to lose the reply.
//
// The simulation holds turn and the master's lock, except while it lets time pass. So the master's
// goroutines run only then, and are all waiting again before the simulation goes on.
type polledMaster struct {
	*simulation
	turn   sync.Mutex
	master *Master
	stop   func() error
	// started is closed once master is set, which can be after its first heartbeat has been sent.
	started chan struct{}
	// lacksFeature means that the transport refuses some heartbeats itself, so that they never arrive.
	lacksFeature bool

	// waiting takes the reply to the heartbeat that has arrived, and is nil if there is none.
	waiting chan heartbeatReply
	// arrival is signalled for each heartbeat.
	arrival                                     chan struct{}
	firstTry, arrived, answered, reregistration time.Time
}

// poll registers a master, and returns with the locks held. It must be called in a bubble.
func (s *simulation) poll(attempt records.AttemptID, token records.Token, lacking rm.Feature) error {
	p := &polledMaster{simulation: s, lacksFeature: lacking != "", started: make(chan struct{}), arrival: make(chan struct{}, 1), answered: time.Now()}
	ctx, cancel := context.WithCancel(context.Background())
	front := &yarnfront.Front{Fair: lacking == rm.Resizing, NoOpportunistic: lacking == rm.OpportunisticContainers}
	options := front.Serve(ctx, yarnfront.Backend{Attempt: attempt, Master: simulatedRM{p: p, attempt: attempt}, NM: simulatedNM{p: p}})
	options.RetryFor = -1 // The transport's pauses are random, so the master's own retries are left to do the work.
	client, err := rmclient.New(options)
	if err == nil {
		p.master, err = start(ctx, client, attempt, token, Options{GiveUpAfter: 24 * time.Hour}, hooks{})
	}
	if err != nil {
		cancel()
		return err
	}
	p.stop = func() error {
		p.master.loop.cancel()
		p.unlock()
		cancel()
		return errors.Join(p.master.Close(), client.Close())
	}
	close(p.started)
	p.lock()
	s.polled, s.ledger = p, p.master.ledger
	s.ledger.notify = s.watch.handler(&s.trace)
	s.ledger.notify.Error, s.ledger.notify.Shutdown = func(error) {}, func() {} // pass reports the master's end.
	return nil
}

func (p *polledMaster) lock() {
	synctest.Wait()
	p.turn.Lock()
	p.master.mu.Lock()
	p.now = time.Now()
}

func (p *polledMaster) unlock() {
	p.turn.Unlock()
	p.master.unlockAndSend()
}

// pass lets the master run for a while, or until the channel is signalled. It then checks that the
// master is not late with a heartbeat.
func (p *polledMaster) pass(longest time.Duration, until chan struct{}) {
	mustSend, due := p.request == nil, p.nextDue()
	p.unlock()
	select {
	case <-time.After(longest):
	case <-until:
	}
	p.lock()
	if p.waiting != nil && time.Since(p.arrived) >= callTimeout {
		p.hangUp()
	}
	if mustSend && !p.lacksFeature && !p.now.Before(due) {
		p.watch.expect(p.request != nil && !p.firstTry.After(due), "no heartbeat came within %s of the last", due.Sub(p.answered))
	}
	p.watch.expect(p.ledger.closed == nil, "the master has ended: %v", p.ledger.closed)
}

// nextDue returns when the next heartbeat must have been sent, if none is under way.
func (p *polledMaster) nextDue() time.Time {
	pause := p.master.options.Heartbeat
	if !p.ledger.unsent.empty() && p.ledger.stream.next == noCounts {
		pause = busiestPoll
	} else if !p.ledger.unsent.empty() {
		pause = pollGap
	} else if p.ledger.pending > 0 {
		pause = slowestAwaitedPoll
	}
	return p.now.Add(max(0, p.answered.Add(pause).Sub(p.now)))
}

// expectNews is dropped if the loop is busy. The loop would later find two signals, and pick one at random.
func (p *polledMaster) expectNews() {
	p.pass(0, nil)
	p.unlock()
	p.master.expectNews()
	p.lock()
	select {
	case <-p.master.loop.expecting:
	default:
	}
}

// moveHeartbeat takes the heartbeat one leg further: sent, applied, answered.
func (p *polledMaster) moveHeartbeat(lose bool) {
	switch {
	case p.waiting == nil:
		select {
		case <-p.arrival:
		default:
		}
		p.pass(callTimeout, p.arrival)
		p.watch.expect(p.waiting != nil, "the master has stopped sending heartbeats")
	case p.reply == nil:
		p.applyHeartbeat()
	case lose:
		p.hangUp()
	default:
		waiting, reply := p.waiting, *p.reply
		p.waiting, p.request, p.reply, p.answered = nil, nil, nil, time.Now()
		p.unlock() // This can signal the loop, which must not be running yet.
		waiting <- reply
		p.lock()
	}
}

func (p *polledMaster) hangUp() {
	p.waiting <- heartbeatReply{err: records.ErrUnavailable}
	p.waiting, p.reply = nil, nil
}

// callsNodes reports whether the master is giving a node a token, or has yet to ask about survivors.
func (p *polledMaster) callsNodes() bool {
	return time.Since(p.reregistration) <= survivorCheckDelay+time.Second ||
		slices.ContainsFunc(p.ledger.sortedContainers(), func(c *Container) bool { return c.updates != nil && c.updates.tellingNode })
}

// simulatedRM has the calls that a polling master makes. Any other panics.
type simulatedRM struct {
	transport.Master
	p       *polledMaster
	attempt records.AttemptID
}

func (r simulatedRM) Register(_ context.Context, request records.RegisterRequest) (records.Registration, error) {
	r.p.turn.Lock()
	defer r.p.turn.Unlock()
	if r.p.ledger != nil {
		r.p.reregistration = time.Now()
	}
	return r.p.core.Register(r.attempt, request)
}

func (r simulatedRM) Nodes(context.Context) ([]records.Node, error) {
	r.p.turn.Lock()
	defer r.p.turn.Unlock()
	return r.p.core.Nodes(), nil
}

func (r simulatedRM) Allocate(ctx context.Context, request records.AllocateRequest) (records.AllocateResponse, error) {
	select {
	case reply := <-r.p.heartbeatArrived(request):
		return reply.response, reply.err
	case <-ctx.Done():
		return records.AllocateResponse{}, ctx.Err()
	}
}

func (p *polledMaster) heartbeatArrived(request records.AllocateRequest) <-chan heartbeatReply {
	<-p.started
	p.turn.Lock()
	defer p.turn.Unlock()
	p.master.mu.Lock() // The callbacks add to the trace too.
	defer p.master.mu.Unlock()
	if p.tamper != nil {
		p.tamper(&request)
	}
	if p.waiting != nil {
		p.hangUp() // The master has given up on it.
	}
	if p.request == nil {
		p.watch.expect(time.Since(p.firstTry) >= pollGap, "two heartbeats came %s apart", time.Since(p.firstTry))
		p.request, p.firstTry = &request, time.Now()
	} else if !reflect.DeepEqual(*p.request, request) {
		p.watch.expect(false, "%+v was repeated as %+v", *p.request, request)
	}
	p.waiting, p.arrived = make(chan heartbeatReply, 1), time.Now()
	p.trace = append(p.trace, fmt.Sprint(p.arrived.UnixNano(), request))
	signal(p.arrival)
	return p.waiting
}

// simulatedNM has the calls to nodes that the master makes by itself. Any other panics.
type simulatedNM struct {
	transport.NM
	p *polledMaster
}

func (simulatedNM) SetToken(records.NodeToken) {}

// answerPeriod is how often a node answers.
const answerPeriod = 20 * time.Millisecond

// onNode acts at an instant that belongs to the key, so that calls which were made together are
// answered in the same order in every run. It loses one reply in ten.
func (n simulatedNM) onNode(ctx context.Context, node records.NodeID, key string, act func()) error {
	instant := time.Duration(crc32.ChecksumIEEE([]byte(key))) % answerPeriod
	if err := clock.Sleep(ctx, (instant+answerPeriod-time.Duration(time.Now().UnixNano())%answerPeriod)%answerPeriod); err != nil {
		return err
	}
	n.p.turn.Lock()
	defer n.p.turn.Unlock()
	if _, err := n.p.core.Reach(string(node)); err != nil {
		return err
	}
	if act(); time.Duration(time.Now().UnixNano())/answerPeriod%10 == 0 {
		return records.ErrUnavailable
	}
	return nil
}

func (n simulatedNM) Update(ctx context.Context, batch []records.Container) (errs []error, err error) {
	node := batch[0].Node
	err = n.onNode(ctx, node, string(node), func() {
		for _, shown := range batch {
			err := n.p.core.UpdateContainer(n.p.ledger.attempt, node, shown)
			if errs = append(errs, err); errors.Is(err, records.ErrInvalidContainer) {
				n.p.watch.inDoubt[shown.ID] = true
			}
		}
	})
	return errs, err
}

func (n simulatedNM) Status(ctx context.Context, batch []records.Container) ([]records.ContainerStatus, []error, error) {
	statuses := make([]records.ContainerStatus, 1) // A master asks about one container at a time.
	err := n.onNode(ctx, batch[0].Node, batch[0].ID.String(), func() { statuses[0] = n.p.statusOnNode(batch[0].ID) })
	return statuses, []error{nil}, err
}
