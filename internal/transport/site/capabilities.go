package site

// Capabilities says what a cluster can do, where clusters differ. Code that uses a transport asks
// these questions, and never which kind of cluster it has.
type Capabilities struct {
	// PushesNews means that a master can wait in AwaitNews until the resource manager has something
	// for it. Without that, a master learns of grants and exits only by polling.
	PushesNews bool
	// DelaysExits means that a node can hold back the report of one container's exit for a second
	// after reporting another's. A master that wants to know sooner has to ask the node.
	DelaysExits bool
	// AbortsUnreportedContainers means that a master's death aborts the containers that it has only
	// just launched, and that the resource manager does not say whether one had finished.
	AbortsUnreportedContainers bool
	// CountsNodeFailures means that the resource manager takes masters' reports of failing nodes.
	// Without that, a master can only blacklist a node for its own application.
	CountsNodeFailures bool
	// ChangesNodes means that a client can add, drain, exclude and remove nodes.
	ChangesNodes bool
	// AggregatesLogs means that nodes can be configured to move an ended application's logs to a
	// shared filesystem, where a reader then has to look for them.
	AggregatesLogs bool
	// HidesLogSubfolders means that nodes neither list nor aggregate the files in subfolders of a
	// container's log folder.
	HidesLogSubfolders bool
	// ProvidesStaging means that the resource manager names a staging folder, which no other cluster
	// uses. Without that, the client picks a folder from Hadoop's configuration.
	ProvidesStaging bool
	// RemoteNodes means that the nodes are Linux machines across a network, shared with other users.
	// A program has to be built for them and is worth caching, and they must be polled gently.
	RemoteNodes bool
	// NeedsHadoopLogin means that a container can reach the cluster only if it is sent Hadoop's
	// configuration and the submitter's name, or with Kerberos the submitter's delegation tokens.
	NeedsHadoopLogin bool
	// ChecksVirtualMemory means that nodes can be configured to kill a container for the address
	// space that it maps. Config.FitGoProgram allows for that.
	ChecksVirtualMemory bool
	// LimitsAttempts means that the resource manager lowers an application's number of attempts to
	// a limit of its own, and does not say so.
	LimitsAttempts bool
	// SetsTagLimits means that a site can change how many tags an application may have, and how
	// long each may be. Without that, YARN's defaults hold.
	SetsTagLimits bool
	// RunsImages means that nodes can be configured to run a container in the Docker or runC image
	// that its YARN_CONTAINER_RUNTIME_ variables name.
	RunsImages bool
}

// Capabilities returns those of the transport that c.Cluster selects. It makes no network call, and
// does not need a resolved configuration.
func (c Config) Capabilities() Capabilities {
	if c.Cluster == YARN {
		return Capabilities{
			DelaysExits: true, AbortsUnreportedContainers: true, AggregatesLogs: true, HidesLogSubfolders: true, RemoteNodes: true,
			NeedsHadoopLogin: true, ChecksVirtualMemory: true, LimitsAttempts: true, SetsTagLimits: true, RunsImages: true,
		}
	}
	return Capabilities{PushesNews: true, CountsNodeFailures: true, ChangesNodes: true, ProvidesStaging: true}
}
