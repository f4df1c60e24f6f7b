package yarnfront

import (
	"regexp"
	"strconv"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

// node answers for one node manager.
type node struct {
	server
	id records.NodeID
	// hungUp is set once the front has closed this connection.
	hungUp *atomic.Bool
}

func (n node) containerProtocol() map[string]method {
	return map[string]method{
		"startContainers": decoding(n.start), "stopContainers": decoding(n.stop), "updateContainer": decoding(n.update),
		"getContainerStatuses": decoding(n.statuses), "signalToContainer": decoding(n.signal),
		"localize": decoding(n.localize), "getLocalizationStatuses": decoding(n.localizations),
		"restartContainer": decoding(n.restart), "reInitializeContainer": decoding(n.upgrade),
		"commitLastReInitialization": decoding(n.commit), "rollbackLastReInitialization": decoding(n.rollBack),
	}
}

func (n node) named(id *pb.ContainerId) records.Container {
	return records.Container{ID: toContainerID(id), Node: n.id}
}

func failures(batch []records.Container, errs []error) (failed []*pb.ContainerExceptionMap) {
	for i, err := range errs {
		if err != nil {
			class, message := exceptionFor(err)
			failed = append(failed, &pb.ContainerExceptionMap{
				ContainerId: fromContainerID(batch[i].ID), Exception: &pb.SerializedException{ClassName: &class, Message: &message},
			})
		}
	}
	return failed
}

var commandLine, commandWord = regexp.MustCompile(`(?m)^set -- \$'.*$`), regexp.MustCompile(`\$'([^']*)'`)

// launchIn reads the command out of the script in a token file. The rest of a launch is left out,
// since only bash could read it.
func launchIn(tokenFile []byte) (launch records.Launch) {
	for _, quoted := range commandWord.FindAllSubmatch(commandLine.Find(tokenFile), -1) {
		word, _ := strconv.Unquote(`"` + string(quoted[1]) + `"`) // The script has no escape but \x, which Go shares.
		launch.Command = append(launch.Command, word)
	}
	return launch
}

func (n node) start(request *pb.StartContainersRequest) (proto.Message, error) {
	var batch []records.Container
	var starts []transport.Start
	for _, start := range request.StartContainerRequest {
		shown := n.containerOf(start.GetContainerToken())
		n.with(shown.ID, func(c *container) { c.opportunistic = shown.Opportunistic })
		batch, starts = append(batch, shown), append(starts, transport.Start{Container: shown, Launch: launchIn(start.GetContainerLaunchContext().GetTokens())})
	}
	errs, err := n.NM.Start(n.ctx, starts)
	return &pb.StartContainersResponse{FailedRequests: failures(batch, errs)}, err
}

func (n node) stop(request *pb.StopContainersRequest) (proto.Message, error) {
	batch := each(request.ContainerId, n.named)
	errs, err := n.NM.Stop(n.ctx, batch)
	return &pb.StopContainersResponse{FailedRequests: failures(batch, errs)}, err
}

func (n node) update(request *pb.ContainerUpdateRequest) (proto.Message, error) {
	batch := each(request.UpdateContainerToken, n.containerOf)
	errs, err := n.NM.Update(n.ctx, batch)
	for i, refusal := range errs {
		if refusal == nil {
			n.with(batch[i].ID, func(c *container) { c.opportunistic = batch[i].Opportunistic })
		}
	}
	return &pb.ContainerUpdateResponse{FailedRequests: failures(batch, errs)}, err
}

func (n node) statuses(request *pb.GetContainerStatusesRequest) (proto.Message, error) {
	batch := each(request.ContainerId, n.named)
	statuses, errs, err := n.NM.Status(n.ctx, batch)
	response := &pb.GetContainerStatusesResponse{FailedRequests: failures(batch, errs)}
	for i, status := range statuses {
		if errs[i] != nil {
			continue
		}
		n.noteRollback(batch[i])
		state := pb.ContainerSubState_CSS_RUNNING
		n.with(status.ID, func(c *container) {
			if status.State == records.ContainerComplete {
				c.note(status.Diagnostics)
				state = pb.ContainerSubState_CSS_DONE
			} else if status.Fetching {
				state = pb.ContainerSubState_CSS_SCHEDULED
			}
			status.Diagnostics = c.history
		})
		encoded := fromStatus(status)
		encoded.ContainerSubState = &state
		response.Status = append(response.Status, encoded)
	}
	return response, err
}
