package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
)

func (c *cli) requestCommand() *cobra.Command {
	var (
		request        = api.Request{Priority: new(int), Count: new(int)}
		size           sizeFlags
		env, fileFlags []string
		files          map[string]spec.File
		wait           bool
		timeout        time.Duration
	)
	cmd := &cobra.Command{
		Use:   "request APP --memory SIZE [-- CMD ARG...]",
		Short: "Ask for containers outside any service",
		Long: `Ask for containers outside any service. They are never replaced.
Without a command they are held, for "bobbin launch", until released or taken back by the cluster.`,
		Example:           "  bobbin request $app --memory 256MiB --count 2 --wait -- sleep 60",
		ValidArgsFunction: c.completeApplication(nil),
		Args: func(cmd *cobra.Command, args []string) (err error) {
			var own []string
			own, request.Command = splitAtDash(cmd, args)
			switch {
			case len(own) > 1 && len(fileFlags) > 0:
				return unquotedGlob(own[1:])
			case *request.Count < 1:
				return usagef("--count must be at least 1")
			case size.VCores < 1:
				return usagef("--vcores must be at least 1")
			case timeout != 0 && !wait:
				return usagef("--timeout applies only to --wait")
			}
			request.Env, err = assignments("env", env)
			if err = errors.Join(argumentCount(1, 1)(cmd, own), err, checkArguments(request.Command), checkArguments(env)); err == nil {
				files, err = c.requestFiles(fileFlags, request.Command)
			}
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			request.Resources = size.Resource()
			master, status, err := c.request(ctx, args[0], request, files)
			if err != nil {
				return err
			}
			if wait {
				ctx, cancel := withTimeout(ctx, timeout)
				defer cancel()
				return c.awaitRequest(ctx, master, status.ID)
			}
			fmt.Fprintf(c.stderr, "Asked for %s at priority %d, as request %d.\n", counted(status.Count, "container"), status.Priority, status.ID)
			return c.print(status, func(io.Writer) {})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	size.register(flags, "", "container")
	flags.Lookup("memory").DefValue = ""
	flags.IntVar(request.Priority, "priority", 1, "lower goes first")
	flags.IntVar(request.Count, "count", 1, "number of containers")
	flags.StringArrayVar(&fileFlags, "file", nil, fileUsage)
	flags.StringArrayVarP(&env, "env", "e", nil, "set a variable, as `NAME=VALUE` (repeatable)")
	flags.StringSliceVar(&request.Nodes, "node", nil, "run only on these `HOSTS`")
	flags.StringSliceVar(&request.Racks, "rack", nil, "run only on these `RACKS`")
	flags.BoolVar(&request.RelaxLocality, "relax-locality", false, "treat --node and --rack as a preference")
	flags.StringVar(&request.NodeLabel, "node-label", "", "run on nodes with this `LABEL`")
	flags.BoolVar(&request.Control, "control", false, "let the containers scale, stop and shut down the application")
	flags.BoolVar(&wait, "wait", false, "print each container's id as it is granted")
	timeoutFlag(cmd, &timeout, "stop waiting after this long")
	cobra.CheckErr(cmd.MarkFlagRequired("memory"))
	return c.withJSON(cmd)
}

// requestFiles returns what a request ships, checked as the files of "run" are.
func (c *cli) requestFiles(flags, command []string) (map[string]spec.File, error) {
	files, err := filesOfFlags(flags)
	if err == nil && len(command) > 0 {
		err = shipProgram(command[0], files)
	}
	if err != nil {
		return nil, err
	}
	if err := specfile.CheckFiles(files); err != nil {
		return nil, asFlagErrors(err)
	}
	c.warnOfScripts(&spec.Spec{Services: map[string]*spec.Service{commandService: {Command: command, Files: files}}})
	return files, nil
}

// request sends a request to the named application's master, which it returns too.
func (c *cli) request(ctx context.Context, name string, request api.Request, files map[string]spec.File) (app *client.Client, status api.RequestStatus, err error) {
	if app, err = c.master(ctx, name); err != nil {
		return nil, status, err
	}
	if len(files) == 0 {
		status, err = app.Request(ctx, request)
		return app, status, err
	}
	if isCurrent(name) {
		// This chooses the container's own cluster, whose staging area takes the files.
		if _, err := c.applicationID(name); err != nil {
			return nil, status, err
		}
	}
	area, err := c.openStaging(ctx)
	if err != nil {
		return nil, status, err
	}
	defer area.Close()
	status, err = master.RequestWithFiles(ctx, app, area, request, files)
	return app, status, err
}

func (c *cli) awaitRequest(ctx context.Context, master *client.Client, id int) error {
	granted := []string{}
	status, err := master.AwaitRequest(ctx, id, func(container string) {
		if granted = append(granted, container); !c.json {
			fmt.Fprintln(c.stdout, container)
		}
	})
	if err != nil {
		return explainEnd(ctx, err, `waiting for containers; the rest are still pending, and "bobbin cancel" withdraws them`)
	}
	status.Containers = granted
	if err := c.print(status, func(io.Writer) {}); err != nil {
		return err
	}
	switch {
	case status.Error != "":
		return errors.New(status.Error)
	case status.Cancelled > 0:
		return fmt.Errorf("the request was cancelled with %d of %d granted", status.Granted, status.Count)
	}
	return nil
}

func (c *cli) cancelCommand() *cobra.Command {
	var cancel api.Cancel
	var request int
	cmd := &cobra.Command{
		Use:   "cancel APP (--request ID | --priority P[,P2])",
		Short: "Withdraw pending requests, and print how many",
		Long: `Withdraw pending requests made with "bobbin request", and print how many.
Priorities are taken in the order given, and the newest request first.`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, _ []string) (err error) {
			var withdrawn int
			if cancel.Priorities != nil {
				withdrawn, err = master.Cancel(ctx, cancel)
			} else {
				withdrawn, err = master.CancelRequest(ctx, request, api.CancelRequest{Count: cancel.Count})
			}
			if err != nil {
				return err
			}
			return c.print(api.Cancelled{Withdrawn: withdrawn}, func(w io.Writer) { row(w, withdrawn) })
		}),
	}
	cmd.Flags().Func("request", "withdraw from the request with this `ID`", func(text string) (err error) {
		request, err = parseCount(text)
		return err
	})
	cmd.Flags().IntSliceVar(&cancel.Priorities, "priority", nil, "the `PRIORITIES` to withdraw from")
	cmd.Flags().Func("count", "withdraw at most `N` (default all)", func(text string) error {
		n, err := parseCount(text)
		cancel.Count = &n
		return err
	})
	cmd.MarkFlagsOneRequired("request", "priority")
	cmd.MarkFlagsMutuallyExclusive("request", "priority")
	return c.withJSON(cmd)
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, usagef("expected a whole number, 0 or more, not %q", text)
	}
	return n, nil
}

func (c *cli) releaseCommand() *cobra.Command {
	return c.removalCommand("release", "Give containers back to the cluster", (*client.Client).Release)
}

func (c *cli) stopCommand() *cobra.Command {
	return c.removalCommand("stop", "Stop containers", (*client.Client).Stop)
}

func (c *cli) removalCommand(name, short string, remove func(*client.Client, context.Context, api.Removal) error) *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   name + " APP CONTAINER...",
		Short: short,
		Long: short + `, by id or by a name such as web_0. A service's name stands for all of its own.
A service's count goes down with each, unless --replace is given. A job that
loses an unfinished instance in this way ends as killed.`,
		Args:              argumentCount(2, anyNumber),
		ValidArgsFunction: c.completeApplication(c.completeContainersAndServices),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			return remove(master, ctx, api.Removal{Containers: args, Replace: replace})
		}),
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "start a service's instance again in a new container")
	return cmd
}

func (c *cli) scaleCommand() *cobra.Command {
	var scale api.Scale
	cmd := &cobra.Command{
		Use:   "scale APP SERVICE [N]",
		Short: "Set the number of a service's instances",
		Long: `Set the number of a service's instances. With --remove, those instances are among
the ones that go, and N may be left out.`,
		Example:           "  bobbin scale $app web 6\n  bobbin scale $app web --remove web_3",
		ValidArgsFunction: c.completeApplication(c.completeServices),
		Args: func(cmd *cobra.Command, args []string) error {
			if err := argumentCount(2, 3)(cmd, args); err != nil {
				return err
			}
			if len(args) == 3 {
				instances, err := parseCount(args[2])
				scale.Instances = &instances
				return err
			}
			if len(scale.Remove) == 0 {
				return usagef("too few arguments; give the number of instances, or name those that go with --remove")
			}
			return nil
		},
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			service, err := master.Rescale(ctx, args[0], scale)
			if err != nil {
				return err
			}
			finished, besides := service.Succeeded+service.Failed, ""
			if finished > 0 {
				besides = fmt.Sprintf(", besides %d that had finished", finished)
			}
			instances := cmp.Or(scale.Instances, new(service.Instances-finished))
			fmt.Fprintf(c.stderr, "Scaled %s to %s%s.\n", service.Name, counted(*instances, "instance"), besides)
			return c.print(service, func(io.Writer) {})
		}),
	}
	cmd.Flags().StringSliceVar(&scale.Remove, "remove", nil, "an `INSTANCE` that is to go, such as web_3 (repeatable)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("remove", c.completeApplication(c.completeInstances)))
	return c.withJSON(cmd)
}
