package am

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// simulation runs the real ledger against the real resource manager's core, on
// one goroutine. It plays the owner, the wire and the nodes, from one seed.
type simulation struct {
	random *rand.Rand
	now    time.Time
	core   *rm.Core
	ledger *ledger
	// polled is set if the heartbeats come from a real master, through the YARN transport.
	polled *polledMaster
	// tamper, if set, spoils each heartbeat, to prove that the checks notice.
	tamper func(*records.AllocateRequest)

	request    *records.AllocateRequest
	applied    *records.AllocateRequest
	reply      *heartbeatReply
	nodeCalls  []*nodeCall
	tokenCalls []*tokenCall
	// schedules means that the owner also uses constraints, opportunistic containers and updates.
	schedules bool
	// onNodes holds what nodes started, with the exit of each that has ended.
	onNodes map[records.ContainerID]*records.ExitStatus
	// unchecked lists the containers that outlived a restart.
	unchecked []*Container

	watch watch
	trace []string
}

type heartbeatReply struct {
	response records.AllocateResponse
	err      error
}

type nodeCall struct {
	container     *Container
	stop, applied bool
	err           error
}

var simulatedNodes = []rm.NodeSpec{
	{Name: "a", Rack: "/left", Capacity: records.Resource{MemoryMiB: 1024, VCores: 8}},
	{Name: "b", Rack: "/left", Capacity: records.Resource{MemoryMiB: 1024, VCores: 8}, Attributes: map[string]string{"disk": "ssd"}},
	{Name: "c", Rack: "/right", Capacity: records.Resource{MemoryMiB: 4096, VCores: 8, Named: map[string]int64{"gpu": 2}}},
}

// newSimulation must be called in a bubble, where time starts at the same instant in every run.
func newSimulation(seed uint64, overYARN bool) (*simulation, error) {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), now: time.Now(), onNodes: map[records.ContainerID]*records.ExitStatus{}}
	s.core = rm.NewCore(rm.Config{Key: []byte("simulation"), MasterExpiry: 10_000 * time.Hour}, s.now)
	for _, node := range simulatedNodes {
		if _, err := s.core.AddNode(node); err != nil {
			return nil, err
		}
	}
	s.schedules = seed%3 != 0
	var lacking rm.Feature
	if seed%15 == 1 {
		lacking = pick(s, []rm.Feature{rm.PlacementConstraints, rm.OpportunisticContainers, rm.Resizing})
		s.core.TurnOff(lacking)
	}
	id, _ := s.core.NewApplication()
	if err := s.core.Submit(records.Submission{ID: id, Unmanaged: true, KeepContainers: seed%2 == 0}, ""); err != nil {
		return nil, err
	}
	s.core.Flush()
	attempt, token, err := s.core.MasterToken(id)
	if err != nil {
		return nil, err
	}
	// So few containers make a stream of grants only if the bar is lowered.
	defer func() {
		if s.ledger != nil && seed%4 == 1 {
			s.ledger.stream.least = 1
		}
	}()
	if overYARN {
		return s, s.poll(attempt, token, lacking)
	}
	registration, err := s.core.Register(attempt, records.RegisterRequest{})
	s.ledger = newLedger(attempt, s.watch.handler(&s.trace))
	s.ledger.maximum = registration.Maximum
	s.ledger.learnNodes(s.core.Nodes())
	return s, err
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func pick[T any](s *simulation, choices []T) T { return choices[s.random.IntN(len(choices))] }

// run takes random steps, checking after each, and comes to rest now and then.
func (s *simulation) run(steps int) error {
	for step := 1; step <= steps; step++ {
		var err error
		switch roll := s.random.IntN(100); {
		case roll < 35:
			s.actAsOwner()
		case roll < 70:
			err = s.moveHeartbeat(s.oneIn(8))
		case roll < 85:
			s.moveNodeCall(true)
			s.moveTokenCall(true)
		default:
			s.injectFault()
		}
		s.runCluster(time.Duration(s.random.IntN(50)) * time.Millisecond)
		if err == nil && step%150 == 0 {
			err = s.rest()
		}
		if err = errors.Join(err, s.core.Check(), s.ledger.checkCounts(), s.watch.check()); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	s.ledger.close(ErrClosed)
	return s.watch.checkAllSettled()
}

func (s *simulation) randomRequest() records.Request {
	request := sized(pick(s, []int64{100, 100, 128, 300, 2000, 5000}), records.Priority(s.random.IntN(3)))
	request.Tag = pick(s, []string{"", "x", "y"})
	switch s.random.IntN(8) {
	case 0:
		request.Hosts, request.Strict = []string{pick(s, simulatedNodes).Name}, s.oneIn(2)
	case 1:
		request.Racks, request.Strict = []string{pick(s, simulatedNodes).Rack}, s.oneIn(2)
	case 2:
		request.Resource.Named = map[string]int64{"gpu": 1}
	case 3, 4, 5:
		if s.schedules {
			s.placeAtRandom(&request)
		}
	}
	return request
}

func (s *simulation) actAsOwner() {
	l, held := s.ledger, s.ledger.sortedContainers()
	launched := slices.DeleteFunc(slices.Clone(held), func(c *Container) bool { return c.phase == phaseGranted })
	switch roll := s.random.IntN(20); {
	case s.schedules && len(launched) > 0 && s.oneIn(3):
		s.changeAtRandom(pick(s, launched))
	case roll < 5 || len(s.watch.requests) == 0:
		request := s.randomRequest()
		for range 1 + s.random.IntN(4) {
			s.watch.requests = append(s.watch.requests, &watchedRequest{request: request, pending: l.request(request)})
		}
	case roll < 7:
		l.withdraw(pick(s, s.watch.requests).pending, ErrCancelled)
	case roll < 9:
		before := l.pending
		withdrawn := l.cancel(s.random.IntN(9), pick(s, []string{"", "x"}), []records.Priority{2, 1}[:s.random.IntN(3)])
		s.watch.expect(withdrawn == before-l.pending, "cancel reported %d, and withdrew %d", withdrawn, before-l.pending)
	case roll < 10:
		err := l.changeBlacklist([]string{pick(s, simulatedNodes).Name}, []string{pick(s, simulatedNodes).Name})
		s.watch.expect(err == nil, "blacklist: %v", err)
	case len(held) == 0:
	case roll < 15:
		if c := pick(s, held); l.launch(c, "") == nil {
			s.nodeCalls = append(s.nodeCalls, &nodeCall{container: c})
		}
	case roll < 17:
		if c := pick(s, held); l.stop(c) {
			s.nodeCalls = append(s.nodeCalls, &nodeCall{container: c, stop: true})
		}
	default:
		l.release(pick(s, held))
	}
}

// moveHeartbeat takes the heartbeat one leg further: built, applied, answered.
func (s *simulation) moveHeartbeat(lose bool) error {
	switch reply := s.reply; {
	case s.polled != nil:
		s.polled.moveHeartbeat(lose)
	case s.request == nil:
		request := s.ledger.heartbeat()
		if s.request = &request; s.tamper != nil {
			s.tamper(s.request)
		}
		s.trace = append(s.trace, fmt.Sprint(request))
	case reply == nil:
		s.applyHeartbeat()
	case lose:
		s.reply = nil
	default:
		s.request, s.reply = nil, nil
		return s.receive(reply)
	}
	return nil
}

func (s *simulation) applyHeartbeat() {
	if s.request != s.applied { // A repeat only fetches the same reply.
		s.checkUpdates()
	}
	response, err := s.core.Allocate(s.ledger.attempt, *s.request)
	if err == nil {
		s.applied = s.request
	}
	s.reply = &heartbeatReply{response, err}
}

func (s *simulation) receive(reply *heartbeatReply) error {
	switch {
	case reply.err == nil:
		s.ledger.accepted(s.now, reply.response)
	case errors.Is(reply.err, records.ErrNotRegistered):
		registration, err := s.core.Register(s.ledger.attempt, records.RegisterRequest{})
		s.unchecked = append(s.unchecked, s.ledger.registered(s.now, registration)...)
		return err
	case !blamesAnAsk(reply.err) || !s.ledger.rejected(reply.err):
		return reply.err
	}
	return nil
}

// moveNodeCall applies or answers any one call, so calls overtake each other.
func (s *simulation) moveNodeCall(faulty bool) {
	if len(s.nodeCalls) == 0 {
		return
	}
	call := pick(s, s.nodeCalls)
	if faulty && s.oneIn(10) {
		call.applied, call.err = true, records.ErrUnavailable
	}
	if !call.applied {
		call.applied, call.err = true, s.applyOnNode(call)
		return
	}
	s.nodeCalls = slices.DeleteFunc(s.nodeCalls, func(other *nodeCall) bool { return other == call })
	if call.stop {
		s.ledger.stopAnswered(call.container, call.err)
	} else if s.ledger.launchAnswered(s.now, call.container, call.err) {
		s.nodeCalls = append(s.nodeCalls, &nodeCall{container: call.container, stop: true})
	}
	if s.polled != nil {
		s.polled.expectNews()
	}
}

func (s *simulation) applyOnNode(call *nodeCall) error {
	c := call.container
	if _, err := s.core.Reach(string(c.Node)); err != nil {
		return err
	}
	if call.stop {
		s.exit(c.ID, records.ExitStopped)
		return nil
	}
	_, _, err := s.core.StartContainer(s.ledger.attempt, c.Node, c.withToken())
	if err == nil {
		s.onNodes[c.ID] = nil
	}
	return err
}

func (s *simulation) exit(id records.ContainerID, status records.ExitStatus) {
	if ended, started := s.onNodes[id]; started && ended == nil {
		s.onNodes[id] = &status
		s.core.ContainerExited(records.ContainerStatus{ID: id, State: records.ContainerComplete, ExitStatus: status})
	}
}

func (s *simulation) injectFault() {
	var victim records.ContainerID
	if held := s.ledger.sortedContainers(); len(held) > 0 {
		victim = pick(s, held).ID
	}
	switch roll := s.random.IntN(26); {
	case roll < 8:
		s.exit(victim, records.ExitStatus(s.random.IntN(2)))
	case roll < 10:
		s.core.Preempt(victim)
	case roll < 11:
		s.core.WarnOfPreemption(victim)
	case roll < 13:
		s.core.Restart()
	case roll < 14:
		s.core.LoseNode(pick(s, simulatedNodes).Name)
	case roll < 17:
		err := s.core.ReviveNode(pick(s, simulatedNodes).Name)
		s.watch.expect(err == nil, "revive: %v", err)
	case roll < 18:
		s.core.SetMinimum(records.Resource{MemoryMiB: pick(s, []int64{1, 128, 256})})
	case roll < 19:
		s.core.RollTokens()
	case roll < 20:
		s.runCluster(11 * time.Minute)
	case roll < 21:
		s.core.WithdrawPreemption(victim)
	case roll < 22:
		s.core.Evict(victim)
	default:
		s.core.Inject(func(f *rm.Faults) {
			*f = rm.Faults{
				Held: s.oneIn(4), Allowance: s.random.IntN(3), Surplus: s.random.IntN(4), FailedLaunches: s.random.IntN(2),
				RepeatCompletions: s.oneIn(2), ReorderCompletions: s.oneIn(2),
				PlacementProcessor: s.oneIn(2), ForgottenUpdates: s.random.IntN(2),
			}
		})
	}
}

func (s *simulation) runCluster(elapsed time.Duration) {
	if s.now = s.now.Add(elapsed); s.polled != nil {
		s.polled.pass(elapsed, nil)
	}
	s.core.Advance(s.now)
	for _, stop := range s.core.Flush().Stop {
		s.exit(stop.Status.ID, stop.Status.ExitStatus)
	}
}

// rest lets everything in flight land, and then compares the two sides' counts.
func (s *simulation) rest() error {
	s.core.Inject(func(f *rm.Faults) { *f = rm.Faults{} })
	for turn := 0; ; turn++ {
		s.runCluster(0)
		var err error
		switch {
		case len(s.watch.problems) > 0:
			return nil // The caller reports them.
		case turn > 10_000:
			return errors.New("never came to rest")
		case len(s.nodeCalls) > 0:
			s.moveNodeCall(false)
		case s.request != nil || !s.ledger.unsent.empty() || s.core.HasNews(s.ledger.attempt):
			err = s.moveHeartbeat(false)
		case len(s.unchecked) > 0:
			s.checkSurvivors()
		default:
			var moved bool
			if moved, err = s.moveScheduling(); !moved {
				holdings := s.core.Holdings(s.ledger.attempt.Application)
				return errors.Join(s.ledger.compareWith(holdings), s.compareUpdates(holdings))
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s *simulation) checkSurvivors() {
	for _, c := range s.unchecked {
		_, err := s.core.Reach(string(c.Node))
		s.ledger.survivorChecked(s.now, c, s.statusOnNode(c.ID), err)
	}
	s.unchecked = nil
}

func (s *simulation) statusOnNode(id records.ContainerID) records.ContainerStatus {
	if exit := s.onNodes[id]; exit != nil {
		return records.ContainerStatus{ID: id, State: records.ContainerComplete, ExitStatus: *exit}
	}
	return records.ContainerStatus{ID: id, State: records.ContainerRunning}
}
