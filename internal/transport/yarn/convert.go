package yarn

import (
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// Every decoder here takes nil, which is how an absent field arrives, and gives the zero value.

func each[From, To any](values []From, convert func(From) To) []To {
	if len(values) == 0 {
		return nil
	}
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

// optional leaves an empty string out, so that YARN's default applies.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// clamped keeps a huge number huge, where a plain conversion could wrap it to a small one.
func clamped(number int) *int32 { return new(int32(min(max(number, math.MinInt32), math.MaxInt32))) }

// decodeText trims a text, and turns YARN's placeholder "N/A" into the empty string.
func decodeText(text string) string {
	if text == "N/A" {
		return ""
	}
	return strings.TrimSpace(text)
}

func decodeTime(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// decodeQueue gives a queue the name that users submit to.
func decodeQueue(path string) string { return strings.TrimPrefix(path, "root.") }

func encodeApplicationID(id records.ApplicationID) *pb.ApplicationId {
	return &pb.ApplicationId{Id: &id.Sequence, ClusterTimestamp: &id.ClusterTime}
}

func decodeApplicationID(id *pb.ApplicationId) records.ApplicationID {
	return records.ApplicationID{ClusterTime: id.GetClusterTimestamp(), Sequence: id.GetId()}
}

func encodeAttemptID(id records.AttemptID) *pb.ApplicationAttemptId {
	return &pb.ApplicationAttemptId{ApplicationId: encodeApplicationID(id.Application), AttemptId: &id.Number}
}

func decodeAttemptID(id *pb.ApplicationAttemptId) records.AttemptID {
	if id.GetAttemptId() <= 0 { // a report says -1 for an attempt that it withholds
		return records.AttemptID{}
	}
	return records.AttemptID{Application: decodeApplicationID(id.GetApplicationId()), Number: id.GetAttemptId()}
}

func encodeContainerID(id records.ContainerID) *pb.ContainerId {
	return &pb.ContainerId{AppAttemptId: encodeAttemptID(id.Attempt), Id: &id.Number}
}

// encodeContainerIDs shares an attempt among the ids that follow each other in it.
func encodeContainerIDs(ids []records.ContainerID) []*pb.ContainerId {
	encoded, messages := make([]*pb.ContainerId, len(ids)), make([]pb.ContainerId, len(ids))
	var attempt *pb.ApplicationAttemptId
	for i, id := range ids {
		if i == 0 || id.Attempt != ids[i-1].Attempt {
			attempt = encodeAttemptID(id.Attempt)
		}
		encoded[i] = &messages[i]
		encoded[i].AppAttemptId, encoded[i].Id = attempt, &ids[i].Number
	}
	return encoded
}

func decodeContainerID(id *pb.ContainerId) records.ContainerID {
	return records.ContainerID{Attempt: decodeAttemptID(id.GetAppAttemptId()), Number: id.GetId()}
}

func decodeNodeID(id *pb.NodeId) records.NodeID {
	if id.GetHost() == "" {
		return ""
	}
	return records.NodeID(net.JoinHostPort(id.GetHost(), strconv.Itoa(int(id.GetPort()))))
}

// decodeWebAddress drops the scheme, which some reports have and others lack.
func decodeWebAddress(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(decodeText(address), "http://"), "https://")
}

func encodeToken(token records.Token) *pb.Token {
	// Hadoop requires all four fields, even when empty.
	return &pb.Token{
		Identifier: append([]byte{}, token.Identifier...), Password: append([]byte{}, token.Password...),
		Kind: &token.Kind, Service: &token.Service,
	}
}

func decodeToken(token *pb.Token) records.Token {
	return records.Token{Identifier: token.GetIdentifier(), Password: token.GetPassword(), Kind: token.GetKind(), Service: token.GetService()}
}

func loginToken(token records.Token) *tokens.Token {
	return &tokens.Token{Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: token.Service}
}

func decodeNodeToken(token *pb.NMToken) records.NodeToken {
	return records.NodeToken{Node: decodeNodeID(token.GetNodeId()), Token: decodeToken(token.GetToken())}
}

func encodeResource(resource records.Resource) *pb.Resource {
	encoded := &pb.Resource{Memory: &resource.MemoryMiB, VirtualCores: clamped(resource.VCores)}
	for _, name := range slices.Sorted(maps.Keys(resource.Named)) {
		encoded.ResourceValueMap = append(encoded.ResourceValueMap, &pb.ResourceInformation{Key: &name, Value: new(resource.Named[name])})
	}
	return encoded
}

func decodeResource(resource *pb.Resource) records.Resource { return decodeAmounts(resource, false) }

// decodeMaximum names every resource that the cluster knows, even one that no node has.
func decodeMaximum(resource *pb.Resource) records.Resource { return decodeAmounts(resource, true) }

// isNamedResource is false for memory and vcores, which YARN repeats in its list of named
// resources.
func isNamedResource(name string) bool { return name != "memory-mb" && name != "vcores" }

func decodeAmounts(resource *pb.Resource, keepZeros bool) records.Resource {
	decoded := records.Resource{MemoryMiB: resource.GetMemory(), VCores: int(resource.GetVirtualCores())}
	for _, named := range resource.GetResourceValueMap() {
		name := named.GetKey()
		if !isNamedResource(name) || named.GetValue() == 0 && !keepZeros {
			continue
		}
		if decoded.Named == nil {
			decoded.Named = make(map[string]int64)
		}
		decoded.Named[name] = named.GetValue()
	}
	return decoded
}

func decodeContainer(container *pb.Container) records.Container {
	return records.Container{
		ID:          decodeContainerID(container.GetId()),
		Node:        decodeNodeID(container.GetNodeId()),
		NodeAddress: decodeWebAddress(container.GetNodeHttpAddress()),
		Resource:    decodeResource(container.GetResource()),
		Priority:    int(container.GetPriority().GetPriority()),
		RequestID:   max(container.GetAllocationRequestId(), 0),
		Token:       decodeToken(container.GetContainerToken()),

		AllocationTags: decodeAllocationTags(container.GetAllocationTags()),
		Opportunistic:  container.GetExecutionType() == pb.ExecutionType_OPPORTUNISTIC,
		Version:        container.GetVersion(),
	}
}

func decodeContainerState(state pb.ContainerState) records.ContainerState {
	return records.ContainerState(strings.TrimPrefix(pb.ContainerState_name[int32(state)], "C_"))
}

func decodeStatus(status *pb.ContainerStatus) records.ContainerStatus {
	return explained(records.ContainerStatus{
		ID:          decodeContainerID(status.GetContainerId()),
		State:       decodeContainerState(status.GetState()),
		ExitStatus:  records.ExitStatus(status.GetExitStatus()),
		Diagnostics: status.GetDiagnostics(),
		Fetching:    status.ContainerSubState != nil && *status.ContainerSubState == pb.ContainerSubState_CSS_SCHEDULED,
	})
}

// explained takes a status as YARN gives it, and returns it with the true exit and with plain diagnostics.
func explained(status records.ContainerStatus) records.ContainerStatus {
	status.Diagnostics = decodeContainerDiagnostics(status.Diagnostics)
	status.ExitStatus = decodeExit(int32(status.ExitStatus), status.Diagnostics)
	if status.ExitStatus == records.ExitUnknown && tokens.NodeWasRefused(status.Diagnostics) {
		status.Diagnostics = tokens.NodeRefusal + "; submit it again, with a keytab if it must outlive them\n" + status.Diagnostics
	}
	return status
}

// kills gives the status for each reason with which a node's diagnostics start when it kills a container.
var kills = []struct {
	reason func() *regexp.Regexp
	status records.ExitStatus
}{
	{lazyregexp.New(`^Container \[pid=[^\]]*\] is running .*?beyond (the 'VIRTUAL' memory limit|virtual memory limits)`), records.ExitVirtualMemory},
	{lazyregexp.New(`^Container \[pid=[^\]]*\] is running .*?beyond (the 'PHYSICAL' memory limit|physical memory limits)`), records.ExitPhysicalMemory},
	{lazyregexp.New(`^Container \[pid=[^\]]*\] is logging beyond`), records.ExitExcessLogs},
	{lazyregexp.New(`^Container killed by the ApplicationMaster`), records.ExitStopped},
	{lazyregexp.New(`^Container Killed by ResourceManager`), records.ExitKilledByRM},
	{lazyregexp.New(`^Container killed on application-finish event: Application killed on shutdown`), records.ExitAborted},
	{lazyregexp.New(`^Container killed on application-finish event`), records.ExitApplicationFinished},
	{lazyregexp.New(`^Container Killed to make room`), records.ExitKilledByNode},
	{lazyregexp.New(`^Container preempted`), records.ExitPreempted},
}

// decodeExit restores the status of a container that its node killed. If the command catches the
// node's TERM and exits, YARN reports that exit code, even 0, and only the diagnostics tell why.
func decodeExit(status int32, diagnostics string) records.ExitStatus {
	for _, kill := range kills {
		// A node that shuts down says that the application has ended, though it goes on elsewhere.
		if (status >= 0 || status == int32(records.ExitApplicationFinished)) && kill.reason().MatchString(diagnostics) {
			return kill.status
		}
	}
	return records.ExitStatus(status)
}

var (
	// quotedOutput matches where a node's diagnostics quote the container's stderr, or the command
	// lines of its processes. That part is removed, because masters pass diagnostics on to places
	// that anyone can read. The embedded cluster's diagnostics hold neither.
	quotedOutput = lazyregexp.New(`(?s)(Error files: |Last \d+ bytes of stderr|Dump of the process-tree).*`)
	// boilerplate matches phrases that add nothing to the exit status, or to what the launch script
	// printed.
	boilerplate = lazyregexp.New(`\[\d{4}-\d\d-\d\d [\d:.]+\]|Exception from container-launch\.\nContainer id: \S+\nExit code: \d+|` +
		`Error file: prelaunch\.err\.|Last \d+ bytes of prelaunch\.err :`)
)

// releasedByMaster is all that is said of a released container. A large application has so many that
// searching each would be a sixth of its master's work.
const releasedByMaster = "Container released by application"

func decodeContainerDiagnostics(text string) string {
	if text = decodeText(text); text == "" || text == releasedByMaster {
		return text
	}
	text = withoutFetchTrace(ofLastRun(text))
	return strings.Join(strings.Fields(boilerplate().ReplaceAllString(quotedOutput().ReplaceAllString(text, ""), " ")), " ")
}

func decodeNode(node *pb.NodeReport) records.Node {
	return records.Node{
		ID:         decodeNodeID(node.GetNodeId()),
		Address:    decodeWebAddress(node.GetHttpAddress()),
		Rack:       node.GetRackName(),
		State:      records.NodeState(strings.TrimPrefix(node.GetNodeState().String(), "NS_")),
		Labels:     node.GetNodeLabels(),
		Attributes: decodeAttributes(node.GetNodeAttributes()),
		Capacity:   decodeResource(node.GetCapability()),
		Used:       decodeResource(node.GetUsed()),
		Containers: int(node.GetNumContainers()),
		Health:     node.GetHealthReport(),
		LastSeen:   decodeTime(node.GetLastHealthReportTime()),
	}
}

// staleDiagnostics matches what YARN noted of a passing fault. It puts the note of a restart in front
// of a master's last words, and shows that of a refused request only if the master left none.
var staleDiagnostics = lazyregexp.New(`^(Attempt recovered after RM restart)+|(?s)^Invalid resource request!.*`)

func decodeApplication(report *pb.ApplicationReport) records.ApplicationReport {
	state := records.ApplicationState(report.GetYarnApplicationState().String())
	// Usage is -1 throughout where the resource manager no longer knows it, and stale for a moment after the end.
	usage := report.GetAppResourceUsage()
	if usage.GetNumUsedContainers() < 0 || state.Ended() {
		usage = nil
	}
	application := records.ApplicationReport{
		ID:          decodeApplicationID(report.GetApplicationId()),
		Name:        report.GetName(),
		Type:        report.GetApplicationType(),
		User:        report.GetUser(),
		Queue:       decodeQueue(report.GetQueue()),
		Tags:        slices.Sorted(slices.Values(report.GetApplicationTags())),
		Unmanaged:   report.GetUnmanagedApplication(),
		State:       state,
		FinalStatus: records.FinalStatus(strings.TrimPrefix(report.GetFinalApplicationStatus().String(), "APP_")),
		Diagnostics: withoutFetchTrace(decodeText(report.GetDiagnostics())),
		Priority:    report.GetPriority().GetPriority(),
		Progress:    float64(report.GetProgress()),
		Attempt:     decodeAttemptID(report.GetCurrentApplicationAttemptId()),
		Host:        decodeText(report.GetHost()),
		Port:        max(int(report.GetRpcPort()), 0),
		TrackingURL: decodeText(report.GetTrackingUrl()),
		Used:        decodeResource(usage.GetUsedResources()),
		Containers:  int(usage.GetNumUsedContainers()),
		Started:     decodeTime(report.GetStartTime()),
		Finished:    decodeTime(report.GetFinishTime()),

		QueueAsReported: report.GetQueue(),
		Reserved:        decodeResource(usage.GetReservedResources()),
		MemorySeconds:   max(report.GetAppResourceUsage().GetMemorySeconds(), 0),
		VCoreSeconds:    max(report.GetAppResourceUsage().GetVcoreSeconds(), 0),
	}
	if state == records.ApplicationFinished {
		application.Diagnostics = staleDiagnostics().ReplaceAllString(application.Diagnostics, "")
	}
	if report != nil && report.LogAggregationStatus != nil {
		application.LogAggregation = strings.TrimPrefix(report.GetLogAggregationStatus().String(), "LOG_")
	}
	return application
}

func decodeAttempt(report *pb.ApplicationAttemptReport) records.Attempt {
	return records.Attempt{
		ID:          decodeAttemptID(report.GetApplicationAttemptId()),
		Master:      records.Container{ID: decodeContainerID(report.GetAmContainerId())},
		Diagnostics: withoutFetchTrace(decodeText(report.GetDiagnostics())),
		Started:     decodeTime(report.GetStartTime()),
		Finished:    decodeTime(report.GetFinishTime()),
	}
}

func decodeContainerReport(report *pb.ContainerReport) records.ContainerReport {
	diagnostics := decodeContainerDiagnostics(report.GetDiagnosticsInfo())
	return records.ContainerReport{
		Container: records.Container{
			ID:          decodeContainerID(report.GetContainerId()),
			Node:        decodeNodeID(report.GetNodeId()),
			NodeAddress: decodeWebAddress(report.GetNodeHttpAddress()),
			Resource:    decodeResource(report.GetResource()),
			Priority:    int(report.GetPriority().GetPriority()),

			Opportunistic: report.GetExecutionType() == pb.ExecutionType_OPPORTUNISTIC,
		},
		State:       decodeContainerState(report.GetContainerState()),
		ExitStatus:  decodeExit(report.GetContainerExitStatus(), diagnostics),
		Diagnostics: diagnostics,
		Created:     decodeTime(report.GetCreationTime()),
		Finished:    decodeTime(report.GetFinishTime()),
	}
}
