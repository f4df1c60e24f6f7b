package api

import (
	"fmt"
	"strings"
	"time"
)

// MaxFailureBytes bounds an AgentReport's Failure.
const MaxFailureBytes = 500

// Words about an agent's container that the pages look for.
const (
	// LiveCheckFailed begins an AgentReport's Failure, and BeforeCheckOutput the part of it that the check printed.
	LiveCheckFailed   = "the live check failed"
	BeforeCheckOutput = "; its output: "
	// NeverReady begins the diagnostics of a container that its ready check has timed out.
	NeverReady = "was not ready within"
	// GenerationStarts is the note in a member's stderr that comes before each generation but the first.
	GenerationStarts = "generation %d starts"
)

// AgentReport is all that a container's agent has to tell. Each replaces the one before, so repeating
// one is harmless.
type AgentReport struct {
	// Ports are the instance's, in the order of the service's.
	Ports []int `json:"ports,omitempty"`
	// Generation is the gang's generation that the rest is about. From the first report that names
	// it, no process of an earlier generation is left.
	Generation int `json:"generation"`
	// Ready is absent until the command has started and its ready check, if it has one, has passed once.
	Ready *bool `json:"ready,omitempty"`
	// Failure says why the live check has given up on the command.
	Failure string `json:"failure,omitempty"`
	// Exit is the last time that the command of a gang that restarts together ended by itself.
	Exit *CommandExit `json:"exit,omitempty"`
}

// CommandExit is the end of a command whose container lives on.
type CommandExit struct {
	Generation int `json:"generation"`
	// Code is 128 and the signal's number, if one ended it.
	Code int `json:"code"`
	// Time is by the node's clock. Of several members that fail, the earliest is to blame.
	Time time.Time `json:"time"`
}

// Order is what an agent is to do with its command.
type Order string

// The orders.
const (
	// OrderPrepare stops the command of an earlier generation, if one runs. The agent then takes fresh
	// ports, reports the new generation, and waits.
	OrderPrepare Order = "prepare"
	// OrderRun starts the command, unless it has been started in this generation.
	OrderRun Order = "run"
	// OrderExit stops the command, if it runs, and ends the container with the command's exit code.
	OrderExit Order = "exit"
	// OrderAbandon stops a worker's run of a task, because another run of it has succeeded.
	OrderAbandon Order = "abandon"
)

// Orders is what the master wants of a container's agent.
type Orders struct {
	// Version changes whenever Order, Generation or Task does.
	Version    int64 `json:"version"`
	Order      Order `json:"order"`
	Generation int   `json:"generation"`
	// WorldSize and Peers come with a gang's OrderRun. Peers has the host and first port of each
	// member, by index, and is empty if the service has no ports.
	WorldSize int      `json:"worldSize,omitempty"`
	Peers     []string `json:"peers,omitempty"`
	// Task comes with OrderAbandon.
	Task *int `json:"task,omitempty"`
}

// Endpoint is one port of one ready instance.
type Endpoint struct {
	// Instance is a name such as web_0.
	Instance  string `json:"instance"`
	Service   string `json:"service"`
	Index     int    `json:"index"`
	Container string `json:"container"`
	// Name is the port's, in the spec.
	Name string `json:"name"`
	Host string `json:"host"`
	Port int    `json:"port"`
}

// Address returns the host and port as a dialer takes them.
func (e Endpoint) Address() string {
	if strings.Contains(e.Host, ":") {
		return fmt.Sprintf("[%s]:%d", e.Host, e.Port)
	}
	return fmt.Sprintf("%s:%d", e.Host, e.Port)
}

// EndpointList answers a listing of endpoints.
type EndpointList struct {
	// Endpoints are in order of service, index and the service's ports.
	Endpoints []Endpoint `json:"endpoints"`
	// Missing counts the instances that are wanted and are not listed.
	Missing int `json:"missing"`
	// Version changes whenever the rest does, and means the same to every attempt.
	Version int64 `json:"version"`
}
