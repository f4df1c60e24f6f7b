package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// nodeCounts counts the nodes in each state. A blacklisted node is counted as alive too.
type nodeCounts struct {
	Alive       int `json:"alive"`
	Dead        int `json:"dead"`
	Excluded    int `json:"excluded"`
	Blacklisted int `json:"blacklisted"`
}

func countNodes(nodes []records.Node) (counts nodeCounts) {
	for _, node := range nodes {
		switch node.State {
		case records.NodeNew, records.NodeRunning, records.NodeDecommissioning:
			counts.Alive++
			if len(node.BlacklistedFor) > 0 {
				counts.Blacklisted++
			}
		case records.NodeDecommissioned:
			counts.Excluded++
		default:
			counts.Dead++
		}
	}
	return counts
}

func (c *cli) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the cluster's nodes, or change those of a bobbin cluster",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			nodes, err := c.listNodes(cmd.Context())
			if err != nil {
				return err
			}
			counts := countNodes(nodes)
			return c.print(struct {
				Nodes  []records.Node `json:"nodes"`
				Counts nodeCounts     `json:"counts"`
			}{orEmpty(nodes), counts}, func(w io.Writer) {
				row(w, "NODE", "STATE", "RACK", "CONTAINERS", "MEMORY", "VCORES", "NOTES")
				for _, n := range nodes {
					row(w, n.ID, n.State.Word(), n.Rack, n.Containers, compactSize(n.Used.MemoryMiB)+"/"+compactSize(n.Capacity.MemoryMiB),
						fmt.Sprintf("%d/%d", n.Used.VCores, n.Capacity.VCores), nodeNotes(n))
				}
				fmt.Fprintf(w, "\n%d alive, %d dead, %d excluded, %d blacklisted\n", counts.Alive, counts.Dead, counts.Excluded, counts.Blacklisted)
			})
		},
	}
	cmd.AddCommand(c.nodesAddCommand(),
		c.nodeChangeCommand("drain", "Give nodes nothing new, and remove them once they are empty", (*rest.RM).DrainNode),
		c.nodeChangeCommand("exclude", "Give nodes nothing new until they are included again", (*rest.RM).ExcludeNode),
		c.nodeChangeCommand("include", "Let excluded or draining nodes back in", (*rest.RM).IncludeNode),
		c.nodeChangeCommand("remove", "Take nodes out now, ending their containers", (*rest.RM).RemoveNode))
	return c.withJSON(cmd)
}

func (c *cli) listNodes(ctx context.Context) ([]records.Node, error) {
	rm, err := c.connect()
	if err != nil {
		return nil, err
	}
	nodes, err := rm.Nodes(ctx)
	// Sorting shorter ids first puts node2 before node10.
	slices.SortFunc(nodes, func(a, b records.Node) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	return nodes, err
}

func nodeNotes(node records.Node) string {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(node.Capacity.Named)) {
		notes = append(notes, fmt.Sprintf("%s %d/%d", name, node.Used.Named[name], node.Capacity.Named[name]))
	}
	if len(node.Labels) > 0 {
		notes = append(notes, "label "+strings.Join(node.Labels, ","))
	}
	for _, name := range slices.Sorted(maps.Keys(node.Attributes)) {
		notes = append(notes, name+"="+node.Attributes[name])
	}
	if node.NonExclusive {
		notes = append(notes, "non-exclusive")
	}
	if slices.Contains(node.BlacklistedFor, "*") {
		notes = append(notes, "blacklisted")
	} else if len(node.BlacklistedFor) > 0 {
		notes = append(notes, "blacklisted for "+strings.Join(node.BlacklistedFor, ","))
	}
	if node.Health != "" {
		notes = append(notes, node.Health)
	}
	return strings.Join(notes, "; ")
}

// administer returns a client for the calls that change nodes, or an error if the cluster does not
// allow that.
func (c *cli) administer() (*rest.RM, error) {
	rm, err := c.connect()
	if err != nil {
		return nil, err
	}
	config := site.Config(rm.Options())
	if !config.Capabilities().ChangesNodes {
		return nil, errors.New(`only a bobbin cluster's nodes can be changed from here; on YARN, use "yarn rmadmin"`)
	}
	admin := rest.NewRM(config)
	c.onExit(func() { admin.Close() })
	return admin, nil
}

func (c *cli) nodesAddCommand() *cobra.Command {
	var node wire.NodeSpec
	size := sizeFlags{defaultNodeSize}
	cmd := &cobra.Command{
		Use:               "add [NAME]",
		Short:             "Add a node, and print its id",
		Args:              argumentCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			admin, err := c.administer()
			if err != nil {
				return err
			}
			node.Name, node.Capacity = append(args, "")[0], size.Resource()
			added, err := admin.AddNode(cmd.Context(), node)
			if err != nil {
				return err
			}
			return c.print(added, func(w io.Writer) { row(w, added.ID) })
		},
	}
	size.register(cmd.Flags(), "", "node")
	cmd.Flags().StringVar(&node.Rack, "rack", records.DefaultRack, "the node's rack")
	cmd.Flags().StringVar(&node.Label, "node-label", "", "keep the node for requests with this `LABEL`")
	cmd.Flags().StringToStringVar(&node.Attributes, "attribute", nil, "give the node an attribute for placement constraints, as `NAME=VALUE`")
	return c.withJSON(cmd)
}

func (c *cli) nodeChangeCommand(name, short string, change func(*rest.RM, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:               name + " NODE...",
		Short:             short,
		Args:              argumentCount(1, anyNumber),
		ValidArgsFunction: suggest(c.completeNodes),
		RunE: func(cmd *cobra.Command, args []string) error {
			admin, err := c.administer()
			if err != nil {
				return err
			}
			var failures []error
			for _, node := range args {
				failures = append(failures, change(admin, cmd.Context(), records.NodeID(node).Host()))
			}
			return errors.Join(failures...)
		},
	}
}

func (c *cli) poolsCommand() *cobra.Command {
	return c.withJSON(&cobra.Command{
		Use:               "pools",
		Short:             "Show each pool's or queue's share against its use and demand",
		Args:              argumentCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rm, err := c.connect()
			if err != nil {
				return err
			}
			pools, err := rm.Pools(cmd.Context())
			if err != nil {
				return err
			}
			return c.print(orEmpty(pools), func(w io.Writer) {
				row(w, "POOL", "WEIGHT", "ORDER", "APPS", "SHARE", "USED", "DEMAND", "MIN", "MAX")
				for _, p := range pools {
					weight := ""
					if p.Weight != 0 {
						weight = fmt.Sprintf("%.4g", p.Weight)
					}
					row(w, p.Name, weight, p.Order, p.Applications, amount(p.Share), amount(p.Used), amount(p.Demand), amount(p.Min), amount(p.Max))
				}
			})
		},
	})
}

// amount reads like "2GiB,3vcores", leaving out what is zero.
func amount(r records.Resource) string {
	var parts []string
	if r.MemoryMiB != 0 {
		parts = append(parts, compactSize(r.MemoryMiB))
	}
	if r.VCores != 0 {
		parts = append(parts, strings.ReplaceAll(counted(r.VCores, "vcore"), " ", ""))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		if r.Named[name] != 0 {
			parts = append(parts, fmt.Sprintf("%s=%d", name, r.Named[name]))
		}
	}
	return strings.Join(parts, ",")
}
