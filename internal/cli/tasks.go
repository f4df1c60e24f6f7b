package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/tasks/listing"
	"github.com/bobbin/bobbin/records"
)

func (c *cli) tasksCommand() *cobra.Command {
	var wanted listing.Selection
	var output bool
	cmd := &cobra.Command{
		Use:   "tasks APP [TASK...]",
		Short: "List tasks' exit codes, or print their output",
		Long: `List every task, in order, or print their output. It works while the application
runs and after it has ended.

TASK is a number, or a range such as 10-19. A task that ran more than once shows
its first success, or else its latest run.

With --output, standard output carries only what succeeded, unless you name just
one task. What other runs printed goes to standard error.`,
		Example:           "  bobbin tasks $app --failed\n  bobbin tasks $app 17 --output",
		Args:              argumentCount(1, anyNumber),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if wanted.Ranges, err = parseTaskRanges(args[1:]); err != nil {
				return err
			}
			list, err := c.collectTasks(cmd.Context(), args[0], wanted)
			if err != nil {
				return err
			}
			defer list.Close()
			switch {
			case c.json:
				err = c.printTasksJSON(cmd.Context(), list, output)
			case output:
				err = c.printTaskOutput(cmd.Context(), list, wanted)
			default:
				err = c.printTaskTable(cmd.Context(), list)
			}
			return explainDenied(err)
		},
	}
	cmd.Flags().StringVar(&wanted.Service, "service", "", "only the tasks of this `SERVICE`")
	cmd.Flags().BoolVar(&wanted.Failed, "failed", false, "only tasks that failed or were interrupted; after the end, all that did not succeed")
	cmd.Flags().BoolVar(&output, "output", false, "print the tasks' standard output and standard error, in task order")
	return c.withJSON(cmd)
}

// parseTaskRanges reads task numbers and ranges. It accepts commas between them, so that a list
// of failed tasks can be pasted from a run's summary.
func parseTaskRanges(args []string) ([]listing.Range, error) {
	var ranges []listing.Range
	for _, arg := range args {
		for text := range strings.SplitSeq(strings.TrimSuffix(arg, ","), ",") {
			from, to, isRange := strings.Cut(strings.TrimSpace(text), "-")
			if !isRange {
				to = from
			}
			first, firstErr := strconv.Atoi(from)
			last, lastErr := strconv.Atoi(to)
			if firstErr != nil || lastErr != nil || last < first {
				return nil, usagef("%q is not a task's number, or a range such as 10-19", text)
			}
			ranges = append(ranges, listing.Range{First: first, Last: last})
		}
	}
	return ranges, nil
}

func (c *cli) collectTasks(ctx context.Context, name string, wanted listing.Selection) (*listing.List, error) {
	source, ended, err := c.taskLogsOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return listing.Collect(ctx, source, wanted, ended)
}

// taskLogsOf returns the logs that tell of an application's tasks. Its own containers have no credential
// for the cluster, so they read them through the master.
func (c *cli) taskLogsOf(ctx context.Context, name string) (_ listing.Source, ended bool, _ error) {
	if isCurrent(name) {
		master, err := c.master(ctx, name)
		if err != nil {
			return nil, false, err
		}
		source := master.TaskLogs()
		c.onExit(source.Close)
		return source, false, nil
	}
	rm, app, err := c.loggedApplication(ctx, name)
	if err != nil {
		return nil, false, err
	}
	return c.openLogs(rm, app.ID), app.State.Ended(), nil
}

// explainDenied says what a container cannot be shown under Kerberos, if an error comes from that.
func explainDenied(err error) error {
	if !errors.Is(err, client.ErrNodeDenied) {
		return err
	}
	return fmt.Errorf("%w\nUnder Kerberos, a container sees tasks' runs and output only if the application was submitted with --keytab. "+
		"Without that it sees their inputs and final results, and a running task shows as waiting", err)
}

type taskRow struct {
	Service   string              `json:"service"`
	Task      int                 `json:"task"`
	Input     string              `json:"input,omitempty"`
	Columns   map[string]string   `json:"columns,omitempty"`
	State     listing.State       `json:"state"`
	Exit      *int                `json:"exitStatus,omitempty"`
	TimedOut  bool                `json:"timedOut,omitempty"`
	Runs      int                 `json:"runs"`
	Container records.ContainerID `json:"container,omitzero"`
	Started   time.Time           `json:"started,omitzero"`
	Ended     time.Time           `json:"finished,omitzero"`
}

func newTaskRow(t *listing.Task) taskRow {
	r := taskRow{Service: t.Service, Task: t.Task, Input: t.Input, State: t.State, Exit: t.Exit, TimedOut: t.TimedOut, Runs: t.Runs, Started: t.Started}
	if t.FromTable {
		_ = json.Unmarshal([]byte(t.Input), &r.Columns) // The list names an input that is missing.
	}
	if t.Container != nil {
		r.Container, r.Ended = t.Container.ID, cmp.Or(t.Ended, t.Container.Finished)
	}
	switch {
	case t.State == listing.Succeeded:
		r.Exit = new(0)
	case t.State == listing.Interrupted && t.Container.Exit != records.ExitUnknown:
		r.Exit = new(int(t.Container.Exit))
	}
	return r
}

// tableBlock is about how many bytes of a table are lined up together, since they must be in memory for that.
const tableBlock = 1 << 20

func (c *cli) printTaskTable(ctx context.Context, list *listing.List) error {
	const bytesBesideInput = 80
	out := bufio.NewWriter(c.stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row(table, "SERVICE", "TASK", "STATE", "EXIT", "RUNS", "TIME", "CONTAINER", "INPUT")
	held := 0
	err := list.Each(func(t *listing.Task) error {
		r := newTaskRow(t)
		exit, took, container := "", "", ""
		if r.Exit != nil {
			exit = fmt.Sprint(*r.Exit)
		}
		if r.State == listing.Running || !r.Ended.IsZero() {
			took = runTime(r.Started, r.Ended)
		}
		if r.TimedOut {
			took += " (timed out)"
		}
		if !r.Container.IsZero() {
			container = r.Container.String()
		}
		row(table, r.Service, r.Task, r.State, exit, r.Runs, took, container, r.Input)
		if held += bytesBesideInput + len(r.Input); held < tableBlock {
			return nil
		}
		held = 0
		return cmp.Or(table.Flush(), context.Cause(ctx))
	})
	return withWriteError(err, cmp.Or(table.Flush(), out.Flush()))
}

// withWriteError adds the failure of the last write to an error, unless that is already the same one.
func withWriteError(err, last error) error {
	if errors.Is(err, last) {
		return err
	}
	return errors.Join(err, last)
}
