package yarn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

var (
	errNotYet = errors.New("the node has yet to act")
	// untilDone paces the questions to a node that has been asked to do something.
	untilDone = retry.Policy{First: 20 * time.Millisecond, Longest: 250 * time.Millisecond, While: retry.Is(errNotYet)}

	signalCommands = map[records.Signal]pb.SignalContainerCommand{
		records.SignalQuit: pb.SignalContainerCommand_OUTPUT_THREAD_DUMP,
		records.SignalTerm: pb.SignalContainerCommand_GRACEFUL_SHUTDOWN,
		records.SignalKill: pb.SignalContainerCommand_FORCEFUL_SHUTDOWN,
	}
)

// A nodeChange is one change to a running container, which takes several calls to its node.
type nodeChange struct {
	transport.Change
	nm *nm
	id *pb.ContainerId
}

func (n *nm) Change(ctx context.Context, change transport.Change) error {
	c := nodeChange{change, n, encodeContainerID(change.Container.ID)}
	switch change.Kind {
	case transport.Signal:
		return c.signal(ctx)
	case transport.Restart:
		return c.restart(ctx)
	case transport.Upgrade:
		return c.upgrade(ctx)
	case transport.Commit:
		return c.commit(ctx)
	case transport.Rollback:
		return c.rollBack(ctx)
	default:
		return c.checkUpgrade(ctx)
	}
}

// call makes a call that is harmless to repeat.
func (c nodeChange) call(ctx context.Context, method string, request, response proto.Message) error {
	return c.Persist(ctx, func(ctx context.Context) error { return c.nm.call(ctx, c.Container.Node, method, request, response) })
}

// callOnce makes a call that must not take effect twice. After a lost reply, it looks for the call's
// entry in the history before it tries again.
func (c nodeChange) callOnce(ctx context.Context, method string, request proto.Message, before history, beginning string) error {
	mayHaveArrived := false
	return c.Persist(ctx, func(ctx context.Context) error {
		if mayHaveArrived {
			now, err := c.look(ctx)
			if _, arrived := now.added(before, beginning); arrived {
				return nil
			} else if err != nil {
				return err
			}
		}
		err := c.nm.call(ctx, c.Container.Node, method, request, &pb.ReInitializeContainerResponse{})
		if mayHaveArrived && says(err, refusalChanging) {
			return nil // The node has taken the first call, but not yet written its entry.
		}
		mayHaveArrived = true
		return err
	})
}

func says(err error, phrase string) bool { return err != nil && strings.Contains(err.Error(), phrase) }

// A sighting is what a node says of a container.
type sighting struct {
	history
	// runs is false before the command's start, and between two of its runs.
	runs bool
}

// look fails with records.ErrNotFound if the container has ended or is ending. It still returns the
// history then, if the node has it.
func (c nodeChange) look(ctx context.Context) (sighting, error) {
	var response pb.GetContainerStatusesResponse
	if err := c.call(ctx, "getContainerStatuses", &pb.GetContainerStatusesRequest{ContainerId: []*pb.ContainerId{c.id}}, &response); err != nil {
		return sighting{}, err
	}
	notRunning := fmt.Errorf("%w: %s is not running on its node", records.ErrNotFound, c.Container.ID)
	if len(response.Status) == 0 {
		refusal := []error{notRunning}
		recordFailures(refusal, []records.Container{c.Container}, response.FailedRequests)
		return sighting{}, refusal[0]
	}
	state := response.Status[0].GetContainerSubState()
	seen := sighting{parseHistory(response.Status[0].GetDiagnostics()), state == pb.ContainerSubState_CSS_RUNNING}
	if state == pb.ContainerSubState_CSS_COMPLETING || state == pb.ContainerSubState_CSS_DONE {
		return seen, notRunning
	}
	return seen, nil
}

// errNoProcess means that a node sent no signal, because the process group was not there yet, or no longer.
var errNoProcess = errors.New("the node found no process to signal")

func (c nodeChange) signal(ctx context.Context) error {
	again := untilDone
	again.For, again.While = c.RetryFor, retry.Is(errNoProcess)
	return again.Do(ctx, func() error { return c.trySignal(ctx) })
}

func (c nodeChange) trySignal(ctx context.Context) error {
	// A node drops a signal that comes before the command's start, and may then never start it.
	var before sighting
	err := untilDone.Do(ctx, func() (err error) {
		if before, err = c.look(ctx); err == nil && !before.runs {
			return errNotYet
		}
		return err
	})
	if err != nil {
		return err
	}
	request := &pb.SignalContainerRequest{ContainerId: c.id, Command: signalCommands[c.Signal].Enum()}
	if err = c.callOnce(ctx, "signalToContainer", request, before.history, entrySignal); err == nil {
		err = c.awaitSignal(ctx, before.history)
	}
	if errors.Is(err, records.ErrNotFound) {
		return nil // The signal has ended it.
	}
	return err
}

func (c nodeChange) awaitSignal(ctx context.Context, before history) error {
	// A node that fails to run its `kill` writes no entry.
	bounded := untilDone
	bounded.For = c.RetryFor
	err := bounded.Do(ctx, func() error {
		now, err := c.look(ctx)
		switch sent, found := now.added(before, entrySignal); {
		case err != nil:
			return err
		case !found:
			return errNotYet
		case strings.Contains(sent.text, "result=failed"):
			return errNoProcess
		}
		return nil
	})
	if errors.Is(err, errNotYet) && ctx.Err() == nil {
		return fmt.Errorf("%w: the node took the signal, but has not sent it in %s", records.ErrUnavailable, c.RetryFor)
	}
	return err
}
