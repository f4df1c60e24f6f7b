package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// privateHeadroom is the room that each private node has beyond what the spec needs. It is for
// containers that a job requests while it runs, and for all those of a user's own master.
var privateHeadroom = records.Resource{MemoryMiB: 64 << 10, VCores: 64}

// runPrivately runs a job on a cluster that lasts as long as it does.
func (c *cli) runPrivately(ctx context.Context, j *job, flags *runFlags) error {
	if os.Getenv("HADOOP_CONF_DIR") != "" && !flags.quiet {
		fmt.Fprintln(c.stderr, "Running on this machine. For the cluster in HADOOP_CONF_DIR, use --cluster yarn.")
	}
	dir, err := os.MkdirTemp("", "bobbin-run-")
	if err != nil {
		return err
	}
	err = c.runIn(ctx, dir, j, flags)
	if !errors.Is(err, errReported) {
		return errors.Join(err, os.RemoveAll(dir))
	}
	fmt.Fprintf(c.stderr, "The logs are kept in %s\n", filepath.Join(dir, "logs"))
	return err
}

func (c *cli) runIn(ctx context.Context, dir string, j *job, flags *runFlags) (err error) {
	private, err := cluster.Start(cluster.Options{
		Dir: dir, Nodes: nodesFor(j.spec), RM: rm.Config{Version: buildVersion().Version}, Logger: c.logger(hclog.Error),
	})
	if err != nil {
		return fmt.Errorf("start a private cluster: %w", err)
	}
	defer func() {
		c.disconnect()
		if closeErr := private.Close(); err == nil {
			err = closeErr
		}
	}()
	c.options.Cluster, c.options.Secret = private.URL, private.Secret
	rmClient, err := c.connect()
	if err != nil {
		return err
	}
	return c.run(ctx, rmClient, j, flags)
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
