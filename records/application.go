package records

import "time"

// Submission asks a resource manager to run an application.
type Submission struct {
	// ID comes from the resource manager's NewApplication.
	ID   ApplicationID `json:"id"`
	Name string        `json:"name,omitempty"`
	Type string        `json:"type,omitempty"`
	// Queue is the queue or pool. Empty means "default".
	Queue string   `json:"queue,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	// Label is the node label of the master, and of requests that name none.
	Label string `json:"label,omitempty"`
	// Resource and Launch describe the master's container.
	Resource Resource `json:"resource"`
	Launch   Launch   `json:"launch,omitzero"`
	// WithoutShell is as in am.Application. Contents may hold the bytes of the launch's files, by URL,
	// which spares the node fetching those that are small. Only YARN has a use for the two.
	WithoutShell bool              `json:"-"`
	Contents     map[string][]byte `json:"-"`
	// Unmanaged means that the submitter is the master, and none is launched.
	Unmanaged bool `json:"unmanaged,omitempty"`
	// MaxAttempts is how many masters may fail. Zero leaves it to the cluster.
	MaxAttempts int `json:"maxAttempts,omitempty"`
	// AttemptWindowMillis is how long a master's failure counts towards MaxAttempts. Zero means for ever.
	AttemptWindowMillis int64 `json:"attemptWindowMillis,omitempty"`
	// KeepContainers hands a failed master's running containers to the next.
	KeepContainers bool `json:"keepContainers,omitempty"`
	// Priority ranks the application within its queue, highest first. YARN cuts it to the site's
	// maximum, which is 0 by default.
	Priority int32 `json:"priority,omitempty"`
	// LifetimeSeconds is how long after its submission the cluster kills the application. Zero
	// leaves it to the cluster, which by default sets no limit.
	LifetimeSeconds int64 `json:"lifetimeSeconds,omitempty"`
	// RolledLogs, if set, asks for rolling log aggregation, on a cluster that has it. It is a Java regular
	// expression for the names of the files that nodes may upload, and delete, while their container runs.
	RolledLogs string `json:"rolledLogs,omitempty"`
	// View and Modify admit others beside the owner, where the cluster has ACLs on.
	View   ACL `json:"view,omitzero"`
	Modify ACL `json:"modify,omitzero"`
}

// ACL lists who is admitted. The name "*" admits everyone.
type ACL struct {
	Users  []string `json:"users,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// ApplicationState is where an application stands with the resource manager.
type ApplicationState string

// The states of an application, in order.
const (
	ApplicationNew       ApplicationState = "NEW"
	ApplicationNewSaving ApplicationState = "NEW_SAVING"
	ApplicationSubmitted ApplicationState = "SUBMITTED"
	ApplicationAccepted  ApplicationState = "ACCEPTED"
	ApplicationRunning   ApplicationState = "RUNNING"
	ApplicationFinished  ApplicationState = "FINISHED"
	ApplicationFailed    ApplicationState = "FAILED"
	ApplicationKilled    ApplicationState = "KILLED"
)

// Ended reports whether the state is final.
func (s ApplicationState) Ended() bool {
	return s == ApplicationFinished || s == ApplicationFailed || s == ApplicationKilled
}

// FinalStatus is an application's result. An application whose master reported
// a failure is in the state FINISHED with the final status FAILED.
type FinalStatus string

// The results of an application.
const (
	Undefined FinalStatus = "UNDEFINED"
	Succeeded FinalStatus = "SUCCEEDED"
	Failed    FinalStatus = "FAILED"
	Killed    FinalStatus = "KILLED"
)

// ApplicationReport is a resource manager's report on one application.
type ApplicationReport struct {
	ID          ApplicationID    `json:"id"`
	Name        string           `json:"name"`
	Type        string           `json:"type,omitempty"`
	User        string           `json:"user,omitempty"`
	Queue       string           `json:"queue,omitempty"`
	Tags        []string         `json:"tags,omitempty"`
	Unmanaged   bool             `json:"unmanaged,omitempty"`
	State       ApplicationState `json:"state"`
	FinalStatus FinalStatus      `json:"finalStatus"`
	// Priority ranks the application within its queue, highest first.
	Priority int32 `json:"priority,omitempty"`
	// Diagnostics says why the application waits, or why it ended.
	Diagnostics string `json:"diagnostics,omitempty"`
	// Progress runs from 0 to 1.
	Progress float64 `json:"progress"`
	// Attempt is the current or last attempt.
	Attempt AttemptID `json:"attempt,omitzero"`
	// Host and Port are what the master registered.
	Host        string `json:"host,omitempty"`
	Port        int    `json:"port,omitempty"`
	TrackingURL string `json:"trackingUrl,omitempty"`
	// Used and Containers count what the application holds, its master included.
	Used       Resource  `json:"used"`
	Containers int       `json:"containers"`
	Started    time.Time `json:"started,omitzero"`
	Finished   time.Time `json:"finished,omitzero"`
	// LogAggregation is YARN's word for how far it has collected the logs, such
	// as DISABLED, RUNNING or SUCCEEDED.
	LogAggregation string `json:"logAggregation,omitempty"`
	// QueueAsReported is Queue in YARN's own spelling, which may start with "root.". It is empty on
	// the embedded cluster, and is no part of the JSON.
	QueueAsReported string `json:"-"`
	// Reserved is the room that YARN keeps on nodes for the application's waiting requests.
	Reserved Resource `json:"reserved,omitzero"`
	// MemorySeconds and VCoreSeconds add up the MiB and the vcores that it has held, times the seconds held.
	MemorySeconds int64 `json:"memorySeconds,omitempty"`
	VCoreSeconds  int64 `json:"vcoreSeconds,omitempty"`
}

// ApplicationFilter selects applications. Empty fields select all.
type ApplicationFilter struct {
	States []ApplicationState `json:"states,omitempty"`
	Types  []string           `json:"types,omitempty"`
	// Tags selects applications that have any of them.
	Tags  []string `json:"tags,omitempty"`
	User  string   `json:"user,omitempty"`
	Queue string   `json:"queue,omitempty"`
	Limit int      `json:"limit,omitempty"`
}

// Attempt is one run of an application's master.
type Attempt struct {
	ID AttemptID `json:"id"`
	// Master is the master's container, with its Node and NodeAddress. It is
	// zero before the grant, and for an unmanaged master.
	Master      Container `json:"master,omitzero"`
	Diagnostics string    `json:"diagnostics,omitempty"`
	Started     time.Time `json:"started,omitzero"`
	Finished    time.Time `json:"finished,omitzero"`
}
