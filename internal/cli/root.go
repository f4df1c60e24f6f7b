// Package cli is the bobbin command. It parses arguments, calls the library and the master's
// control API, and prints the results.
//
// Each command is a method of cli that returns a cobra.Command, and rootCommand lists them.
// Data goes to standard output. Progress, warnings and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/skein/standin"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// The exit codes.
const (
	exitSucceeded = 0
	exitFailed    = 1
	exitUsage     = 2
)

var (
	// errReported is a failure that the command has already explained.
	errReported    = errors.New("failed")
	errInterrupted = errors.New("interrupted")
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// cli is the state of one invocation.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// json is the --json flag of whichever command runs.
	json bool
	connection
}

// Main runs a command line, program name included, and returns its exit code. If the program is
// called "skein", it offers the commands that scripts written for Skein use in containers.
// If it is called through a stand-in of "skein exec", it acts as that.
func Main(args []string) int {
	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	c.standIns = standin.Leave(args[0])
	if call, is := c.standIns.CallOf(args); is {
		return c.standIn(call)
	}
	ctx, stop := interruptible()
	defer stop()
	defer c.disconnect()
	root := c.rootCommand()
	if filepath.Base(args[0]) == "skein" {
		root = c.skeinCommand()
	}
	return c.execute(ctx, root, args[1:])
}

// interruptible returns a context that the first Ctrl-C ends, which leaves the
// command time to clean up. A second one ends the process.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals()...)
	go func() {
		select {
		case <-signals:
		case <-ctx.Done():
		}
		signal.Stop(signals)
		cancel(errInterrupted)
	}()
	return ctx, func() { cancel(nil) }
}

// endingSignals leaves out a signal that the parent ignored, as nohup does, so that it stays ignored.
func endingSignals() []os.Signal {
	return append(slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored), syscall.SIGTERM)
}

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bobbin",
		Short: "Run applications on YARN, or on this machine",
		Long: `Bobbin runs applications on Apache Hadoop YARN, or on a cluster of its own on
this machine.

APP is an application's id or name; inside a container it may be "current".
Exit codes: 0 succeeded, 1 failed or killed, 2 bad usage or spec.`,
		Example: `  bobbin run -n 3 -- echo hello
  bobbin run --cluster yarn app.yaml`,
		Version: buildVersion().Version,
	}
	c.connectionFlags(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Start", c.runCommand(), c.submitCommand(), c.attachCommand(), abandonable(c.validateCommand()))
	group("Look", c.lsCommand(), c.statusCommand(), c.waitCommand(), c.logsCommand(), c.catCommand(), c.containersCommand(),
		c.containerCommand(), c.endpointsCommand(), c.requestsCommand(), c.eventsCommand(), c.tasksCommand(), c.resultsCommand(),
		c.whyCommand(), c.uiCommand())
	group("Control", c.updateCommand(), c.rollbackCommand(), c.restartCommand(), c.scaleCommand(), c.enqueueCommand(), c.requestCommand(),
		c.launchCommand(), c.cancelCommand(), c.releaseCommand(), c.stopCommand(), c.kvCommand(), c.accessCommand(),
		c.moveCommand(), c.shutdownCommand(), c.killCommand())
	group("Cluster", c.clusterCommand(), c.nodesCommand(), c.poolsCommand(), c.doctorCommand())
	root.AddCommand(c.skeinProtocolCommand(), c.versionCommand())
	root.AddCommand(c.containerCommands()...)
	return root
}

func init() { cobra.EnableCommandSorting = false }

func (c *cli) execute(ctx context.Context, root *cobra.Command, args []string) int {
	ending, end := context.WithCancelCause(ctx)
	defer end(nil)
	c.stdout, c.stderr = newOutputStream(ending, c.stdout), &messageStream{writer: newOutputStream(ending, c.stderr)}
	root.SetArgs(args)
	root.SetIn(c.stdin)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlagError)
	root.InitDefaultCompletionCmd(args...)
	// An error that comes before a command's own code has started is cobra refusing the command
	// line, and so is a usage error.
	started := false
	prepare(root, func(cmd *cobra.Command) {
		started = true
		// The command's own context ends its waits. This ends those for a reader of its output.
		if timeout := timeoutOf(cmd); timeout > 0 {
			time.AfterFunc(timeout, func() { end(timedOut(timeout)) })
		}
	})
	command, err := root.ExecuteContextC(ctx)

	_, badUsage := errors.AsType[usageError](err)
	problems, badSpec := errors.AsType[yamlfile.Problems](err)
	program, programEnded := errors.AsType[programEnd](err)
	switch {
	case err == nil:
		return exitSucceeded
	case programEnded:
		return program.exitCode()
	case errors.Is(err, errReported):
		return exitFailed
	case badSpec:
		fmt.Fprintln(c.stderr, plaintext.Printable(problems.Error()))
		return exitUsage
	case badUsage || !started:
		fmt.Fprintf(c.stderr, "%s: %s\nSee \"%s --help\".\n", root.Name(), plaintext.Printable(strings.TrimSpace(err.Error())), command.CommandPath())
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errInterrupted
	}
	fmt.Fprintf(c.stderr, "%s: %s\n", root.Name(), plaintext.Printable(err.Error()))
	if failure, is := errors.AsType[cannotRun](err); is {
		return failure.exitCode()
	}
	return exitFailed
}

// prepare makes every command under parent call starting when it runs. It also makes a group of
// commands, such as kv, refuse an unknown subcommand, which cobra does only for the root.
func prepare(parent *cobra.Command, starting func(*cobra.Command)) {
	for _, command := range parent.Commands() {
		prepare(command, starting)
		if run := command.RunE; run != nil {
			command.RunE = func(cmd *cobra.Command, args []string) error {
				starting(cmd)
				return run(cmd, args)
			}
		} else if command.HasSubCommands() {
			command.Args = cobra.ArbitraryArgs
			command.RunE = func(cmd *cobra.Command, args []string) error {
				if len(args) == 0 {
					return cmd.Help()
				}
				return unknownCommand(cmd, args[0])
			}
		}
	}
}

// abandonable lets a signal end a command that only reads files and prints, even if one of the files
// is a pipe that blocks.
func abandonable(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := unlessEnded(cmd.Context(), "while reading", func() (struct{}, error) { return struct{}{}, run(cmd, args) })
		return err
	}
	return command
}

// anyNumber, as the most arguments, is no limit.
const anyNumber = -1

// argumentCount refuses the wrong number of arguments by showing the right ones.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return usagef("too few arguments; usage: %s", usage)
		case most != anyNumber && len(args) > most:
			return usagef("unexpected argument %q; usage: %s", args[most], usage)
		}
		return nil
	}
}

// splitAtDash returns the arguments before and after "--".
func splitAtDash(cmd *cobra.Command, args []string) (own, passed []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// assignments reads the NAME=VALUE texts given to a flag.
func assignments(flag string, texts []string) (map[string]string, error) {
	values := make(map[string]string, len(texts))
	for _, text := range texts {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return nil, usagef("--%s takes NAME=VALUE, not %q", flag, text)
		}
		values[name] = value
	}
	return values, nil
}
