package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/logs"
)

func (c *cli) catCommand() *cobra.Command {
	var log client.Log
	var follow, list bool
	cmd := &cobra.Command{
		Use:   "cat APP CONTAINER [FILE]",
		Short: "Print one log file of a container, through the master",
		Long: `Print one log file of a container, byte for byte. FILE is stdout unless you name another.

Unlike "bobbin logs", it calls only the master. So it works inside a container, and where
the nodes cannot be reached, but only while the application runs.`,
		Example:           "  bobbin cat $app request_1.0 -f\n  bobbin cat current web_0 stderr",
		ValidArgsFunction: c.completeApplication(c.completeContainers),
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case list && len(args) > 2:
				return usagef("--list takes no FILE")
			case c.json && !list:
				return usagef("--json applies only to --list")
			case log.Offset < 0:
				return usagef("--offset cannot be negative")
			}
			return argumentCount(2, 3)(cmd, args)
		},
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) (err error) {
			if log.Container, log.File = args[0], stdoutFile; len(args) > 1 {
				log.File = args[1]
			}
			if list {
				return c.listLogFiles(ctx, master, log.Container)
			}
			if !follow {
				err = checkLogFile(ctx, master, log)
			}
			if err == nil {
				err = c.copyLog(ctx, master, log, follow)
			}
			if errors.Is(err, client.ErrEnded) {
				return fmt.Errorf(`%w, so the file may have more; "bobbin logs" reads it all`, err)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the container ends")
	cmd.Flags().Int64Var(&log.Offset, "offset", 0, "skip this many `BYTES`")
	cmd.Flags().BoolVar(&list, "list", false, "list the container's log files instead")
	cmd.MarkFlagsMutuallyExclusive("list", "follow")
	cmd.MarkFlagsMutuallyExclusive("list", "offset")
	return c.withJSON(cmd)
}

// copyLog prints a log, and names what has been rotated away. That is a failure unless it is the
// start, and the user has asked for no offset.
func (c *cli) copyLog(ctx context.Context, master *client.Client, log client.Log, follow bool) error {
	var incomplete error
	log.Skipped = func(from, to int64) {
		if from == 0 {
			fmt.Fprintf(c.stderr, "The first %d bytes of %s of %s have been rotated away.\n", to, log.File, log.Container)
			return
		}
		incomplete = errMissing
		fmt.Fprintf(c.stderr, "%s of %s is incomplete: %v\n", log.File, log.Container, &logs.Gap{From: from, To: to})
	}
	err := master.CopyLog(ctx, c.stdout, log, follow)
	return cmp.Or(err, incomplete)
}

// checkLogFile catches a mistyped name, which the master takes for that of a file that is yet to be made.
func checkLogFile(ctx context.Context, master *client.Client, log client.Log) error {
	if log.File == stdoutFile || log.File == stderrFile {
		return nil
	}
	list, err := master.LogFiles(ctx, log.Container)
	if err != nil {
		return err
	}
	for _, file := range list.Files {
		if file.Name == log.File {
			return nil
		}
	}
	return fmt.Errorf("%s has no log file %q; --list shows those that it has", log.Container, log.File)
}

func (c *cli) listLogFiles(ctx context.Context, master *client.Client, container string) error {
	list, err := master.LogFiles(ctx, container)
	if err != nil {
		return err
	}
	return c.print(list, func(w io.Writer) {
		row(w, "FILE", "BYTES")
		for _, file := range list.Files {
			row(w, file.Name, file.Size)
		}
	})
}
