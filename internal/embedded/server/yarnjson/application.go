package yarnjson

import (
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// App is YARN's AppInfo.
type App struct {
	ID              records.ApplicationID    `json:"id"`
	User            string                   `json:"user"`
	Name            string                   `json:"name"`
	Queue           string                   `json:"queue"`
	State           records.ApplicationState `json:"state"`
	FinalStatus     records.FinalStatus      `json:"finalStatus"`
	Progress        float64                  `json:"progress"`
	TrackingUI      string                   `json:"trackingUI"`
	TrackingURL     string                   `json:"trackingUrl,omitempty"`
	Diagnostics     string                   `json:"diagnostics"`
	ClusterID       int64                    `json:"clusterId"`
	Type            string                   `json:"applicationType"`
	Tags            string                   `json:"applicationTags"`
	Priority        int32                    `json:"priority"`
	Started         int64                    `json:"startedTime"`
	Finished        int64                    `json:"finishedTime"`
	Elapsed         int64                    `json:"elapsedTime"`
	MasterLogs      string                   `json:"amContainerLogs,omitempty"`
	MasterAddress   string                   `json:"amHostHttpAddress,omitempty"`
	MasterRPC       string                   `json:"amRPCAddress,omitempty"`
	MasterNode      records.NodeID           `json:"masterNodeId"`
	AllocatedMemory int64                    `json:"allocatedMB"`
	AllocatedVCores int                      `json:"allocatedVCores"`
	Containers      int                      `json:"runningContainers"`
	MemorySeconds   int64                    `json:"memorySeconds"`
	VCoreSeconds    int64                    `json:"vcoreSeconds"`
	LogAggregation  string                   `json:"logAggregationStatus,omitempty"`
	Unmanaged       bool                     `json:"unmanagedApplication"`
	Timeouts        Timeouts                 `json:"timeouts"`
}

// NewApp converts a report.
func NewApp(details rm.Details, now time.Time) App {
	report := details.Application
	var master records.Container
	if len(details.Attempts) > 0 {
		master = details.Attempts[len(details.Attempts)-1].Master
	}
	app := App{
		ID: report.ID, User: report.User, Name: report.Name, Queue: report.Queue, State: report.State,
		FinalStatus: report.FinalStatus, Progress: 100 * report.Progress, TrackingURL: report.TrackingURL,
		Diagnostics: report.Diagnostics, ClusterID: report.ID.ClusterTime, Type: report.Type,
		Tags: strings.Join(report.Tags, ","), Started: millis(report.Started), Finished: millis(report.Finished),
		MasterLogs: logsLink(master), MasterAddress: master.NodeAddress, MasterNode: master.Node,
		AllocatedMemory: report.Used.MemoryMiB, AllocatedVCores: report.Used.VCores, Containers: report.Containers,
		MemorySeconds: report.MemorySeconds, VCoreSeconds: report.VCoreSeconds,
		LogAggregation: report.LogAggregation, Unmanaged: report.Unmanaged,
		Priority: details.Priority, Timeouts: NewTimeouts(details, now),
	}
	if report.Host != "" {
		app.MasterRPC = net.JoinHostPort(report.Host, strconv.Itoa(report.Port))
	}
	app.Elapsed = millis(now) - app.Started
	switch {
	case report.State.Ended():
		app.TrackingUI, app.Elapsed = "History", app.Finished-app.Started
		app.AllocatedMemory, app.AllocatedVCores, app.Containers = -1, -1, -1 // As YARN has them.
	case report.State == records.ApplicationRunning:
		app.TrackingUI = "ApplicationMaster"
	default:
		app.TrackingUI = "UNASSIGNED"
	}
	return app
}

func logsLink(container records.Container) string {
	if container.ID.IsZero() {
		return ""
	}
	return "http://" + container.NodeAddress + wire.NodeContainers + "/" + container.ID.String() + "/logs"
}

// Attempt is YARN's AppAttemptInfo.
type Attempt struct {
	Number      int32             `json:"id"`
	ID          records.AttemptID `json:"appAttemptId"`
	State       string            `json:"appAttemptState"`
	Started     int64             `json:"startTime"`
	Finished    int64             `json:"finishedTime"`
	Container   string            `json:"containerId"`
	NodeAddress string            `json:"nodeHttpAddress"`
	Node        records.NodeID    `json:"nodeId"`
	LogsLink    string            `json:"logsLink"`
	Blacklist   string            `json:"blacklistedNodes"`
}

// NewAttempt converts one of an application's attempts.
func NewAttempt(app rm.Details, report records.Attempt) Attempt {
	attempt := Attempt{
		Number: report.ID.Number, ID: report.ID, Started: millis(report.Started), Finished: millis(report.Finished),
		State:       attemptState(app.Application, report),
		NodeAddress: report.Master.NodeAddress, Node: report.Master.Node, LogsLink: logsLink(report.Master),
	}
	if !report.Master.ID.IsZero() {
		attempt.Container = report.Master.ID.String()
	}
	if report.ID == app.Application.Attempt {
		attempt.Blacklist = strings.Join(app.Blacklist, ", ")
	}
	return attempt
}

func attemptState(app records.ApplicationReport, attempt records.Attempt) string {
	switch {
	case attempt.ID != app.Attempt:
		return "FAILED" // Nothing else leads to a further attempt.
	case app.State != records.ApplicationAccepted:
		return string(app.State)
	case app.Unmanaged || !attempt.Master.ID.IsZero():
		return "LAUNCHED"
	}
	return "SCHEDULED"
}

// Containers is YARN's ContainersInfo, which unlike its other lists has no plural name around it.
type Containers struct {
	List []Container `json:"container,omitempty"`
}

// Container is YARN's ContainerInfo.
type Container struct {
	ID              records.ContainerID    `json:"containerId"`
	AllocatedMemory int64                  `json:"allocatedMB"`
	AllocatedVCores int                    `json:"allocatedVCores"`
	Allocated       entries[int64]         `json:"allocatedResources"`
	AssignedNode    records.NodeID         `json:"assignedNodeId"`
	Node            records.NodeID         `json:"nodeId"`
	NodeAddress     string                 `json:"nodeHttpAddress"`
	Priority        int                    `json:"priority"`
	Started         int64                  `json:"startedTime"`
	Finished        int64                  `json:"finishedTime"`
	Elapsed         int64                  `json:"elapsedTime"`
	LogsLink        string                 `json:"logUrl"`
	ExitStatus      int                    `json:"containerExitStatus"`
	State           records.ContainerState `json:"containerState"`
}

// NewContainer converts a container that has not ended. YARN calls each of those running from its
// grant on, and gives it the exit status 0.
func NewContainer(report records.ContainerReport, now time.Time) Container {
	granted := report.Container
	container := Container{
		ID: granted.ID, AllocatedMemory: granted.Resource.MemoryMiB, AllocatedVCores: granted.Resource.VCores,
		AssignedNode: granted.Node, Node: granted.Node, NodeAddress: "http://" + granted.NodeAddress, Priority: granted.Priority,
		Started: millis(report.Created), Elapsed: millis(now) - millis(report.Created),
		LogsLink: logsLink(granted), State: records.ContainerRunning,
	}
	for _, amount := range amounts(granted.Resource) {
		container.Allocated.Entry = append(container.Allocated.Entry, entry[int64]{amount.Name, amount.Value})
	}
	return container
}
