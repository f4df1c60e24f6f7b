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
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/logs"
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
			rows, missing := c.containers(cmd.Context(), args[0])
			if len(rows) == 0 && missing != nil {
				return missing
			}
			revised := slices.ContainsFunc(rows, func(r containerRow) bool { return r.SpecRevision > 1 })
			rows = slices.DeleteFunc(rows, func(r containerRow) bool { return active && !r.active() })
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
					if r.active() || !r.Ended.IsZero() {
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

func (r containerRow) active() bool {
	return slices.Contains([]api.ContainerState{
		api.ContainerHeld, api.ContainerStarting, api.ContainerRunning, api.ContainerStopping,
	}, r.State)
}

// containerRows holds the rows by id. Each source of news replaces what the one before it said.
type containerRows map[records.ContainerID]containerRow

func (rows containerRows) put(shown api.Container) {
	if id, err := records.ParseContainerID(shown.ID); err == nil {
		rows[id] = containerRow{
			shown.ID, cmp.Or(shown.Name, rows[id].Name), shown.State, shown.Node, shown.Resources,
			shown.Started, shown.Ended, shown.ExitStatus, shown.Diagnostics, shown.SpecRevision,
		}
	}
}

func (rows containerRows) sorted() (list []containerRow) {
	for _, id := range slices.SortedFunc(maps.Keys(rows), records.ContainerID.Compare) {
		list = append(list, rows[id])
	}
	return list
}

// containers lists an application's containers from the cluster and the logs. If a spec-driven
// master is running, its account replaces theirs, because it is more recent and knows which
// containers are held without running anything. With rows, an error names what they may lack.
func (c *cli) containers(ctx context.Context, name string) ([]containerRow, error) {
	rows := containerRows{}
	askMaster := func(ctx context.Context, master *client.Client) error {
		fresh, err := master.Containers(ctx, "", true)
		for _, shown := range fresh {
			rows.put(shown)
		}
		return err
	}
	if isCurrent(name) {
		master, err := c.master(ctx, name)
		if err == nil {
			err = askMaster(ctx, master)
		}
		return rows.sorted(), err
	}

	rm, app, err := c.loggedApplication(ctx, name)
	if err != nil {
		return nil, err
	}
	source, err := c.openLogs(rm, app.ID)
	if err != nil {
		return nil, err
	}
	remembered, missing := source.Containers(ctx)
	if missing != nil && !errors.Is(missing, logs.ErrIncomplete) {
		return nil, missing
	}
	for _, container := range remembered {
		rows[container.ID] = rememberedRow(container)
	}
	// A master whose logs are gone has lost both of its files, and is named once.
	missing = cmp.Or(missing, rows.addJudgements(ctx, source, remembered))
	if app.State == records.ApplicationFailed || app.Attempt.Number > 1 {
		attempts, err := rm.Attempts(ctx, app.ID)
		rows.addDeadMasters(app, attempts)
		missing = errors.Join(missing, err)
	}
	if app.State.Ended() {
		rows.endWith(app, missing == nil)
	}
	if err := c.askRunningMaster(ctx, rm, app, askMaster); err != nil {
		missing = errors.Join(missing, fmt.Errorf("containers that run nothing are missing, since the master does not answer: %w", err))
	}
	return rows.sorted(), missing
}

// addJudgements adds how the masters of a spec judged their containers' ends. An exit code does not
// show that the master asked for it, nor that it did so because a ready check never passed.
func (rows containerRows) addJudgements(ctx context.Context, source *logs.Application, containers []logs.Container) error {
	_, err := servicelog.Read(ctx, source, containers, func(_ *servicelog.Log, entry servicelog.Entry) {
		for _, id := range entry.Stopped {
			if r, known := rows[id]; known && !r.active() {
				r.State = api.ContainerStopped
				rows[id] = r
			}
		}
		shown := entry.Container
		if shown == nil {
			return
		}
		id, _ := records.ParseContainerID(shown.ID) // put ignores a bad id.
		if _, known := rows[id]; shown.ExitStatus != nil {
			rows.put(*shown)
		} else if !known { // Nothing was launched in it, and it went back to the cluster with the attempt.
			shown.State = api.ContainerStopped
			rows.put(*shown)
		}
	})
	return err
}

// addDeadMasters adds the exits of masters that ended without reporting a result.
func (rows containerRows) addDeadMasters(app records.ApplicationReport, attempts []records.Attempt) {
	for _, attempt := range attempts {
		r, known := rows[attempt.Master.ID]
		if !known || attempt.ID == app.Attempt && app.State != records.ApplicationFailed {
			continue
		}
		r.State, r.Ended = api.ContainerFailed, cmp.Or(r.Ended, attempt.Finished, app.Finished)
		if exit := ending.MasterExit(attempt.Diagnostics); exit != records.ExitUnknown {
			if r.ExitStatus = new(int(exit)); callbacks.Classify(exit, false) == callbacks.ClusterFault {
				r.State = api.ContainerLost
			}
		}
		rows[attempt.Master.ID] = r
	}
}

// endWith settles the containers that were still there when the application ended, which no master
// saw end. Unless the logs are whole, one with no exit may instead have ended earlier, unrecorded.
func (rows containerRows) endWith(app records.ApplicationReport, whole bool) {
	for id, r := range rows {
		switch {
		case r.ExitStatus != nil || !r.Ended.IsZero():
			continue
		case r.Name == "master" && app.Finished.IsZero(): // The cluster has forgotten how it ended.
			continue
		case r.Name == "master" && app.State == records.ApplicationFinished:
			r.State = api.ContainerSucceeded // It did its own job, whatever result it reported.
		case r.Name == "master":
			r.State = api.ContainerStopped
		case whole && r.Name != "":
			r.State, r.ExitStatus = api.ContainerStopped, new(int(records.ExitApplicationFinished))
		default:
			r.State = containerEnded
			rows[id] = r
			continue
		}
		r.Ended = app.Finished
		rows[id] = r
	}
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
	// Both clusters have one exit status for a release and a loss, and tell them apart in these words.
	released := strings.Contains(container.Diagnostics, "released by application")
	switch fault := callbacks.Classify(container.Exit, released); {
	case !container.Ended:
		return api.ContainerRunning
	case container.Exit == records.ExitSuccess:
		return api.ContainerSucceeded
	case container.Exit == records.ExitUnknown && container.Diagnostics == "":
		return containerEnded
	case fault == callbacks.NoFault:
		return api.ContainerStopped
	case fault == callbacks.ClusterFault:
		return api.ContainerLost
	}
	return api.ContainerFailed
}
