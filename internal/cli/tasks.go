package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/tasks/results"
	"github.com/bobbin/bobbin/records"
)

func (c *cli) tasksCommand() *cobra.Command {
	var wanted taskSelection
	var output bool
	cmd := &cobra.Command{
		Use:   "tasks APP [TASK...]",
		Short: "List tasks' exit codes, or print their output",
		Long: `List the tasks that have started, in order, or print their output. It works while
the application runs and after it has ended.

TASK is a number, or a range such as 10-19. A task that ran more than once shows
its first success, or else its latest run.`,
		Example:           "  bobbin tasks $app --failed\n  bobbin tasks $app 17 --output",
		Args:              argumentCount(1, anyNumber),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if wanted.ranges, err = parseTaskRanges(args[1:]); err != nil {
				return err
			}
			source, err := c.logsOf(args[0])
			if err != nil {
				return err
			}
			list, missing := wanted.collect(cmd.Context(), source)
			if len(list) == 0 && missing != nil {
				return missing
			}
			return errors.Join(c.printTasks(cmd.Context(), source, list, output), missing)
		},
	}
	cmd.Flags().StringVar(&wanted.service, "service", "", "only the tasks of this `SERVICE`")
	cmd.Flags().BoolVar(&wanted.failed, "failed", false, "only tasks that failed or were interrupted")
	cmd.Flags().BoolVar(&output, "output", false, "print the tasks' standard output and standard error, in task order")
	return c.withJSON(cmd)
}

type taskSelection struct {
	service string
	ranges  []taskRange // none means all
	failed  bool
}

type taskRange struct {
	text        string
	first, last int
}

func (r taskRange) holds(task int) bool { return r.first <= task && task <= r.last }

// parseTaskRanges reads task numbers and ranges. It accepts commas between them, so that a list
// of failed tasks can be pasted from a run's summary.
func parseTaskRanges(args []string) ([]taskRange, error) {
	var ranges []taskRange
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
			ranges = append(ranges, taskRange{text, first, last})
		}
	}
	return ranges, nil
}

// collect returns the tasks that it found, and an error for any that it could not.
func (s taskSelection) collect(ctx context.Context, source results.Source) ([]*results.Task, error) {
	serviceSeen := false
	list, err := results.Collect(ctx, source, func(service string, task int) bool {
		if s.service != "" && service != s.service {
			return false
		}
		serviceSeen = true
		return len(s.ranges) == 0 || slices.ContainsFunc(s.ranges, func(r taskRange) bool { return r.holds(task) })
	})
	if err == nil && s.service != "" && !serviceSeen {
		err = fmt.Errorf("no task of a service %q has started", s.service)
	}
	for _, r := range s.ranges {
		if err == nil && !slices.ContainsFunc(list, func(t *results.Task) bool { return r.holds(t.Task) }) {
			err = fmt.Errorf("no task %s has started", r.text)
		}
	}
	return slices.DeleteFunc(list, func(t *results.Task) bool {
		return s.failed && t.State() != results.Failed && t.State() != results.Interrupted
	}), err
}

type taskRow struct {
	Service   string              `json:"service"`
	Task      int                 `json:"task"`
	Input     string              `json:"input,omitempty"`
	State     results.State       `json:"state"`
	Exit      *int                `json:"exitStatus,omitempty"`
	Runs      int                 `json:"runs"`
	Container records.ContainerID `json:"container"`
	Started   time.Time           `json:"started"`
	Ended     time.Time           `json:"finished,omitzero"`
	Stdout    *taskOutput         `json:"stdout,omitempty"`
	Stderr    *taskOutput         `json:"stderr,omitempty"`
}

// taskOutput holds text or, if JSON would garble it, base64.
type taskOutput struct {
	Text   *string `json:"text,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
}

func readTaskOutput(from io.Reader) (*taskOutput, error) {
	data, err := io.ReadAll(from)
	if utf8.Valid(data) {
		return &taskOutput{Text: new(string(data))}, err
	}
	return &taskOutput{Base64: data}, err
}

func newTaskRow(t *results.Task) taskRow {
	r := taskRow{
		Service: t.Service, Task: t.Task, Input: t.Input, State: t.State(), Exit: t.Exit, Runs: t.Runs,
		Container: t.Container.ID, Started: t.Started, Ended: cmp.Or(t.Ended, t.Container.Finished),
	}
	if r.State == results.Interrupted && t.Container.Exit != records.ExitUnknown {
		r.Exit = new(int(t.Container.Exit))
	}
	return r
}

func (c *cli) printTasks(ctx context.Context, source results.Source, list []*results.Task, output bool) error {
	if output && !c.json {
		return results.Output(ctx, source, list, func(_ *results.Task, stdout, stderr *io.SectionReader) error {
			return errors.Join(copyTaskOutput(c.stdout, stdout, len(list) > 1), copyTaskOutput(c.stderr, stderr, len(list) > 1))
		})
	}
	rows := make([]taskRow, 0, len(list))
	if !output {
		for _, t := range list {
			rows = append(rows, newTaskRow(t))
		}
	} else if err := results.Output(ctx, source, list, func(t *results.Task, stdout, stderr *io.SectionReader) error {
		var outErr, errErr error
		r := newTaskRow(t)
		r.Stdout, outErr = readTaskOutput(stdout)
		r.Stderr, errErr = readTaskOutput(stderr)
		rows = append(rows, r)
		return errors.Join(outErr, errErr)
	}); err != nil {
		return err
	}
	return c.print(rows, func(w io.Writer) { printTaskTable(w, rows) })
}

func printTaskTable(w io.Writer, rows []taskRow) {
	row(w, "SERVICE", "TASK", "STATE", "EXIT", "RUNS", "TIME", "CONTAINER", "INPUT")
	for _, r := range rows {
		exit, took := "", ""
		if r.Exit != nil {
			exit = fmt.Sprint(*r.Exit)
		}
		if r.State == results.Running || !r.Ended.IsZero() {
			took = runTime(r.Started, r.Ended)
		}
		row(w, r.Service, r.Task, r.State, exit, r.Runs, took, r.Container, r.Input)
	}
}

// copyTaskOutput copies a task's output. With endLine it adds a final newline if there is none,
// so that the next task's output starts on its own line.
func copyTaskOutput(w io.Writer, output *io.SectionReader, endLine bool) error {
	if _, err := io.Copy(w, output); err != nil || !endLine || output.Size() == 0 {
		return err
	}
	var last [1]byte
	_, err := output.ReadAt(last[:], output.Size()-1)
	if err == nil && last[0] != '\n' {
		_, err = io.WriteString(w, "\n")
	}
	return err
}
