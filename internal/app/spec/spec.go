// Package spec has the types that describe an application: its services, their
// sizes and their commands. It also has their defaults and limits, and the JSON
// form in which a spec travels to the master. It does no I/O: package specfile
// reads and checks the files that users write.
//
// A Spec that comes from specfile or from Decode is valid and has every default
// filled in, so its users need not check it again.
package spec

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/records"
)

// Limits on a spec. Input past them is refused before any work is done.
const (
	MaxServices    = 1000
	MaxInstances   = api.MaxContainers // of all services together
	MaxTasks       = 10_000_000        // of all services together
	MaxTaskRetries = 100
	MaxPorts       = 32 // of one service
	MinLogSize     = 1 << 10
	MaxKeptLogs    = 1000
	// MaxArgBytes bounds a script, an argument or an environment entry: Linux
	// passes no longer string to a process.
	MaxArgBytes = 128<<10 - 1
)

// Unlimited is the MaxRestarts that restarts a service for ever.
const Unlimited = -1

// Spec describes one application. With no services and no master script, it describes a master
// that runs nothing of its own and stays alive until it is shut down.
type Spec struct {
	Name        string   `json:"name" yaml:"name"`
	Queue       string   `json:"queue" yaml:"queue"`
	User        string   `json:"user,omitempty" yaml:"user,omitempty"` // the user to run as, if it is not the submitter
	NodeLabel   string   `json:"node_label,omitempty" yaml:"node_label,omitempty"`
	Tags        []string `json:"tags,omitempty" yaml:"tags,omitempty"`
	FileSystems []string `json:"file_systems,omitempty" yaml:"file_systems,omitempty"`
	MaxAttempts int      `json:"max_attempts" yaml:"max_attempts"`
	// AttemptWindow, if set, is how long a master's failure counts towards MaxAttempts.
	AttemptWindow Duration `json:"attempt_window,omitzero" yaml:"attempt_window,omitempty"`
	// Deadline, if set, is how long after its submission the cluster ends the application.
	Deadline Duration `json:"deadline,omitzero" yaml:"deadline,omitempty"`
	// Results, if set, is the folder for what the services produce: a URL, or an absolute path on the
	// submitter's machine.
	Results string `json:"results,omitempty" yaml:"results,omitempty"`
	// Skein has the master serve Skein's protocol, and gives every container the key to it.
	Skein bool `json:"skein,omitempty" yaml:"skein,omitempty"`
	// SkeinRules marks an application that came through Skein's driver, and so behaves as it would under Skein.
	SkeinRules bool                `json:"skein_rules,omitempty" yaml:"-"`
	ACLs       ACLs                `json:"acls,omitzero" yaml:"acls,omitempty"`
	Master     Master              `json:"master" yaml:"master"`
	Services   map[string]*Service `json:"services,omitempty" yaml:"services,omitempty"`
}

// New returns the spec of an empty master, with every default set.
func New() *Spec {
	return &Spec{
		Name:        "bobbin",
		Queue:       "default",
		MaxAttempts: 2,
		Master:      Master{Resources: Resources{Memory: 512, VCores: 1}, LogLevel: "info"},
		Services:    map[string]*Service{},
	}
}

// ServiceNames returns the services' names in sorted order.
func (s *Spec) ServiceNames() []string {
	return slices.Sorted(maps.Keys(s.Services))
}

// ACLs say who besides the owner may view or kill the application at the resource manager, and
// who may see its tracking page. They apply only when Enable is set; "*" means everyone.
type ACLs struct {
	Enable       bool     `json:"enable" yaml:"enable"`
	ViewUsers    []string `json:"view_users,omitempty" yaml:"view_users,omitempty"`
	ViewGroups   []string `json:"view_groups,omitempty" yaml:"view_groups,omitempty"`
	ModifyUsers  []string `json:"modify_users,omitempty" yaml:"modify_users,omitempty"`
	ModifyGroups []string `json:"modify_groups,omitempty" yaml:"modify_groups,omitempty"`
	UIUsers      []string `json:"ui_users,omitempty" yaml:"ui_users,omitempty"`
}

// Master describes the master's own container.
type Master struct {
	Resources Resources `json:"resources" yaml:"resources"`
	// Script, if set, runs beside the master, and its exit ends the application.
	Script string          `json:"script,omitempty" yaml:"script,omitempty"`
	Files  map[string]File `json:"files,omitempty" yaml:"files,omitempty"`
	Env    Env             `json:"env,omitempty" yaml:"env,omitempty"`
	// LogLevel is one of go-hclog's: trace, debug, info, warn, error or off.
	LogLevel string `json:"log_level" yaml:"log_level"`
	// Ports is where the master may listen. The zero value means any port.
	Ports PortRange `json:"ports,omitzero" yaml:"ports,omitempty"`
	// Security is taken out when the spec is submitted, so that no master stores or shows it.
	Security Security `json:"security,omitzero" yaml:"security,omitempty"`
}

// Security is the certificate for Skein's protocol and its key, each as PEM text or as the Source of a File.
// The zero value means the submitter's.
type Security struct {
	CertFile  string `json:"cert_file,omitempty" yaml:"cert_file,omitempty"`
	CertBytes string `json:"cert_bytes,omitempty" yaml:"cert_bytes,omitempty"`
	KeyFile   string `json:"key_file,omitempty" yaml:"key_file,omitempty"`
	KeyBytes  string `json:"key_bytes,omitempty" yaml:"key_bytes,omitempty"`
}

// Service is a set of containers that run the same command.
type Service struct {
	// Instances is the number of containers; with Tasks, the most at once.
	Instances int       `json:"instances" yaml:"instances"`
	Priority  int       `json:"priority" yaml:"priority"`
	Resources Resources `json:"resources" yaml:"resources"`
	// Exactly one of Script and Command is set.
	Script  string   `json:"script,omitempty" yaml:"script,omitempty"`
	Command []string `json:"command,omitempty" yaml:"command,omitempty"`
	Env     Env      `json:"env,omitempty" yaml:"env,omitempty"`
	// Files is keyed by the name in the container's working directory.
	Files   map[string]File `json:"files,omitempty" yaml:"files,omitempty"`
	Depends []string        `json:"depends,omitempty" yaml:"depends,omitempty"`
	// After names the services that must have finished and succeeded before this one starts.
	After []string `json:"after,omitempty" yaml:"after,omitempty"`
	// Ports names the free ports that each instance gets on its node.
	Ports []string `json:"ports,omitempty" yaml:"ports,omitempty"`
	Ready *Check   `json:"ready,omitempty" yaml:"ready,omitempty"`
	Live  *Check   `json:"live,omitempty" yaml:"live,omitempty"`
	// Stop is nil if the service's node stops it, with no grace to speak of.
	Stop *Stop `json:"stop,omitempty" yaml:"stop,omitempty"`
	// Update is nil if the spec gives none. UpdatePolicy has the defaults.
	Update *Update `json:"update,omitempty" yaml:"update,omitempty"`
	Logs   *Logs   `json:"logs,omitempty" yaml:"logs,omitempty"`
	Tasks  *Tasks  `json:"tasks,omitempty" yaml:"tasks,omitempty"`
	// Collect has the patterns of the files that are saved from each successful task or instance.
	Collect []string `json:"collect,omitempty" yaml:"collect,omitempty"`
	// Results is set in the specs that a master has resolved, if the service's results are saved.
	Results *ServiceResults `json:"-" yaml:"-"`
	// Rules is set, if at all, in the specs that a master has resolved.
	Rules InstanceRules `json:"-" yaml:"-"`
	// Control lets the service's containers change the application and read its spec. Without
	// it, their credential is good only for the store, their own work and read-only status.
	Control bool `json:"control,omitempty" yaml:"control,omitempty"`

	Restart Restart `json:"restart" yaml:"restart"`
	// MaxRestarts is how many failed instances are replaced, counted over all instances
	// together. The count covers the service's whole life, or only the last FailureWindow if
	// that is set.
	MaxRestarts   int      `json:"max_restarts" yaml:"max_restarts"`
	FailureWindow Duration `json:"failure_window,omitzero" yaml:"failure_window,omitempty"`
	// RestartDelay is the first step of the back-off between restarts.
	RestartDelay  Duration `json:"restart_delay" yaml:"restart_delay"`
	AllowFailures bool     `json:"allow_failures" yaml:"allow_failures"`

	// NodeLabel is the application's unless the service names its own.
	NodeLabel string   `json:"node_label,omitempty" yaml:"node_label,omitempty"`
	Nodes     []string `json:"nodes,omitempty" yaml:"nodes,omitempty"`
	Racks     []string `json:"racks,omitempty" yaml:"racks,omitempty"`
	// RelaxLocality is always true without Nodes or Racks.
	RelaxLocality bool `json:"relax_locality" yaml:"relax_locality"`
	// LocalityWait is how long a replacement waits for room on the node where its instance last
	// ran.
	LocalityWait Duration `json:"locality_wait" yaml:"locality_wait"`
	AntiAffinity bool     `json:"anti_affinity,omitempty" yaml:"anti_affinity,omitempty"`
	Gang         Gang     `json:"gang,omitempty" yaml:"gang,omitempty"`
	// AllocationTimeout is how long the service may wait for containers. Zero means for ever.
	AllocationTimeout Duration `json:"allocation_timeout,omitzero" yaml:"allocation_timeout,omitempty"`
}

// NewService returns a service with every default set, and nothing to run.
func NewService() *Service {
	return &Service{
		Instances:     1,
		Priority:      1,
		Resources:     Resources{VCores: 1},
		Restart:       RestartOnFailure,
		RestartDelay:  Duration{time.Second},
		RelaxLocality: true,
		LocalityWait:  Duration{5 * time.Second},
	}
}

// UnmarshalJSON gives the keys that are absent their defaults.
func (s *Service) UnmarshalJSON(data []byte) error {
	type plain Service
	*s = *NewService()
	return decodeStrictly(data, (*plain)(s))
}

// Resources is the size of a container.
type Resources struct {
	Memory Memory `json:"memory" yaml:"memory"`
	VCores int    `json:"vcores" yaml:"vcores"`
	GPUs   int    `json:"gpus,omitempty" yaml:"gpus,omitempty"`
	FPGAs  int    `json:"fpgas,omitempty" yaml:"fpgas,omitempty"`
	// Named holds any other resource, by the cluster's name for it.
	Named map[string]int64 `json:"named,omitempty" yaml:"named,omitempty"`
}

// Resource returns the same size in the cluster's terms.
func (r Resources) Resource() records.Resource {
	return records.Resource{MemoryMiB: int64(r.Memory), VCores: r.VCores, Named: units.NamedResources(r.GPUs, r.FPGAs, r.Named)}
}

// FileType says whether a file is unpacked on arrival.
type FileType string

// The file types.
const (
	TypeFile    FileType = "file"
	TypeArchive FileType = "archive"
)

// Visibility says who shares a node's cached copy of a file.
type Visibility string

// The visibilities.
const (
	VisibilityApplication Visibility = "application"
	VisibilityPrivate     Visibility = "private"
	VisibilityPublic      Visibility = "public"
)

// File is a file or archive placed in a container's working directory.
type File struct {
	// Source is a URL, or an absolute path on the submitter's machine.
	Source     string     `json:"source" yaml:"source"`
	Type       FileType   `json:"type" yaml:"type"`
	Visibility Visibility `json:"visibility" yaml:"visibility"`
	// Size and Timestamp, in Unix milliseconds, describe a remote source. If they are zero,
	// they are looked up.
	Size      int64 `json:"size,omitempty" yaml:"size,omitempty"`
	Timestamp int64 `json:"timestamp,omitempty" yaml:"timestamp,omitempty"`
	// Staged is set in the specs that a master holds.
	Staged *Staged `json:"staged,omitempty" yaml:"-"`
}

// Staged is a File as nodes fetch it.
type Staged struct {
	// File has no name.
	File records.LaunchFile `json:"file"`
	// Digest is equal for two files that give a container the same content.
	Digest string `json:"digest"`
}
