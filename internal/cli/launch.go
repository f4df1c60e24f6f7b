package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

func (c *cli) launchCommand() *cobra.Command {
	var launch api.Launch
	var env []string
	cmd := &cobra.Command{
		Use:   "launch APP CONTAINER -- CMD ARG...",
		Short: "Run a command in a container that is held",
		Long: `Run a command in a container that "bobbin request" holds. It returns before the command
has started: "bobbin cat -f" shows its output, and "bobbin events -f" its start and exit.`,
		Example:           "  bobbin launch $app request_1.0 --name greet -- echo hello",
		ValidArgsFunction: c.completeApplication(c.completeContainers),
		Args: func(cmd *cobra.Command, args []string) (err error) {
			var own []string
			if own, launch.Command = splitAtDash(cmd, args); len(launch.Command) == 0 {
				return usagef("put the command to run after --")
			}
			launch.Env, err = assignments("env", env)
			return errors.Join(argumentCount(2, 2)(cmd, own), err, checkArguments(launch.Command), checkArguments(env))
		},
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			container, err := master.Launch(ctx, args[0], launch)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.stderr, "Launching %s in %s on %s.\n", container.Name, container.ID, container.Node)
			return c.print(container, func(io.Writer) {})
		}),
	}
	cmd.Flags().StringVar(&launch.Name, "name", "", "call the container by this `NAME` from now on")
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "set a variable, as `NAME=VALUE` (repeatable)")
	return c.withJSON(cmd)
}

func (c *cli) containerCommand() *cobra.Command {
	return c.withJSON(&cobra.Command{
		Use:               "container APP CONTAINER",
		Short:             "Describe one container of a running application",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: c.completeApplication(c.completeContainers),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			container, err := master.Container(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(container, func(w io.Writer) { describeContainer(w, container) })
		}),
	})
}

func describeContainer(w io.Writer, container api.Container) {
	row(w, "ID", container.ID)
	row(w, "Name", container.Name)
	if container.Service != "" {
		row(w, "Service", container.Service)
		if container.SpecRevision > 0 {
			row(w, "Revision", container.SpecRevision)
		}
	} else {
		row(w, "Request", container.Request)
	}
	row(w, "State", container.State)
	if container.Preempting {
		row(w, "Notice", "the cluster means to preempt it")
	}
	row(w, "Node", container.Node)
	row(w, "Size", container.Resources)
	row(w, "Granted", container.Granted.Local().Format(time.DateTime))
	row(w, "Time", runTime(container.Started, container.Ended))
	if container.ExitStatus != nil {
		row(w, "Exit", container.Diagnostics)
	}
}

func (c *cli) requestsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "requests APP",
		Short:             "List the requests that have containers or want them, oldest first",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, _ []string) error {
			list, err := master.Requests(ctx, all)
			if err != nil {
				return err
			}
			return c.print(list.Requests, func(w io.Writer) {
				row(w, "ID", "PRIORITY", "MEMORY", "VCORES", "COUNT", "PENDING", "GRANTED", "CANCELLED", "ERROR")
				for _, r := range list.Requests {
					row(w, r.ID, r.Priority, compactSize(r.Resources.MemoryMiB), r.Resources.VCores, r.Count, r.Pending, r.Granted, r.Cancelled, r.Error)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "add the latest that have finished")
	return c.withJSON(cmd)
}
