package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// defaultNodeSize is the capacity of a node unless flags say otherwise.
var defaultNodeSize = spec.Resources{Memory: 8 << 10, VCores: 8}

func (c *cli) clusterCommand() *cobra.Command {
	options := cluster.Options{Served: true, DescribeCause: ending.DescribeCause, RM: rm.Config{Version: buildVersion().Version}}
	size := sizeFlags{defaultNodeSize}
	var nodes int
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Serve a cluster on this machine",
		Long: `Serve a cluster of logical nodes on this machine until Ctrl-C, and print its URL.
Your other bobbin commands find it by themselves.`,
		Args:              argumentCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case nodes < 0 || nodes > rm.MaxNodes:
				return usagef("--nodes must be from 0 to %d", rm.MaxNodes)
			case options.RM.Retain < 1:
				return usagef("--retain must be at least 1")
			}
			options.Nodes = cluster.Uniform(nodes, size.Resource())
			return c.serveCluster(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8088", "loopback `ADDRESS` to serve on; port 0 picks a free one")
	flags.StringVar(&options.Dir, "dir", "", "`FOLDER` for logs, staged files and ended applications (default bobbin/cluster in your cache folder)")
	flags.IntVar(&nodes, "nodes", 3, "number of nodes")
	size.register(flags, "node-", "node")
	flags.StringVar(&options.ConfigFile, "config", "", "pools and scheduling policy, in YAML or a Fair scheduler allocation `FILE`; it is read again when it changes")
	flags.IntVar(&options.RM.Retain, "retain", rm.DefaultRetain, "ended applications to keep, with their logs")
	flags.BoolVar(&options.NoAuth, "no-auth", false, "let every local program in without the secret, as YARN's REST clients expect")
	return c.withJSON(cmd)
}

func (c *cli) serveCluster(ctx context.Context, options cluster.Options) error {
	if options.ConfigFile != "" {
		if _, err := config.Load(options.ConfigFile); err != nil {
			return usageError{err}
		}
	}
	if options.Dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return usagef("name the cluster's folder with --dir: %w", err)
		}
		options.Dir = filepath.Join(cache, "bobbin", "cluster")
	}
	options.Logger = c.logger(hclog.Info)
	// While this cluster runs there are no private runs, which would otherwise do this.
	defer c.sweepRunsMeanwhile()()
	served, err := cluster.Start(options)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; is a cluster running already? --listen picks another address", err)
	case errors.Is(err, records.ErrInvalid):
		return usageError{err}
	case err != nil:
		return err
	}
	return errors.Join(c.announceAndWait(ctx, served, options), served.Close())
}

// announceAndWait lets the user's other commands find the cluster until it fails or ctx ends.
func (c *cli) announceAndWait(ctx context.Context, served *cluster.Cluster, options cluster.Options) error {
	file, withdraw, err := site.Announce(strings.TrimPrefix(served.URL, "http://"), served.Secret)
	if err != nil {
		return fmt.Errorf("write the cluster's secret: %w", err)
	}
	defer withdraw()
	options.Logger.Info("serving", "url", served.URL, "secret_file", file)
	err = c.print(struct {
		URL string `json:"url"`
		Dir string `json:"dir"`
	}{served.URL, options.Dir}, func(w io.Writer) { row(w, served.URL) })
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-served.Failed():
		}
	}
	return err
}
