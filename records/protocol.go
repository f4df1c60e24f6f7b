package records

// AnyLocation is the location of the Ask that holds a request id's total.
const AnyLocation = "*"

// DefaultRack is the rack of a host that the cluster's topology does not place.
const DefaultRack = "/default-rack"

// Token is a credential issued by a resource manager.
type Token struct {
	Identifier []byte `json:"identifier,omitempty"`
	Password   []byte `json:"password,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Service    string `json:"service,omitempty"`
}

// IsZero reports whether there is no token.
func (t Token) IsZero() bool { return len(t.Identifier) == 0 && len(t.Password) == 0 }

// String names the kind only, which keeps the secret out of logs.
func (t Token) String() string { return "token(" + t.Kind + ")" }

// GoString is String.
func (t Token) GoString() string { return t.String() }

// NodeToken lets a master call one node manager.
type NodeToken struct {
	Node  NodeID `json:"node"`
	Token Token  `json:"token"`
}

// RegisterRequest tells clients, through the application's report, where the master listens.
type RegisterRequest struct {
	Host        string `json:"host,omitempty"`
	Port        int    `json:"port,omitempty"`
	TrackingURL string `json:"trackingUrl,omitempty"`
}

// Registration is the reply to a RegisterRequest.
type Registration struct {
	// Maximum is the largest container on offer. It names every known resource.
	Maximum Resource `json:"maximum"`
	Queue   string   `json:"queue,omitempty"`
	// Previous lists the running containers of earlier attempts.
	Previous   []Container `json:"previous,omitempty"`
	NodeTokens []NodeToken `json:"nodeTokens,omitempty"`
	// Blacklist is the hosts and racks that earlier attempts left blacklisted. It carries over when
	// the application keeps its containers, unless the resource manager has restarted since.
	Blacklist []string `json:"blacklist,omitempty"`
	// BlacklistKnown is false if the cluster would not say what carried over, as YARN will not to a
	// master under Kerberos.
	BlacklistKnown bool `json:"blacklistKnown,omitempty"`
	// IgnoresVCores means that the scheduler counts memory alone, as YARN's Capacity scheduler does
	// by default. It would never answer an update that changes only vcores.
	IgnoresVCores bool `json:"ignoresVCores,omitempty"`
}

// Ask is one row in the resource manager's table of what a master wants, which YARN calls a
// ResourceRequest. Count is a total and not a change: it replaces the count for (Priority,
// RequestID, Location). A zero count at AnyLocation deletes every row of the request id.
type Ask struct {
	Priority  int   `json:"priority"`
	RequestID int64 `json:"requestId"`
	// Location is a host, a rack or AnyLocation.
	Location string   `json:"location"`
	Count    int      `json:"count"`
	Resource Resource `json:"resource"`
	// Strict is YARN's relaxLocality=false. Nothing is granted for this row by itself, but only for
	// the rows of racks or hosts within its location.
	Strict bool   `json:"strict,omitempty"`
	Label  string `json:"label,omitempty"`
	// AllocationTags and Constraints make the ask what YARN calls a SchedulingRequest, whose
	// Location is AnyLocation. One of YARN's handlers takes its Count for a total, and the other for
	// an addition. So send each request id once, and after that only with a Count of zero.
	AllocationTags []string     `json:"allocationTags,omitempty"`
	Constraints    []Constraint `json:"constraints,omitempty"`
	Opportunistic  bool         `json:"opportunistic,omitempty"`
}

// IsConstrained reports whether the ask has allocation tags or constraints. Such asks cannot share
// a heartbeat with others, because YARN's Capacity scheduler would drop them in silence.
func (a Ask) IsConstrained() bool { return len(a.AllocationTags)+len(a.Constraints) > 0 }

// UnplacedAsk says that the resource manager has given up on some containers of a constrained ask.
type UnplacedAsk struct {
	RequestID int64 `json:"requestId"`
	Count     int   `json:"count"`
	// FoundNode means that a node met the constraints, but the scheduler would not grant room there.
	FoundNode bool `json:"foundNode,omitempty"`
}

// NodeFailure reports that a node failed the application.
type NodeFailure struct {
	Node NodeID `json:"node"`
	// Resource is the named resource that failed. Empty means the whole node.
	Resource string `json:"resource,omitempty"`
}

// AllocateRequest is a master's heartbeat.
type AllocateRequest struct {
	// ResponseID is 0 after registering, and then that of the latest response. A request that
	// repeats the previous id is taken for a retry: its body is ignored, and the last response is
	// sent again.
	ResponseID int32         `json:"responseId"`
	Progress   float64       `json:"progress"`
	Asks       []Ask         `json:"asks,omitempty"`
	Release    []ContainerID `json:"release,omitempty"`
	// BlacklistAdd and BlacklistRemove name hosts or racks.
	BlacklistAdd    []string          `json:"blacklistAdd,omitempty"`
	BlacklistRemove []string          `json:"blacklistRemove,omitempty"`
	Updates         []ContainerUpdate `json:"updates,omitempty"`
	// TrackingURL, if set, replaces the one that the master registered.
	TrackingURL string `json:"trackingUrl,omitempty"`
	// NodeFailures reach the embedded cluster only: YARN has no such field.
	NodeFailures []NodeFailure `json:"nodeFailures,omitempty"`
}

// AllocateResponse is all that happened since the last heartbeat.
type AllocateResponse struct {
	ResponseID int32             `json:"responseId"`
	Granted    []Container       `json:"granted,omitempty"`
	Completed  []ContainerStatus `json:"completed,omitempty"`
	// Updated and RefusedUpdates answer AllocateRequest.Updates.
	Updated        []UpdatedContainer `json:"updated,omitempty"`
	RefusedUpdates []RefusedUpdate    `json:"refusedUpdates,omitempty"`
	Unplaced       []UnplacedAsk      `json:"unplaced,omitempty"`
	// Previous lists containers of earlier attempts found after registration.
	Previous     []Container `json:"previous,omitempty"`
	UpdatedNodes []Node      `json:"updatedNodes,omitempty"`
	NodeTokens   []NodeToken `json:"nodeTokens,omitempty"`
	// MasterToken replaces the master's token when set. Clients switch by themselves.
	MasterToken Token      `json:"masterToken,omitzero"`
	Preemption  Preemption `json:"preemption,omitzero"`
	// Headroom is how much more the application could be granted now.
	Headroom  Resource `json:"headroom"`
	NodeCount int      `json:"nodeCount"`
	// Maximum, when set, replaces Registration.Maximum. YARN never sets it.
	Maximum Resource `json:"maximum,omitzero"`
	// Shutdown asks the master to end.
	Shutdown bool `json:"shutdown,omitempty"`
}

// Preemption is notice that the cluster will take containers back.
type Preemption struct {
	// Strict containers will go whatever the master does.
	Strict []ContainerID `json:"strict,omitempty"`
	// Negotiable containers will go unless the master frees as much elsewhere.
	Negotiable []ContainerID `json:"negotiable,omitempty"`
	// Withdrawn containers were under notice, and may stay after all.
	Withdrawn []ContainerID `json:"withdrawn,omitempty"`
}

// FinishRequest ends an application with a result.
type FinishRequest struct {
	Status      FinalStatus `json:"status"`
	Diagnostics string      `json:"diagnostics,omitempty"`
}
