package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/skein/standin"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// connection holds the flags that choose a cluster, and its client once a command has needed one.
type connection struct {
	options  rmclient.Options
	logLevel hclog.Level
	rm       *rmclient.Client
	// standIns is set if the command runs under "skein exec".
	standIns standin.Folder
	// private means that the cluster ends with this command, or with the "skein exec" that it runs under.
	private bool
	// named has the id of the application that the command has found by its name.
	named map[string]records.ApplicationID

	mu      sync.Mutex
	closers []func()
}

func (c *cli) connectionFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&c.options.Cluster, "cluster", "", "\"yarn\", or the `URL` of a bobbin cluster (default $BOBBIN_CLUSTER, or your running one)")
	flags.StringVar(&c.options.Staging, "staging", "", "`URL` of the folder for applications' files (default $BOBBIN_STAGING, or ~/.bobbin on YARN)")
	flags.StringVar(&c.options.User, "user", "", "act for this `USER` on YARN")
	flags.StringVar(&c.options.Principal, "principal", "", "Kerberos principal to log in as, with --keytab")
	flags.StringVar(&c.options.Keytab, "keytab", "", "log in to Kerberos with this `FILE`, not the ticket cache")
	flags.Func("log-level", "log at this `LEVEL`: trace, debug, info, warn, error or off", func(text string) error {
		if c.logLevel = hclog.LevelFromString(text); c.logLevel == hclog.NoLevel {
			return errors.New("expected trace, debug, info, warn, error or off")
		}
		return nil
	})
	cobra.CheckErr(root.RegisterFlagCompletionFunc("cluster",
		cobra.FixedCompletions([]cobra.Completion{rmclient.YARN}, cobra.ShellCompDirectiveNoFileComp)))
}

// logger logs to standard error, at the given level unless --log-level says otherwise.
func (c *cli) logger(level hclog.Level) hclog.Logger {
	if c.logLevel != hclog.NoLevel {
		level = c.logLevel
	}
	return hclog.New(&hclog.LoggerOptions{Level: level, Output: c.stderr, TimeFormat: "15:04:05.000"})
}

func (c *cli) connect() (*rmclient.Client, error) {
	if c.rm != nil {
		return c.rm, nil
	}
	c.useEnclosingCluster()
	options := c.options
	options.Logger, options.RetryOutageFor = c.logger(hclog.Warn), retry.Outage
	rm, err := rmclient.New(options)
	named := cmp.Or(options.Cluster, os.Getenv("BOBBIN_CLUSTER"))
	switch {
	case errors.Is(err, rmclient.ErrNoCluster) && os.Getenv("HADOOP_CONF_DIR") != "":
		return nil, fmt.Errorf("%w; for the one in HADOOP_CONF_DIR, use --cluster yarn", err)
	case err != nil && named != "" && named != rmclient.YARN:
		return nil, usageError{err}
	case err != nil:
		return nil, err
	}
	c.rm = rm
	c.onExit(func() { rm.Close() })
	return rm, nil
}

// onExit registers what disconnect must close. Any goroutine may call it.
func (c *cli) onExit(closer func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closers = append(c.closers, closer)
}

func (c *cli) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, closer := range slices.Backward(c.closers) {
		closer()
	}
	c.closers, c.rm = nil, nil
}

// isCurrent reports whether name is the application whose container this process is in.
func isCurrent(name string) bool {
	if name == "current" {
		return true
	}
	manifest, err := staging.Current()
	return err == nil && manifest.Application.String() == name
}

func currentManifest() (*staging.Manifest, error) {
	manifest, err := staging.Current()
	if errors.Is(err, staging.ErrNotShipped) {
		return nil, usagef(`"current" names an application only inside its containers; give its id, from "bobbin ls"`)
	}
	return manifest, err
}

// applicationID is the part of resolve that needs no cluster, and so takes no name. For "current" it
// also points the connection at the container's own cluster.
func (c *cli) applicationID(name string) (records.ApplicationID, error) {
	if !isCurrent(name) {
		id, err := records.ParseApplicationID(strings.TrimSpace(name))
		if err != nil {
			return id, usageError{err}
		}
		return id, nil
	}
	manifest, err := currentManifest()
	if err != nil {
		return records.ApplicationID{}, err
	}
	c.options = rmclient.Options(manifest.Site())
	return manifest.Application, nil
}

func (c *cli) application(ctx context.Context, name string) (*rmclient.Client, records.ApplicationReport, error) {
	id, err := c.resolve(ctx, name)
	if err != nil {
		return nil, records.ApplicationReport{}, err
	}
	rm, err := c.connect()
	if err != nil {
		return nil, records.ApplicationReport{}, err
	}
	app, err := rm.Application(ctx, id)
	return rm, app, err
}

// onApplication builds a command whose first argument names an application. It passes run that
// application's report and the remaining arguments.
func (c *cli) onApplication(run func(context.Context, *rmclient.Client, records.ApplicationReport, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		rm, app, err := c.application(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), rm, app, args[1:])
	}
}

// master returns a client of the named application's master.
func (c *cli) master(ctx context.Context, name string) (*client.Client, error) {
	if !isCurrent(name) {
		rm, app, err := c.application(ctx, name)
		if err != nil {
			return nil, err
		}
		return c.masterOf(ctx, rm, app)
	}
	if _, err := currentManifest(); err != nil {
		return nil, err
	}
	return client.Current()
}

func (c *cli) masterOf(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport) (*client.Client, error) {
	if app.State.Ended() {
		return nil, fmt.Errorf("the application %w: %s", client.ErrEnded, outcome(app))
	}
	return c.masterWith(ctx, rm, app.ID, client.Options{})
}

func (c *cli) masterWith(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, options client.Options) (*client.Client, error) {
	area, err := staging.Open(ctx, site.Config(rm.Options()), rm)
	if err != nil {
		return nil, err
	}
	master := client.ForApplication(rm, area, id, options)
	c.onExit(func() {
		master.Close()
		area.Close()
	})
	return master, nil
}

// isEnding reports whether a call failed because the application is ending, or has ended.
func isEnding(err error) bool {
	return errors.Is(err, records.ErrEnding) || errors.Is(err, client.ErrEnded)
}

// masterFunc is the body of a command whose first argument names an application. It gets a client
// of that application's master, and the remaining arguments.
type masterFunc func(ctx context.Context, master *client.Client, args []string) error

func (c *cli) onMaster(run masterFunc) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		master, err := c.master(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), master, args[1:])
	}
}
