// Package wire holds what the embedded cluster's REST server and its client must agree on,
// beyond the types in package records: paths, the bodies of requests and replies, and how a
// token is written in a header. docs/openapi.yaml describes the same things.
package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

// The prefixes of the routes. NodeContainers is appended to a node's web address, which ends in
// NodesRoot/HOST.
const (
	YARNRoot       = "/ws/v1/cluster"
	ClusterRoot    = "/bobbin/v1/cluster"
	NodesRoot      = "/nodes"
	NodeContainers = "/bobbin/v1/containers"
)

// LongPoll is the longest that the server holds a request which waits for something.
const LongPoll = 30 * time.Second

// MaxBody bounds a request's body. It leaves room to release 100,000 containers in one heartbeat.
const MaxBody = 16 << 20

// NewApplication is a reserved id, with the largest container on offer.
type NewApplication struct {
	ID      records.ApplicationID `json:"id"`
	Maximum records.Resource      `json:"maximum"`
}

// Applications is the reply that lists applications.
type Applications struct {
	Applications []records.ApplicationReport `json:"applications,omitempty"`
}

// Attempts is the reply that lists an application's attempts.
type Attempts struct {
	Attempts []records.Attempt `json:"attempts,omitempty"`
}

// Containers is the reply that lists an application's containers.
type Containers struct {
	Containers []records.ContainerReport `json:"containers,omitempty"`
}

// Nodes is the reply that lists nodes.
type Nodes struct {
	Nodes []records.Node `json:"nodes,omitempty"`
}

// NodeSpec describes a logical node to add.
type NodeSpec struct {
	// Name is the host name. Empty means the first free one of node1, node2 and so on.
	Name string `json:"name,omitempty"`
	// Rack gets a leading slash if it has none. Empty means records.DefaultRack.
	Rack       string            `json:"rack,omitempty"`
	Label      string            `json:"label,omitempty"`
	Capacity   records.Resource  `json:"capacity"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Pools is the reply that lists pools.
type Pools struct {
	Pools []records.Pool `json:"pools,omitempty"`
}

// LogFiles is the reply that lists a container's logs.
type LogFiles struct {
	Files []records.LogFile `json:"files,omitempty"`
}

// AppState is YARN's body for reading and changing an application's state.
type AppState struct {
	State       records.ApplicationState `json:"state"`
	Diagnostics string                   `json:"diagnostics,omitempty"`
}

// AppQueue is YARN's body for moving an application, and the reply.
type AppQueue struct {
	Queue string `json:"queue"`
}

// AppPriority is the body for changing an application's priority, and the reply.
type AppPriority struct {
	Priority int32 `json:"priority"`
}

// MasterToken is what an unmanaged master needs to register.
type MasterToken struct {
	Attempt records.AttemptID `json:"attempt"`
	Token   records.Token     `json:"token"`
}

// News tells a waiting master whether its next heartbeat would bring something.
type News struct {
	News bool `json:"news"`
}

// Finished tells a master whether the cluster has recorded its application's result.
type Finished struct {
	Unregistered bool `json:"unregistered"`
}

// StartBatch asks one node to start containers.
type StartBatch struct {
	Starts []Start `json:"starts"`
}

// Start is one container and what to run in it.
type Start struct {
	Container records.Container `json:"container"`
	Launch    records.Launch    `json:"launch"`
}

// IDBatch names containers of one node.
type IDBatch struct {
	IDs []records.ContainerID `json:"ids"`
}

// Results answers a batch, with one entry for each of its containers, in order.
type Results struct {
	Results []Result `json:"results"`
}

// Result is a node's answer for one container. An empty one is a success.
type Result struct {
	Status *records.ContainerStatus `json:"status,omitempty"`
	Error  *httpapi.Error           `json:"error,omitempty"`
}

// Revision is a hash of the parts of a report that clients wait on. A client sends the revision
// that it has, and the server holds the reply until the report's differs.
func Revision(app records.ApplicationReport) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s %q %d %q", app.State, app.Attempt, app.Host, app.Port, app.Diagnostics))
	return hex.EncodeToString(sum[:8])
}

// Credential writes a token for the Authorization header: its identifier and its password, each
// in base64, joined by a dot.
func Credential(token records.Token) string {
	return base64.StdEncoding.EncodeToString(token.Identifier) + "." + base64.StdEncoding.EncodeToString(token.Password)
}

// ParseCredential reverses [Credential].
func ParseCredential(credential string) (token records.Token, ok bool) {
	identifier, password, found := strings.Cut(credential, ".")
	var identifierErr, passwordErr error
	token.Identifier, identifierErr = base64.StdEncoding.DecodeString(identifier)
	token.Password, passwordErr = base64.StdEncoding.DecodeString(password)
	return token, found && identifierErr == nil && passwordErr == nil
}
