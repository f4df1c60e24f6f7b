package spec

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file has the keys that say how a running service is checked, stopped, replaced and logged.

// Restart says which ends of a command lead to another run.
type Restart string

// The restart policies.
const (
	RestartOnFailure Restart = "on_failure"
	RestartAlways    Restart = "always"
	// RestartNever runs a command at most once, even if the cluster is to blame for its end.
	RestartNever Restart = "never"
)

// Gang says whether a service's instances start together, and whether they fail together too.
type Gang uint8

// The kinds of gang, which a spec writes as false, true and {restart: all}.
const (
	NoGang Gang = iota
	GangStartsTogether
	GangRestartsTogether
)

type gangObject struct {
	Restart string `json:"restart" yaml:"restart"`
}

// MarshalYAML writes the gang as a spec does.
func (g Gang) MarshalYAML() (any, error) {
	if g == GangRestartsTogether {
		return gangObject{"all"}, nil
	}
	return g == GangStartsTogether, nil
}

// MarshalJSON writes the gang as a spec does.
func (g Gang) MarshalJSON() ([]byte, error) {
	written, _ := g.MarshalYAML()
	return json.Marshal(written)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (g *Gang) UnmarshalJSON(data []byte) error {
	var object gangObject
	if json.Unmarshal(data, &object) == nil && object.Restart == "all" {
		*g = GangRestartsTogether
		return nil
	}
	var together bool
	err := json.Unmarshal(data, &together)
	if *g = NoGang; together {
		*g = GangStartsTogether
	}
	return err
}

// Port is a fixed port's number, or the name of one of a service's Ports.
type Port struct {
	Number int
	Name   string
}

// IsZero reports whether the port is unset.
func (p Port) IsZero() bool { return p == Port{} }

func (p Port) String() string {
	if p.Name != "" {
		return p.Name
	}
	return strconv.Itoa(p.Number)
}

// MarshalYAML writes the name or the number.
func (p Port) MarshalYAML() (any, error) {
	if p.Name != "" {
		return p.Name, nil
	}
	return p.Number, nil
}

// MarshalJSON writes the name or the number.
func (p Port) MarshalJSON() ([]byte, error) {
	written, _ := p.MarshalYAML()
	return json.Marshal(written)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Port) UnmarshalJSON(data []byte) error {
	if *p = (Port{}); json.Unmarshal(data, &p.Name) == nil {
		return nil
	}
	return json.Unmarshal(data, &p.Number)
}

// PortPrefix starts the name of each variable that holds one of a service's Ports.
const PortPrefix = "BOBBIN_PORT_"

// PortVariable returns the name of the variable that holds one of a service's Ports.
func PortVariable(name string) string {
	return PortPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Check is a service's ready or live check. Exactly one of Port, Command and Script is set.
type Check struct {
	// Port must accept a connection on the instance's host.
	Port Port `json:"port,omitzero" yaml:"port,omitempty"`
	// HTTP, with Port, is a path whose GET must succeed.
	HTTP string `json:"http,omitempty" yaml:"http,omitempty"`
	// Command or Script must exit 0, run inside the instance's container.
	Command  []string `json:"command,omitempty" yaml:"command,omitempty"`
	Script   string   `json:"script,omitempty" yaml:"script,omitempty"`
	Interval Duration `json:"interval" yaml:"interval"`
	// Timeout, in a ready check, fails an instance that has not once been ready in this time, and zero
	// waits for ever. In a live check it bounds one try.
	Timeout Duration `json:"timeout,omitzero" yaml:"timeout,omitempty"`
	// Failures is how many tries in a row must fail for a ready instance to be so no longer, or for a
	// live one to be replaced.
	Failures int `json:"failures" yaml:"failures"`
}

// NewReady returns a ready check with every default set, and nothing to check.
func NewReady() *Check { return &Check{Interval: Duration{500 * time.Millisecond}, Failures: 3} }

// NewLive returns a live check with nothing to check, and every default but that of Timeout, which follows Interval.
func NewLive() *Check { return &Check{Interval: Duration{10 * time.Second}, Failures: 3} }

// UnmarshalJSON gives Failures its default, since stored specs before version 3 lack it.
func (c *Check) UnmarshalJSON(data []byte) error {
	type plain Check
	*c = *NewReady()
	return decodeStrictly(data, (*plain)(c))
}

// Stop is how the master ends an instance. It leaves the endpoints, and after Delay its agent runs
// Script, sends Signal and waits for up to Grace.
type Stop struct {
	Delay Duration `json:"delay" yaml:"delay"`
	// Script, too, may take up to Grace.
	Script string `json:"script,omitempty" yaml:"script,omitempty"`
	// Signal is one of Signals.
	Signal string   `json:"signal" yaml:"signal"`
	Grace  Duration `json:"grace" yaml:"grace"`
}

// Signals are those that a Stop may send.
var Signals = []string{"TERM", "INT", "QUIT", "HUP", "USR1", "USR2", "KILL"}

// NewStop returns the default stop of a service. Only one with endpoints has clients to wait for,
// and a gang that stops together is its own client.
func NewStop(s *Service) *Stop {
	stop := &Stop{Signal: "TERM", Grace: Duration{10 * time.Second}}
	if len(s.Ports) > 0 && s.Gang != GangRestartsTogether {
		stop.Delay.Duration = time.Second
	}
	return stop
}

// Update is how a service's instances are replaced.
type Update struct {
	MaxUnavailable int `json:"max_unavailable" yaml:"max_unavailable"`
	// Timeout is how long a new instance has to get a container and be ready.
	Timeout Duration `json:"timeout" yaml:"timeout"`
	// MinReady is how long a new instance must have been ready before the next may go.
	MinReady Duration `json:"min_ready" yaml:"min_ready"`
}

// UpdatePolicy returns the service's Update, or the default one. Without a ready check, only time can
// tell a command that runs from one that is about to fail.
func (s *Service) UpdatePolicy() Update {
	if s.Update != nil {
		return *s.Update
	}
	update := Update{MaxUnavailable: 1, Timeout: Duration{5 * time.Minute}}
	if s.Ready == nil {
		update.MinReady.Duration = 2 * time.Second
	}
	return update
}

// Logs is how a container's stdout and stderr are rotated.
type Logs struct {
	MaxSize Size `json:"max_size" yaml:"max_size"`
	// Keep is how many full files of each are kept, beside the one being written.
	Keep int `json:"keep" yaml:"keep"`
}

// NewLogs returns the default rotation.
func NewLogs() *Logs { return &Logs{MaxSize: 100 << 20, Keep: 5} }

// HasAgent reports whether the service's command runs under the agent that checks and stops it. A
// service with tasks has a worker instead.
func (s *Service) HasAgent() bool {
	return s.Ready != nil || s.Stop != nil || s.Logs != nil || s.Results != nil && s.Tasks == nil
}

// AwaitsPeers reports whether an instance's agent holds its command back until the master says that
// the whole gang may run.
func (s *Service) AwaitsPeers() bool {
	return s.Gang == GangRestartsTogether || s.Gang == GangStartsTogether && len(s.Ports) > 0
}

// NeedsStop reports whether the service has a Stop even if its spec gives none.
func (s *Service) NeedsStop() bool { return len(s.Ports) > 0 || s.Live != nil || s.AwaitsPeers() }

// Checks returns those of the ready and live checks that the service has.
func (s *Service) Checks() []*Check {
	return slices.DeleteFunc([]*Check{s.Ready, s.Live}, func(check *Check) bool { return check == nil })
}
