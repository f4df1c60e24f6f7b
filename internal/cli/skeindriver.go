package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/skein/driver"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// driverGCPercent keeps the heap of a driver small. It makes little garbage, so that costs little.
const driverGCPercent = 25

// launchedDriver is the command that the stand-in for java becomes.
const launchedDriver = "launched-driver"

func (c *cli) globalDriverCommand() *cobra.Command {
	return c.withJSON(&cobra.Command{
		Use:   "driver",
		Short: "Serve Skein's global driver",
		Long: `Serve Skein's global driver until Ctrl-C or "skein driver stop", and print its
address. Client.from_global_driver() and the skein command find it through
$SKEIN_CONFIG, or ~/.skein, and need the certificate that is there.

With no cluster named or running, it has a private one, which ends with it.`,
		Example:           "  bobbin skein driver --cluster yarn &\n  skein application ls",
		Args:              argumentCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			global, err := driver.OpenGlobal(cmd.Context())
			if err != nil {
				return err
			}
			return c.serveDriver(cmd.Context(), &driver.Driver{Identity: global.Identity}, func(listener net.Listener) error {
				withdraw, err := global.Register(cmd.Context(), listener)
				if err != nil {
					return err
				}
				c.onExit(withdraw)
				return c.print(struct {
					Address string `json:"address"`
				}{listener.Addr().String()}, func(w io.Writer) { row(w, listener.Addr()) })
			})
		},
	})
}

// launchedDriverCommand takes the arguments that Skein's client gives its driver. Two of those, --keytab
// and --principal, are flags of every command.
func (c *cli) launchedDriverCommand() *cobra.Command {
	var daemon bool
	var level string
	cmd := &cobra.Command{
		Use:    launchedDriver,
		Hidden: true,
		Args:   argumentCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			launch, err := driver.TakeLaunch()
			if err != nil {
				return err
			}
			connection, err := c.standIns.Connection()
			if err != nil {
				return err
			}
			c.useConnection(connection)
			c.logLevel = cmp.Or(c.logLevel, skeinLogLevels[level])
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			if !daemon {
				go func() { // The client closes the pipe, or the system does when the program ends.
					_, _ = io.Copy(io.Discard, c.stdin)
					stop()
				}()
			}
			d := &driver.Driver{Identity: launch.Identity, Restore: c.standIns.Replacer()}
			if daemon && connection.Private { // It outlives the program, and so that program's cluster.
				return c.onPrivateCluster(func(string) error { return c.serveDriver(ctx, d, launch.Announce) })
			}
			return c.serveDriver(ctx, d, launch.Announce)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&c.standIns), "stand-ins", string(c.standIns), "the `FOLDER` that names the cluster")
	flags.StringVar(&level, "skein-log-level", "", "the client's `LEVEL`")
	flags.BoolVar(&daemon, "daemon", false, "go on when standard input closes")
	flags.String("jar", "", "Skein's own driver, which is not used")
	return cmd
}

// skeinLogLevels leaves out INFO, which is Skein's default, so that a program's output has only our warnings.
var skeinLogLevels = map[string]hclog.Level{
	"ALL": hclog.Trace, "TRACE": hclog.Trace, "DEBUG": hclog.Debug, "WARN": hclog.Warn, "ERROR": hclog.Error, "FATAL": hclog.Error, "OFF": hclog.Off,
}

// serveDriver calls announce once clients can connect, and serves them until ctx ends.
func (c *cli) serveDriver(ctx context.Context, d *driver.Driver, announce func(net.Listener) error) (err error) {
	surviveClosedPipes()
	debug.SetGCPercent(driverGCPercent)
	c.options.WithholdKeytab = true // Under Skein it stays here, and a gateway's keytab can act for every user.
	if d.RM, err = c.connect(); errors.Is(err, rmclient.ErrNoCluster) {
		return c.onPrivateCluster(func(string) error { return c.serveDriver(ctx, d, announce) })
	} else if err != nil {
		return err
	}
	if c.options.Keytab != "" { // Skein's client expects a driver that cannot log in not to start.
		if _, err := d.RM.Info(ctx); errors.Is(err, records.ErrDenied) {
			return err
		}
	}
	listener, err := driver.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := announce(listener); err != nil {
		return err
	}
	return d.Serve(ctx, listener)
}
