package rm

import (
	"cmp"
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// Defaults, which are YARN's.
const (
	DefaultExpiry      = 10 * time.Minute
	DefaultRetain      = 1000
	defaultMaxAttempts = 2
	defaultTokenLife   = 24 * time.Hour
	defaultTokenGrace  = 15 * time.Minute
)

// Limits on what callers send, which are YARN's too.
const (
	maxLiveApplications = 10_000
	maxTags             = 10
	maxTagLength        = 100
	maxDiagnosticsBytes = 64 << 10
)

// These are the most that a time.Duration can hold.
const (
	maxLifetimeSeconds = math.MaxInt64 / int64(time.Second)
	maxWindowMillis    = math.MaxInt64 / int64(time.Millisecond)
)

// keptAttempts is how many earlier attempts are remembered of an application whose attempt window lets
// it have any number. All are stored again with each change.
const keptAttempts = 100

// Config is a resource manager's settings. The zero value works.
type Config struct {
	Policy scheduler.Config
	// Minimum is the least size of a container. Memory and vcores are rounded
	// up to a multiple of it. The default is 1 MiB and 1 vcore.
	Minimum records.Resource
	// MasterExpiry and NodeExpiry are how long a master and a node may be silent.
	// ContainerExpiry is how long a master has to start a container that it was granted.
	MasterExpiry, ContainerExpiry, NodeExpiry time.Duration
	// TokenLife is how often masters get a new token, and TokenGrace how long the old one still
	// works.
	TokenLife, TokenGrace time.Duration
	// Retain is how many ended applications are remembered.
	Retain int
	// User owns the applications that are submitted without a name.
	User string
	// Address is the cluster's host:port, from which nodes' web addresses derive.
	Address string
	// Version and Staging are reported by Info.
	Version, Staging string
	// Key signs tokens. New draws a random one; NewCore uses it as it is.
	Key []byte
	// Recovered is what an earlier run of the cluster stored, oldest first.
	Recovered []store.Record
	// AwaitStore hides each change that Effects.Save carries, until the driver calls Core.Stored.
	AwaitStore bool
	Observer   Observer
}

// Observer lets a test watch masters. Its functions are optional. They run
// inside the core, and must not call it.
type Observer struct {
	// Heartbeat sees each heartbeat that takes effect. It does not see one that is refused or
	// is a repeat.
	Heartbeat func(records.AttemptID, records.AllocateRequest)
	// Finish sees what a master still had when it unregistered.
	Finish func(records.ApplicationID, Holdings)
	// Master sees each master that the cluster launches.
	Master func(MasterLaunch)
	// Start sees each container that a master starts.
	Start func(records.Container)
	// End sees each container end, whether or not it was started.
	End func(records.ContainerID)
}

func (c Config) withDefaults() Config {
	c.Minimum = records.Resource{MemoryMiB: max(1, c.Minimum.MemoryMiB), VCores: max(1, c.Minimum.VCores)}
	c.MasterExpiry = cmp.Or(c.MasterExpiry, DefaultExpiry)
	c.ContainerExpiry = cmp.Or(c.ContainerExpiry, DefaultExpiry)
	c.NodeExpiry = cmp.Or(c.NodeExpiry, DefaultExpiry)
	c.TokenLife = cmp.Or(c.TokenLife, defaultTokenLife)
	c.TokenGrace = cmp.Or(c.TokenGrace, defaultTokenGrace)
	c.Retain = cmp.Or(c.Retain, DefaultRetain)
	c.User = cmp.Or(c.User, "bobbin")
	c.Address = cmp.Or(c.Address, "localhost:8088")
	return c
}

// nodeAddress is where a node's routes are served: all nodes share the cluster's listener.
func (c Config) nodeAddress(id records.NodeID) string { return c.Address + "/nodes/" + id.Host() }
