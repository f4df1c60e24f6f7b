package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
)

// silenceNote is how long --close waits for a first line before it says that it is waiting.
const silenceNote = 2 * time.Second

// An enqueueJob is what one enqueue command is to do.
type enqueueJob struct {
	app, service, key string
	wait, close       bool
	// arguments has the inputs, unless they come from standard input.
	arguments []string
	fromStdin bool
}

func (c *cli) enqueueCommand() *cobra.Command {
	var job enqueueJob
	cmd := &cobra.Command{
		Use:   "enqueue APP SERVICE [INPUT...]",
		Short: "Add tasks to an open queue",
		Long: `Add a task for each INPUT, or else for each line of standard input, to a service
with "tasks: {open: true}". Each task's number is printed once the task would
outlive the master.

With --close and no INPUT, standard input is read too, unless it is a terminal or
the input of the task that runs this command. In a script that must keep its own
standard input, add </dev/null. "-" as the only INPUT reads it whatever it is.`,
		Example:           "  bobbin enqueue $app resize a.png b.png --wait\n  cat list | bobbin enqueue $app resize --close",
		Args:              argumentCount(2, anyNumber),
		ValidArgsFunction: c.completeApplication(c.completeServices),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("key") && job.key == "" {
				return usagef("--key is empty")
			}
			job.app, job.service = args[0], args[1]
			if err := c.chooseInputs(&job, args[2:]); err != nil {
				return err
			}
			master, err := c.master(cmd.Context(), job.app)
			if err != nil {
				return err
			}
			if job.wait {
				return c.enqueueAndWait(cmd.Context(), master, job)
			}
			return c.enqueueAndNumber(cmd.Context(), master, job)
		},
	}
	cmd.Flags().BoolVar(&job.wait, "wait", false, "print the tasks' output instead, and fail unless all succeed")
	cmd.Flags().BoolVar(&job.close, "close", false, "then close the queue, so that the service ends when its tasks have")
	cmd.Flags().StringVar(&job.key, "key", "", "add nothing that an earlier command with this `KEY` has added")
	return c.withJSON(cmd)
}

// chooseInputs decides whether to read standard input, and checks the arguments before any is added.
func (c *cli) chooseInputs(job *enqueueJob, args []string) error {
	stdin := statOf(c.stdin)
	ownInput := stdin != nil && inputs.IsTasksOwn(stdin)
	switch {
	case slices.Equal(args, []string{"-"}):
		job.fromStdin = true
	case len(args) > 0:
		job.arguments = args
	case job.close && (ownInput || isTerminal(c.stdin)):
	case job.close && isPartlyRead(fileOf(c.stdin)):
		return usagef(`standard input is a file that something else has begun to read; give "-" to add the rest of it, or </dev/null to add nothing`)
	case ownInput && isCurrent(job.app) && job.service == os.Getenv("BOBBIN_SERVICE"):
		// This is likely an empty list of arguments, and the task would add itself for ever.
		fmt.Fprintln(c.stderr, `No task is added, since there is no INPUT and standard input is this task's own. "-" would add it again.`)
	default:
		job.fromStdin = true
	}
	for i, input := range job.arguments {
		if err := inputs.Check(input); err != nil {
			return usagef("INPUT %d %v, so no task was added: %.40q", i+1, err, input)
		}
	}
	return nil
}

// isPartlyRead is true of the file that a shell's "while read" loop is going through.
func isPartlyRead(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	return err == nil && offset > 0
}

// inputsOf yields the job's inputs as they come.
func (c *cli) inputsOf(job enqueueJob) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, input := range job.arguments {
			if !yield(input, nil) {
				return
			}
		}
		if !job.fromStdin {
			return
		}
		silent := time.AfterFunc(silenceNote, func() {
			if job.close {
				fmt.Fprintln(c.stderr, "Waiting for tasks on standard input. To close the queue without reading it, add </dev/null.")
			}
		})
		defer silent.Stop()
		if isTerminal(c.stdin) {
			silent.Stop()
			fmt.Fprintln(c.stderr, "Type one input a line, then Ctrl-D.")
		}
		for input, err := range inputs.Lines(c.stdin) {
			if silent.Stop(); err != nil {
				err = fmt.Errorf("standard input: %w", err)
			}
			if !yield(input, err) {
				return
			}
		}
	}
}

// enqueue adds the job's tasks, and then closes the queue if it is to. A failure leaves the queue open.
func (c *cli) enqueue(ctx context.Context, master *client.Client, job enqueueJob, added func(api.Enqueued, []string) error) error {
	count, err := master.Feed(ctx, client.Feed{Service: job.service, Key: job.key, Added: added}, c.inputsOf(job))
	// With nothing to add or close, the call still finds out whether there is such a queue.
	if err == nil && (job.close || count == 0) {
		if _, err = master.Enqueue(ctx, job.service, api.Enqueue{Close: job.close}, ""); err != nil && count > 0 {
			return fmt.Errorf("added %s, but could not close the queue: %w", counted(count, "task"), err)
		}
	}
	failure, failed := errors.AsType[*client.FeedError](err)
	if !failed {
		return err
	}
	outcome := "added " + counted(failure.Added, "task")
	if failure.InDoubt > 0 {
		outcome += fmt.Sprintf(", and perhaps the next %d", failure.InDoubt)
	}
	if job.close {
		outcome += ", and did not close the queue"
	}
	return fmt.Errorf("%w (%s)", cmp.Or(context.Cause(ctx), failure.Err), outcome)
}

type enqueuedRow struct {
	Service string `json:"service"`
	Task    int    `json:"task"`
	Input   string `json:"input"`
}

func (c *cli) enqueueAndNumber(ctx context.Context, master *client.Client, job enqueueJob) error {
	out := bufio.NewWriterSize(c.stdout, pieceBytes)
	array := jsonStream{Writer: out}
	err := c.enqueue(ctx, master, job, func(tasks api.Enqueued, inputs []string) error {
		for i, input := range inputs {
			if c.json {
				array.nextElement()
				array.put(string(array.encode(enqueuedRow{job.service, tasks.First + i, input})))
			} else {
				fmt.Fprintln(out, tasks.First+i)
			}
		}
		return out.Flush()
	})
	if c.json {
		array.end()
	}
	return withWriteError(err, out.Flush())
}
