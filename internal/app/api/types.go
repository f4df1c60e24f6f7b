// Package api holds the values that cross the spec-driven master's REST API, and that API's limits.
// It has no I/O, so that the master's cores can use it. Package server serves the API, and package
// client calls it.
package api

import (
	"time"

	"github.com/bobbin/bobbin/records"
)

// Limits of the API. The master refuses anything larger.
const (
	MaxBodyBytes    = 1 << 20  // a JSON request body
	MaxRequestFiles = 2000     // the files of one ad-hoc request
	MaxKeyBytes     = 1024     // a key that is put through this API
	MaxValueBytes   = 1 << 20  // a value that is put through this API
	MaxStoreBytes   = 32 << 20 // all keys and values together
	MaxKeys         = 100_000  // keys in the store
	MaxContainers   = 100_000  // containers wanted at once, services and requests together
	MaxWait         = time.Minute
)

// KeptFailures is how many of the latest failures a Status has, and how many ended generations.
const KeptFailures = 20

// Prefix starts the path of every route.
const Prefix = "/bobbin/v1/app"

// IdempotencyHeader carries a key of the caller's choosing. The master applies
// a POST once per key and answers repeats with the first reply.
const IdempotencyHeader = "Idempotency-Key"

const (
	// SpecFile is the shipped file that holds the spec. Only an application
	// that has one has a master with this API.
	SpecFile = ".bobbin-spec.json"
	// SkeinCertificateFile and SkeinKeyFile are shipped to a master that serves Skein's protocol.
	SkeinCertificateFile, SkeinKeyFile = ".bobbin-skein.crt", ".bobbin-skein.pem"
	// MaxDiagnostics bounds a shutdown's message. YARN keeps 64 KiB by default.
	MaxDiagnostics = 16 << 10
	// MasterLogFile is where a master logs if a master.script has its stdout and stderr.
	MasterLogFile = "master.log"
	// AddressVariable tells a container where the master that launched it listens.
	AddressVariable = "BOBBIN_MASTER_ADDRESS"
	// NodeVariable names a container's node as listings do. On the embedded cluster NM_HOST does not.
	NodeVariable = "BOBBIN_NODE"
	// CredentialFile and CertificateFile are among a container's secrets: its own bearer
	// credential, and the master's certificate in PEM.
	CredentialFile  = "credential"
	CertificateFile = "certificate"
)

// Status sums up an application. Its size does not depend on the number of
// containers.
type Status struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Attempt  int       `json:"attempt"`
	Started  time.Time `json:"started"`
	Progress float64   `json:"progress"`
	// Revision changes whenever the rest may have.
	Revision int64 `json:"revision"`
	// SpecRevision is the revision of the spec that is wanted. The one that was submitted is 1.
	SpecRevision int `json:"specRevision"`
	// Rollout is the latest, if there has been one.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Outcome is set once the application is ending.
	Outcome  *Outcome        `json:"outcome,omitempty"`
	Services []ServiceStatus `json:"services"`
	// Requests counts the containers asked for outside any service.
	Requests Counts `json:"requests"`
	// Failures holds the latest containers that failed, oldest first.
	Failures []Container `json:"failures"`
	// EndedGenerations holds the latest of all gangs that restart together, oldest first.
	EndedGenerations []EndedGeneration `json:"endedGenerations,omitempty"`
	Blacklisted      []string          `json:"blacklisted"`
	// MayLackEnded means that the list of containers may no longer have all that have ended.
	MayLackEnded bool `json:"mayLackEnded,omitempty"`
	// Results is the spec's folder for results, if it has one.
	Results string `json:"results,omitempty"`
}

// EndedGeneration says why one run of a gang was cut short.
type EndedGeneration struct {
	Service string    `json:"service"`
	Number  int       `json:"number"`
	Ended   time.Time `json:"finished"`
	Fault   Fault     `json:"fault"`
	// Member and Container are the name and id of the member whose end was the cause, if one was.
	Member    string `json:"member,omitempty"`
	Container string `json:"container,omitempty"`
	Reason    string `json:"reason"`
}

// Outcome is how an application ends.
type Outcome struct {
	Status      FinalStatus `json:"status"`
	Diagnostics string      `json:"diagnostics,omitempty"`
	// Cause is set by the master, unless the application has succeeded. ExitStatus is that of the
	// container or task that failed, if one did.
	Cause      Cause `json:"cause,omitempty"`
	ExitStatus *int  `json:"exitStatus,omitempty"`
	// Requested is set by the master if a caller has shut the application down.
	Requested bool `json:"requested,omitempty"`
}

// Cause says why an application did not succeed, in a word that programs can rely on.
type Cause string

// The causes.
const (
	CauseCommand      Cause = "command"       // The user's command failed, timed out or failed its checks.
	CauseMemory       Cause = "memory"        // A container passed its memory limit.
	CauseDeadline     Cause = "deadline"      // The cluster ended the application at its deadline.
	CauseKilled       Cause = "killed"        // Someone ended it, or stopped part of it.
	CauseNeverGranted Cause = "never_granted" // The cluster refused containers, or did not grant them in time.
	CauseCluster      Cause = "cluster"       // Containers or masters were lost more often than the spec allows.
)

// FinalStatus is the result that the master reports to the resource manager.
type FinalStatus string

// The final statuses.
const (
	Succeeded FinalStatus = "succeeded"
	Failed    FinalStatus = "failed"
	Killed    FinalStatus = "killed"
)

// ServiceState says what a service as a whole is doing.
type ServiceState string

// The states of a service.
const (
	ServiceWaiting  ServiceState = "waiting"  // for the services it depends on
	ServiceStarting ServiceState = "starting" // some instance is not ready yet
	ServiceRunning  ServiceState = "running"
	ServiceIdle     ServiceState = "idle" // scaled to zero
	ServiceFinished ServiceState = "finished"
	ServiceFailed   ServiceState = "failed"
)

// ServiceStatus sums up one service.
type ServiceStatus struct {
	Name  string       `json:"name"`
	State ServiceState `json:"state"`
	// Instances is the service's scale. Instances that have finished count.
	Instances int              `json:"instances"`
	Resources records.Resource `json:"resource"`
	Priority  int              `json:"priority"`
	Counts
	// Restarts counts the replacements of containers that failed by their own fault.
	Restarts int `json:"restarts"`
	// SpecRevision is the revision that new containers get: the one in which they last had to change.
	SpecRevision int `json:"specRevision"`
	// Outdated counts the containers of other revisions.
	Outdated int `json:"outdated,omitempty"`
	// Generation is set for a gang that restarts together.
	Generation *int          `json:"generation,omitempty"`
	Tasks      *TaskProgress `json:"tasks,omitempty"`
	// After names the services that must finish before this one starts.
	After         []string `json:"after,omitempty"`
	HasReadyCheck bool     `json:"hasReadyCheck,omitempty"`
	HasLiveCheck  bool     `json:"hasLiveCheck,omitempty"`
	SavesResults  bool     `json:"savesResults,omitempty"`
}

// Counts divides instances by state.
type Counts struct {
	Waiting   int `json:"waiting"`  // not asked for yet: dependencies, back-off, anti-affinity
	Pending   int `json:"pending"`  // asked for
	Held      int `json:"held"`     // granted, with no process
	Starting  int `json:"starting"` // being launched
	Running   int `json:"running"`
	Ready     int `json:"ready"` // those of Running that passed their check, or have none
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"` // and not replaced
}

// ContainerState says where a container is in its life.
type ContainerState string

// The states of a container. The last four are final.
const (
	ContainerHeld      ContainerState = "held"
	ContainerStarting  ContainerState = "starting"
	ContainerRunning   ContainerState = "running"
	ContainerStopping  ContainerState = "stopping"
	ContainerSucceeded ContainerState = "succeeded"
	ContainerFailed    ContainerState = "failed"  // by the application's fault
	ContainerLost      ContainerState = "lost"    // by the cluster's fault
	ContainerStopped   ContainerState = "stopped" // or released, because the master asked
)

// Active reports whether a container in this state has yet to end.
func (s ContainerState) Active() bool {
	return s == ContainerHeld || s == ContainerStarting || s == ContainerRunning || s == ContainerStopping
}

// Container describes a container that the master holds or recently held.
type Container struct {
	ID string `json:"id"`
	// Name is its instance's, unless a Launch gave it one.
	Name string `json:"name"`
	// Service is empty for a container that was asked for by Request.
	Service      string           `json:"service,omitempty"`
	Request      int              `json:"request,omitempty"`
	Index        int              `json:"index"`
	SpecRevision int              `json:"specRevision,omitempty"` // of its service, when it was granted
	Node         string           `json:"node"`
	NodeAddress  string           `json:"nodeAddress,omitempty"` // of the node's web service
	Resources    records.Resource `json:"resource"`
	State        ContainerState   `json:"state"`
	Ready        bool             `json:"ready"`
	Preempting   bool             `json:"preempting,omitempty"` // the cluster has given notice that it will take it back
	Granted      time.Time        `json:"granted"`
	Started      time.Time        `json:"started,omitzero"`
	Ended        time.Time        `json:"finished,omitzero"`
	ExitStatus   *int             `json:"exitStatus,omitempty"`
	Diagnostics  string           `json:"diagnostics,omitempty"`
	// Generation is set among a Status's failures, for a member of a gang that restarts together. Its
	// container may have run on.
	Generation *int `json:"generation,omitempty"`
}

// Request asks for containers outside any service. They are never replaced.
type Request struct {
	Resources records.Resource `json:"resource"`
	// Priority is 1 if absent. Lower numbers go first.
	Priority *int `json:"priority,omitempty"`
	// Count is 1 if absent.
	Count *int `json:"count,omitempty"`
	// Command is run with no shell. Without one the containers are held.
	Command       []string          `json:"command,omitempty"`
	Env           map[string]string `json:"env,omitempty"`
	Nodes         []string          `json:"nodes,omitempty"`
	Racks         []string          `json:"racks,omitempty"`
	RelaxLocality bool              `json:"relaxLocality,omitempty"`
	NodeLabel     string            `json:"nodeLabel,omitempty"`
	// Control lets the containers use every route, as a service's key of that name does.
	Control bool `json:"control,omitempty"`
	// Files are put in each container's working folder, also for one that is held and launched later.
	Files []records.LaunchFile `json:"files,omitempty"`
	// Upload, if set, is the ID in the names, request-ID-*, of the files in the application's staging
	// folder that are for this request alone. The master removes them once the request is done.
	Upload string `json:"upload,omitempty"`
}

// Launch says what to run in a container that is held.
type Launch struct {
	// Command is run with no shell.
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	// Name, if set, is what listings, logs and commands call the container from then on.
	Name string `json:"name,omitempty"`
}

// RequestStatus says how far a Request has been met.
type RequestStatus struct {
	ID        int              `json:"id"`
	Resources records.Resource `json:"resource"`
	Priority  int              `json:"priority"`
	Count     int              `json:"count"`
	Pending   int              `json:"pending"`
	Granted   int              `json:"granted"`
	Cancelled int              `json:"cancelled"`
	// Containers lists the granted ids in the order of their grant, without as
	// many as the caller said it has seen.
	Containers []string `json:"containers"`
	// Error is why the cluster refused the rest of the request.
	Error string `json:"error,omitempty"`
}

// Cancel withdraws pending requests made with Request: the priorities in the
// order given, and the newest request first.
type Cancel struct {
	Priorities []int `json:"priorities"`
	// Count is the most to withdraw; all of them if absent.
	Count *int `json:"count,omitempty"`
}

// CancelRequest withdraws what is pending of one request.
type CancelRequest struct {
	// Count is the most to withdraw; all of them if absent.
	Count *int `json:"count,omitempty"`
}

// Cancelled answers Cancel and CancelRequest.
type Cancelled struct {
	Withdrawn int `json:"withdrawn"`
}

// Removal names containers to stop or release.
type Removal struct {
	// Containers holds ids, or names such as web_0. A service's name stands for all its containers.
	Containers []string `json:"containers"`
	// Replace keeps a service's scale, so that the instance starts again.
	Replace bool `json:"replace,omitempty"`
}

// Scale sets the number of a service's instances, not counting those that have finished.
type Scale struct {
	// Instances may be absent if Remove is not, and is then the number that Remove leaves.
	Instances *int `json:"instances,omitempty"`
	// Remove names instances, such as web_3, that are to be among those that go.
	Remove []string `json:"remove,omitempty"`
}

// Wait explains why some instances have no container, or have not started.
type Wait struct {
	Service string `json:"service,omitempty"`
	Request int    `json:"request,omitempty"`
	// Count is 0 for a service whose tasks wait because it has no workers.
	Count     int              `json:"count"`
	Priority  int              `json:"priority"`
	Resources records.Resource `json:"resource"`
	Since     time.Time        `json:"since"`
	Reason    string           `json:"reason"`
}

// ContainerList answers a listing of containers.
type ContainerList struct {
	Containers []Container `json:"containers"`
	// Cursor is the number of the last event whose effect the list shows.
	Cursor int64 `json:"cursor"`
}

// RequestList answers a listing of requests.
type RequestList struct {
	Requests []RequestStatus `json:"requests"`
	// Cursor is as in ContainerList.
	Cursor int64 `json:"cursor"`
}

// WaitList answers "why".
type WaitList struct {
	Waits []Wait `json:"waits"`
}
