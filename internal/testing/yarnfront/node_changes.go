package yarnfront

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

// container is what a YARN node would know of a running container, and the backend does not say.
type container struct {
	// history is the dated diagnostics, from which a master reads how a change has gone.
	history   string
	lastEntry time.Time
	fetched   []string
	// changing stays set after an upgrade's fetch has failed, as it does on YARN.
	opportunistic, changing, uncommitted bool
}

func (f *Front) with(id records.ContainerID, use func(*container)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.containers == nil {
		f.containers = map[records.ContainerID]*container{}
	}
	if f.containers[id] == nil {
		f.containers[id] = &container{}
	}
	use(f.containers[id])
}

// note gives each entry a date of its own, although on virtual time many come at one instant.
func (c *container) note(text string) {
	c.lastEntry = slices.MaxFunc([]time.Time{time.Now(), c.lastEntry.Add(time.Millisecond)}, time.Time.Compare)
	c.history += c.lastEntry.Format("[2006-01-02 15:04:05.000]") + text + "\n"
}

// refuse makes a plain YarnException, which a master can tell from others only by its words.
func refuse(format string, args ...any) error {
	return records.Refusal(records.ErrInvalid, format, args...)
}

// pass waits out a silent node for as long as any test runs, so that a change which has an entry in
// the history is also made.
func (n node) pass(id records.Container, change transport.Change) error {
	change.Container, change.RetryFor = id, 24*time.Hour
	return n.NM.Change(n.ctx, change)
}

// noteRollback adds the entry for an upgrade that the backend has rolled back by itself.
func (n node) noteRollback(id records.Container) {
	var watched string
	n.with(id.ID, func(c *container) {
		if c.uncommitted && !c.changing {
			watched = c.history
		}
	})
	if watched == "" || !errors.Is(n.pass(id, transport.Change{Kind: transport.CheckUpgrade}), records.ErrNotUpgraded) {
		return
	}
	n.with(id.ID, func(c *container) {
		if c.history == watched { // Otherwise the answer may be about another upgrade.
			c.uncommitted = false
			c.note("Container Re-init Auto Rolled-Back.")
		}
	})
}

// ifReady calls begin, unless the node would refuse to fetch for the container or to change it.
func (n node) ifReady(id records.Container, begin func(*container) error) error {
	n.noteRollback(id)
	statuses, errs, err := n.NM.Status(n.ctx, []records.Container{id})
	if err != nil {
		return err
	} else if n.hungUp.Load() {
		// A slow backend stands for a long queue of calls, in which Hadoop skips those whose connection has closed.
		return records.ErrUnavailable
	} else if errs[0] != nil {
		return refuse("%s does not exist!", id.ID)
	}
	n.with(id.ID, func(c *container) {
		if statuses[0].State == records.ContainerComplete || statuses[0].Fetching || c.changing || c.opportunistic {
			kind := executionType(records.Container{Opportunistic: c.opportunistic})
			err = refuse("Cannot perform this on %s: isReInitializing=%t, Execution Type is [%s]", id.ID, c.changing, kind)
		} else {
			err = begin(c)
		}
	})
	return err
}

func (n node) signal(request *pb.SignalContainerRequest) (proto.Message, error) {
	id := n.named(request.ContainerId)
	signal := map[pb.SignalContainerCommand]records.Signal{
		pb.SignalContainerCommand_OUTPUT_THREAD_DUMP: records.SignalQuit,
		pb.SignalContainerCommand_GRACEFUL_SHUTDOWN:  records.SignalTerm,
		pb.SignalContainerCommand_FORCEFUL_SHUTDOWN:  records.SignalKill,
	}[request.GetCommand()]
	n.with(id.ID, func(c *container) { c.note(fmt.Sprint("Sent signal ", request.GetCommand(), ", result=success")) })
	return &pb.ReInitializeContainerResponse{}, n.pass(id, transport.Change{Kind: transport.Signal, Signal: signal})
}

func (n node) localize(request *pb.ResourceLocalizationRequest) (proto.Message, error) {
	return &pb.ReInitializeContainerResponse{}, n.ifReady(n.named(request.ContainerId), func(c *container) error {
		c.fetched = append(c.fetched, each(request.LocalResources, (*pb.StringLocalResourceMap).GetKey)...)
		return nil
	})
}

func (n node) localizations(request *pb.GetLocalizationStatusesRequest) (proto.Message, error) {
	var files pb.ContainerLocalizationStatuses
	n.with(toContainerID(request.ContainerId[0]), func(c *container) {
		files.LocalizationStatuses = each(c.fetched, func(key string) *pb.LocalizationStatus {
			return &pb.LocalizationStatus{ResourceKey: &key, LocalizationState: new(pb.LocalizationState_L_COMPLETED)}
		})
	})
	return &pb.GetLocalizationStatusesResponse{CntnLocalizationStatuses: []*pb.ContainerLocalizationStatuses{&files}}, nil
}

// change notes an entry, and has the backend make the change. As on YARN, the reply says only that
// the node has taken the call.
func (n node) change(encodedID *pb.ContainerId, change transport.Change, entry string) (proto.Message, error) {
	id := n.named(encodedID)
	settlesUpgrade := change.Kind == transport.Commit || change.Kind == transport.Rollback
	if err := n.ifReady(id, func(c *container) error {
		if settlesUpgrade && !c.uncommitted {
			return refuse("Nothing to %s", change.Kind)
		}
		if c.changing = true; entry != "" {
			c.note(entry)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	err := n.pass(id, change)
	var refusal error
	n.with(id.ID, func(c *container) {
		switch notUpgraded := errors.Is(err, records.ErrNotUpgraded); {
		case notUpgraded && change.Kind == transport.Upgrade:
			c.note("Container aborting re-initialization.. " + err.Error())
			return
		case notUpgraded: // The command failed just before the commit.
			c.note("Container Re-init Auto Rolled-Back.")
			refusal = refuse("Nothing to commit")
		case errors.Is(err, records.ErrNotFound) && change.Kind == transport.Commit:
			refusal = err
		}
		c.changing, c.uncommitted = false, change.Kind == transport.Upgrade || c.uncommitted && !settlesUpgrade
	})
	return &pb.ReInitializeContainerResponse{}, refusal
}

func (n node) restart(id *pb.ContainerId) (proto.Message, error) {
	return n.change(id, transport.Change{Kind: transport.Restart}, "Container will be Restarted.")
}

// upgrade finds the new launch in the token file that the master has staged, which is the last file.
func (n node) upgrade(request *pb.ReInitializeContainerRequest) (proto.Message, error) {
	files := request.GetContainerLaunchContext().GetLocalResources()
	tokenFile, err := os.ReadFile(files[len(files)-1].GetValue().GetResource().GetFile())
	if err != nil {
		return nil, err
	}
	return n.change(request.ContainerId, transport.Change{Kind: transport.Upgrade, Launch: launchIn(tokenFile)}, "Container will be Re-initialized.")
}

func (n node) commit(id *pb.ContainerId) (proto.Message, error) {
	return n.change(id, transport.Change{Kind: transport.Commit}, "")
}

func (n node) rollBack(id *pb.ContainerId) (proto.Message, error) {
	return n.change(id, transport.Change{Kind: transport.Rollback}, "Container upgrade will be Rolled-back.")
}
