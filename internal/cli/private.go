package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/embedded/rundir"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// privateHeadroom is the room that each private node has beyond what the spec needs. It is for
// containers that a job requests while it runs, and for all those of a user's own master.
var privateHeadroom = records.Resource{MemoryMiB: 64 << 10, VCores: 64}

// privateNodes is how many nodes a private cluster has if no spec sizes it.
const privateNodes = 3

// runPrivately runs a job on a cluster that lasts as long as it does.
func (c *cli) runPrivately(ctx context.Context, j *job, flags *runFlags) error {
	if !flags.quiet {
		c.mentionYARN()
	}
	if j.once != "" {
		return c.runPrivatelyOnce(ctx, j, flags)
	}
	run := func(dir string) error { return c.runIn(ctx, dir, j, flags) }
	return c.inRunFolder(run, func(logs string) string { return c.unshownOutput(logs, j) })
}

func (c *cli) mentionYARN() {
	if os.Getenv("HADOOP_CONF_DIR") != "" {
		fmt.Fprintln(c.stderr, "Running on this machine. For the cluster in HADOOP_CONF_DIR, use --cluster yarn.")
	}
}

// onPrivateCluster connects to a cluster that lasts as long as work does, for applications whose sizes
// are not known yet. Work may put files in the cluster's folder.
func (c *cli) onPrivateCluster(work func(dir string) error) error {
	c.mentionYARN()
	return c.inRunFolder(func(dir string) error {
		options := cluster.Options{Dir: dir, Nodes: cluster.Uniform(privateNodes, privateHeadroom)}
		return c.onCluster(options, func(*rmclient.Client) error { return work(dir) })
	}, func(string) string { return "" })
}

// inRunFolder gives work a folder for a private cluster. It keeps the logs there if work fails, or if
// unshownOutput names one of them.
func (c *cli) inRunFolder(work func(dir string) error, unshownOutput func(logs string) string) error {
	folder, err := rundir.Create(os.TempDir())
	if err != nil {
		return err
	}
	defer c.sweepRunsMeanwhile()()
	if root, ok := localStaging(c.options.Staging); ok {
		err = folder.StagesIn(filepath.Join(root, "applications"))
	}
	if err == nil {
		err = work(folder.Path)
	}
	if started, _ := os.ReadDir(folder.Logs()); len(started) == 0 {
		return errors.Join(err, folder.Remove())
	}
	if err == nil {
		unshown := unshownOutput(folder.Logs())
		if unshown == "" {
			return folder.Remove()
		}
		fmt.Fprintf(c.stderr, "Some output was not shown, such as %s.\n", unshown)
	}
	if keepErr := folder.KeepLogs(); keepErr != nil {
		fmt.Fprintf(c.stderr, "Could not tidy the run's folder: %v\n", keepErr)
	}
	fmt.Fprintf(c.stderr, "The logs are kept in %s\nA later run removes them after %d days.\n", folder.Logs(), rundir.KeepDays)
	return err
}

// sweepRunsMeanwhile starts to remove what earlier private runs left, and returns a func that waits
// for that to finish.
func (c *cli) sweepRunsMeanwhile() (wait func()) {
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		if err := rundir.Sweep(os.TempDir()); err != nil {
			c.logger(hclog.Warn).Debug("left some earlier runs' folders", "error", err)
		}
	})
	return sweeper.Wait
}

// localStaging returns the folder that --staging names, if that is on this machine.
func localStaging(location string) (dir string, ok bool) {
	address, err := filesystem.Resolve(nil, location)
	if location == "" || err != nil || address.Scheme != "file" {
		return "", false
	}
	return filesystem.Local{}.Path(address.Path), true
}

// unshownOutput returns the name of a log that the job wrote and run did not print, or "" if there
// is none. What cannot be read counts as one, since it may be.
func (c *cli) unshownOutput(dir string, j *job) (name string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		parts := strings.SplitN(path, "/", 3) // the application, the container and the file
		if err == nil && (entry.IsDir() || isEmpty(entry) || len(parts) == 3 && !c.leavesUnshown(j, parts[1], parts[2])) {
			return nil
		}
		name = parts[len(parts)-1]
		return fs.SkipAll
	})
	return name
}

func isEmpty(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Size() == 0
}

// leavesUnshown reports whether one of a container's logs is the user's, and is not one that run prints.
func (c *cli) leavesUnshown(j *job, container, file string) bool {
	id, _ := records.ParseContainerID(container)
	// On the embedded cluster, each attempt's first container is its master's.
	specMaster := id == records.NewContainerID(id.Attempt, 0, 1) && j.program == ""
	switch file {
	case stdoutFile, stderrFile:
		return c.json && (!specMaster || j.spec.Master.Script != "")
	case api.MasterLogFile:
		return !specMaster
	}
	return !logs.IsOwnFile(file)
}

func (c *cli) runIn(ctx context.Context, dir string, j *job, flags *runFlags) error {
	options := cluster.Options{Dir: dir, Nodes: nodesFor(j.spec)}
	if j.once != "" { // The next run with the key must find this one's application.
		options.Served, options.RM.Retain = true, keptRunsOfKey
	}
	return c.onCluster(options, func(rm *rmclient.Client) error { return c.run(ctx, rm, j, flags) })
}

// onCluster starts a private cluster, and ends it once work has returned.
func (c *cli) onCluster(options cluster.Options, work func(*rmclient.Client) error) (err error) {
	options.RM.Version, options.Logger = buildVersion().Version, c.logger(hclog.Error)
	private, err := cluster.Start(options)
	if err != nil {
		return fmt.Errorf("start a private cluster: %w", err)
	}
	defer func() {
		c.disconnect()
		if closeErr := private.Close(); err == nil {
			err = closeErr
		}
	}()
	c.options.Cluster, c.options.Secret, c.private = private.URL, private.Secret, true
	rmClient, err := c.connect()
	if err != nil {
		return err
	}
	return work(rmClient)
}

// nodesFor returns nodes on which the whole spec can run at once, with every
// host, rack and label that it names. They are logical, so size costs nothing.
func nodesFor(s *spec.Spec) []cluster.Node {
	capacity := privateHeadroom.Add(s.Master.Resources.Resource())
	named := map[string]cluster.Node{}
	type place struct{ rack, label string }
	wanted := map[place]int{{label: s.NodeLabel}: 1}
	places := []place{{label: s.NodeLabel}}
	for _, name := range s.ServiceNames() {
		service := s.Services[name]
		capacity = capacity.Add(service.Resources.Resource().Times(max(service.Instances, 1)))
		for _, host := range service.Nodes {
			named[host] = cluster.Node{Name: host, Label: service.NodeLabel}
		}
		count := 1
		if service.AntiAffinity {
			// One node is spare, so that the service still fits if a node is blacklisted.
			count = service.Instances + 1
		}
		racks := service.Racks
		if len(racks) == 0 {
			racks = []string{""}
		}
		for _, rack := range racks {
			where := place{rack, service.NodeLabel}
			if wanted[where] == 0 {
				places = append(places, where)
			}
			wanted[where] = max(wanted[where], count)
		}
	}
	// Named nodes come first, so that the others are not given their names.
	var nodes []cluster.Node
	for _, host := range slices.Sorted(maps.Keys(named)) {
		nodes = append(nodes, named[host])
	}
	for _, where := range places {
		room := max(0, rm.MaxNodes+1-len(nodes)) // Going one over the limit makes the cluster report the error.
		nodes = append(nodes, slices.Repeat([]cluster.Node{{Rack: where.rack, Label: where.label}}, min(wanted[where], room))...)
	}
	for i := range nodes {
		nodes[i].Capacity = capacity
	}
	return nodes
}
