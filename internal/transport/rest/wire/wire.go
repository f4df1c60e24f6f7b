// Package wire is what the embedded cluster's server and its client must agree on beyond package
// records: paths, envelopes, credentials and error codes. docs/openapi.yaml describes the same.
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

// The roots of the routes. A node's routes follow its web address, which ends in NodesRoot/HOST.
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

// Applications answers a listing.
type Applications struct {
	Applications []records.Application `json:"applications,omitempty"`
}

// Attempts answers a listing.
type Attempts struct {
	Attempts []records.Attempt `json:"attempts,omitempty"`
}

// Containers answers a listing.
type Containers struct {
	Containers []records.ContainerReport `json:"containers,omitempty"`
}

// Nodes answers a listing.
type Nodes struct {
	Nodes []records.Node `json:"nodes,omitempty"`
}

// NodeSpec describes a logical node to add. Without a name it gets the next free one.
type NodeSpec struct {
	Name     string           `json:"name,omitempty"`
	Rack     string           `json:"rack,omitempty"`
	Label    string           `json:"label,omitempty"`
	Capacity records.Resource `json:"capacity"`
}

// Pools answers a listing.
type Pools struct {
	Pools []records.Pool `json:"pools,omitempty"`
}

// LogFiles answers a listing.
type LogFiles struct {
	Files []records.LogFile `json:"files,omitempty"`
}

// AppState is YARN's body for reading and changing an application's state.
type AppState struct {
	State       records.ApplicationState `json:"state"`
	Diagnostics string                   `json:"diagnostics,omitempty"`
}

// MasterToken is what an unmanaged master needs to register.
type MasterToken struct {
	Attempt records.AttemptID `json:"attempt"`
	Token   records.Token     `json:"token"`
}

// News says whether a heartbeat would bring something.
type News struct {
	News bool `json:"news"`
}

// Finished says whether the result is recorded.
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

// Revision sums up the parts of a report whose change ends a long poll.
func Revision(app records.Application) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s %q %d %q", app.State, app.Attempt, app.Host, app.Port, app.Diagnostics))
	return hex.EncodeToString(sum[:8])
}

// Credential writes a token for the Authorization header: its two parts as JSON has them, joined
// by a dot.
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
