package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/history"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	stdoutFile = logs.Stdout
	stderrFile = logs.Stderr
)

// openLogs returns a reader of an application's logs, which lasts until the command ends.
func (c *cli) openLogs(rm *rmclient.Client, id records.ApplicationID) *logs.Application {
	source := logs.OpenOn(rm, id)
	c.onExit(func() { source.Close() })
	return source
}

func (c *cli) historyOf(rm *rmclient.Client, id records.ApplicationID) history.Application {
	return history.Application{RM: rm, Logs: c.openLogs(rm, id)}
}

// logsOf is openLogs for an APP argument. It does not check that the cluster knows the application,
// because aggregated logs can still be read after YARN has forgotten it.
func (c *cli) logsOf(ctx context.Context, name string) (*logs.Application, error) {
	id, err := c.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	rm, err := c.connect()
	if err != nil {
		return nil, err
	}
	return c.openLogs(rm, id), nil
}

func (c *cli) logsCommand() *cobra.Command {
	var options logs.Options
	var prefix bool
	cmd := &cobra.Command{
		Use:   "logs APP [CONTAINER...]",
		Short: "Print containers' output",
		Long: `Print containers' output, while the application runs or after it has ended.

Their standard output goes to standard output unchanged. Other log files go to
standard error, each line after its container's name; with --file, they go to
standard output. CONTAINER is an id, a name such as web_0, a service, or "master".

Of tasks, standard output has one successful run of each, and other runs go to
standard error. --file, --tail and --json show the files as they were written.`,
		Example:           "  bobbin logs $app -f\n  bobbin logs $app web_0 --file stderr --tail 50",
		Args:              argumentCount(1, anyNumber),
		ValidArgsFunction: c.completeApplication(c.completeContainers),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := c.logsOf(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			out := &logPrinter{
				cli: c, screen: c.newConsole(), prefix: prefix, allData: options.Files != nil,
				asWritten: options.Files != nil || options.TailLines > 0 || c.json,
			}
			wanted := newSelection(args[1:])
			options.Select = wanted.matches
			options.Rotated = func(note string) { out.screen.notef("%s", note) }
			if err = out.print(cmd.Context(), source, options); err != nil && !errors.Is(err, errMissing) {
				return err
			}
			return errors.Join(wanted.check(), err)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on until the application ends")
	flags.Func("tail", "start with the last `N` lines of each file", func(text string) (err error) {
		if options.TailLines, err = parseCount(text); err == nil && options.TailLines == 0 {
			return errors.New("expected 1 or more")
		}
		return err
	})
	flags.StringSliceVar(&options.Files, "file", nil, "print only these log `FILES`, such as stdout or stderr")
	flags.BoolVar(&prefix, "prefix", false, prefixUsage)
	return c.withJSON(cmd)
}

const prefixUsage = "put the container's name before each line of standard output too"

// selection picks containers by id, name or service. With no names it picks all.
type selection struct {
	names   []string
	matched map[string]bool
}

func newSelection(names []string) *selection {
	return &selection{names: names, matched: map[string]bool{}}
}

func (s *selection) matches(container logs.Container) bool {
	picked := len(s.names) == 0
	for _, name := range s.names {
		if name == container.ID.String() || name == container.Name || (name == container.Service() && name != "") {
			picked, s.matched[name] = true, true
		}
	}
	return picked
}

// check reports a name that picked nothing.
func (s *selection) check() error {
	if i := slices.IndexFunc(s.names, func(name string) bool { return !s.matched[name] }); i >= 0 {
		return fmt.Errorf(`the application has no container %q; "bobbin containers" lists them`, s.names[i])
	}
	return nil
}
