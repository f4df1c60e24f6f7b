package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// containerRow describes a container of any master, running or ended.
type containerRow struct {
	ID          string             `json:"id"`
	Name        string             `json:"name"`
	State       api.ContainerState `json:"state"`
	Node        string             `json:"node"`
	Resources   records.Resource   `json:"resource"`
	Started     time.Time          `json:"started,omitzero"`
	Ended       time.Time          `json:"finished,omitzero"`
	ExitStatus  *int               `json:"exitStatus,omitempty"`
	Diagnostics string             `json:"diagnostics,omitempty"`
}

// containerEnded is the state of a container whose exit nobody recorded.
const containerEnded api.ContainerState = "ended"

func (c *cli) containersCommand() *cobra.Command {
	var active bool
	cmd := &cobra.Command{
		Use:               "containers APP",
		Short:             "List an application's containers, oldest first",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			rows, err := c.containers(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			rows = slices.DeleteFunc(rows, func(r containerRow) bool { return active && !r.active() })
			return c.print(orEmpty(rows), func(w io.Writer) {
				row(w, "ID", "NAME", "STATE", "NODE", "MEMORY", "VCORES", "TIME", "EXIT")
				for _, r := range rows {
					exit, took := "", ""
					if r.ExitStatus != nil {
						exit = fmt.Sprint(*r.ExitStatus)
					}
					if r.active() || !r.Ended.IsZero() {
						took = runTime(r.Started, r.Ended)
					}
					row(w, r.ID, r.Name, r.State, r.Node, compactSize(r.Resources.MemoryMiB), r.Resources.VCores, took, exit)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&active, "active", false, "leave out those that have ended")
	return c.withJSON(cmd)
}

func (r containerRow) active() bool {
	return slices.Contains([]api.ContainerState{
		api.ContainerHeld, api.ContainerStarting, api.ContainerRunning, api.ContainerStopping,
	}, r.State)
}

// containers lists an application's containers from the cluster and the logs. If a spec-driven
// master is running, its account replaces theirs, because it is more recent and knows which
// containers are held without running anything.
func (c *cli) containers(ctx context.Context, name string) ([]containerRow, error) {
	var rows []containerRow
	merge := func(ctx context.Context, master *client.Client) error {
		fresh, err := master.Containers(ctx, "", true)
		places := make(map[string]int, len(rows))
		for i, known := range rows {
			places[known.ID] = i
		}
		for _, f := range fresh {
			r := containerRow{f.ID, f.Name, f.State, f.Node, f.Resources, f.Started, f.Ended, f.ExitStatus, f.Diagnostics}
			if i, known := places[f.ID]; known {
				rows[i] = r
			} else {
				rows = append(rows, r)
			}
		}
		return err
	}
	if isCurrent(name) {
		master, err := c.master(ctx, name)
		if err == nil {
			err = merge(ctx, master)
		}
		return rows, err
	}

	source, err := c.logsOf(name)
	if err != nil {
		return nil, err
	}
	remembered, err := source.Containers(ctx)
	if errors.Is(err, logs.ErrIncomplete) {
		fmt.Fprintln(c.stderr, "warning:", printable(err.Error()))
	} else if err != nil {
		return nil, err
	}
	for _, container := range remembered {
		rows = append(rows, rememberedRow(container))
	}
	if rm, app, err := c.application(ctx, name); err == nil {
		c.tryMaster(ctx, rm, app, merge)
	}
	return rows, nil
}

func rememberedRow(container logs.Container) containerRow {
	r := containerRow{
		ID: container.ID.String(), Name: container.Name, State: stateAtExit(container), Node: string(container.Node),
		Resources: container.Resource, Started: container.Started, Ended: container.Finished,
		Diagnostics: container.Diagnostics,
	}
	if container.Ended && container.Exit != records.ExitUnknown {
		r.ExitStatus = new(int(container.Exit))
	}
	return r
}

func stateAtExit(container logs.Container) api.ContainerState {
	if !container.Ended {
		return api.ContainerRunning
	}
	switch container.Exit {
	case records.ExitSuccess:
		return api.ContainerSucceeded
	case records.ExitStopped, records.ExitApplicationFinished:
		return api.ContainerStopped
	case records.ExitDisksFailed, records.ExitPreempted, records.ExitKilledByRM, records.ExitKilledByNode:
		return api.ContainerLost
	case records.ExitUnknown, records.ExitAborted: // YARN uses ExitAborted both for a released container and for a lost one.
		return containerEnded
	}
	return api.ContainerFailed
}
