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
	"github.com/bobbin/bobbin/internal/app/history"
	"github.com/bobbin/bobbin/records"
)

// containerRow describes a container of any master, running or ended.
type containerRow struct {
	ID           string             `json:"id"`
	Name         string             `json:"name"`
	State        api.ContainerState `json:"state"`
	Node         string             `json:"node"`
	Resources    records.Resource   `json:"resource"`
	Started      time.Time          `json:"started,omitzero"`
	Ended        time.Time          `json:"finished,omitzero"`
	ExitStatus   *int               `json:"exitStatus,omitempty"`
	Diagnostics  string             `json:"diagnostics,omitempty"`
	SpecRevision int                `json:"specRevision,omitempty"`
}

func (c *cli) containersCommand() *cobra.Command {
	var active bool
	cmd := &cobra.Command{
		Use:               "containers APP",
		Short:             "List an application's containers, oldest first",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			rows, missing := c.containers(cmd.Context(), args[0])
			if len(rows) == 0 && missing != nil {
				return missing
			}
			revised := slices.ContainsFunc(rows, func(r containerRow) bool { return r.SpecRevision > 1 })
			rows = slices.DeleteFunc(rows, func(r containerRow) bool { return active && !r.State.Active() })
			err := c.print(orEmpty(rows), func(w io.Writer) {
				header := []any{"ID", "NAME", "STATE", "NODE", "MEMORY", "VCORES", "TIME", "EXIT"}
				// Until there is a second revision the column says nothing, and scripts find the exit last.
				if revised {
					header = append(header, "REVISION")
				}
				row(w, header...)
				for _, r := range rows {
					exit, took, memory, vcores, revision := "", "", "", "", ""
					if !r.Resources.IsZero() { // YARN forgets the size of a master that has ended.
						memory, vcores = compactSize(r.Resources.MemoryMiB), fmt.Sprint(r.Resources.VCores)
					}
					if r.ExitStatus != nil {
						exit = fmt.Sprint(*r.ExitStatus)
					}
					if r.State.Active() || !r.Ended.IsZero() {
						took = runTime(r.Started, r.Ended)
					}
					if r.SpecRevision > 0 {
						revision = fmt.Sprint(r.SpecRevision)
					}
					row(w, []any{r.ID, r.Name, r.State, r.Node, memory, vcores, took, exit, revision}[:len(header)]...)
				}
			})
			return errors.Join(err, missing)
		},
	}
	cmd.Flags().BoolVar(&active, "active", false, "leave out those that have ended")
	return c.withJSON(cmd)
}

// containers lists an application's containers from the cluster and the logs. If a spec-driven
// master is running, its account replaces theirs, because it is more recent and knows which
// containers are held without running anything. With rows, an error names what they may lack.
func (c *cli) containers(ctx context.Context, name string) ([]containerRow, error) {
	known := history.Containers{}
	askMaster := func(ctx context.Context, master *client.Client) error {
		fresh, err := master.Containers(ctx, "", true)
		for _, shown := range fresh {
			known.Put(shown)
		}
		return err
	}
	if isCurrent(name) {
		master, err := c.master(ctx, name)
		if err == nil {
			err = askMaster(ctx, master)
		}
		return containerRows(known), err
	}

	rm, app, err := c.loggedApplication(ctx, name)
	if err != nil {
		return nil, err
	}
	account, err := c.historyOf(rm, app.ID).Read(ctx, app)
	if err != nil {
		return nil, err
	}
	known, missing := account.Containers, account.Missing
	if err := c.askRunningMaster(ctx, rm, app, askMaster); err != nil {
		missing = errors.Join(missing, fmt.Errorf("containers that run nothing are missing, since the master does not answer: %w", err))
	}
	return containerRows(known), missing
}

func containerRows(containers history.Containers) (rows []containerRow) {
	for _, c := range containers.Sorted() {
		rows = append(rows, containerRow{c.ID, c.Name, c.State, c.Node, c.Resources, c.Started, c.Ended, c.ExitStatus, c.Diagnostics, c.SpecRevision})
	}
	return rows
}
