package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/plaintext"
)

// containerCommands are those that Bobbin itself runs in containers.
func (c *cli) containerCommands() []*cobra.Command {
	return []*cobra.Command{
		{
			Use:    "master",
			Hidden: true,
			Args:   argumentCount(0, 0),
			Run: func(cmd *cobra.Command, _ []string) {
				if err := master.Main(cmd.Context()); err != nil {
					c.exitWith(ending.ExitCannotGoOn, err)
				}
			},
		},
		{
			Use:    "agent",
			Hidden: true,
			Args:   argumentCount(0, 0),
			Run:    func(cmd *cobra.Command, _ []string) { agent.Main(cmd.Context()) },
		},
		c.workerCommand(),
	}
}

// exitWith is for the codes that tell a master or a cluster more than 1 does.
func (c *cli) exitWith(code int, err error) {
	fmt.Fprintln(c.stderr, "bobbin:", plaintext.Printable(err.Error()))
	os.Exit(code)
}

func (c *cli) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "worker -- CMD ARG...",
		Hidden: true,
		Args:   argumentCount(1, anyNumber),
		RunE: func(cmd *cobra.Command, args []string) error {
			// A worker does one thing at a time, so further threads would only spin beside its task.
			runtime.GOMAXPROCS(1)
			err := agent.RunWorker(cmd.Context(), args)
			if errors.Is(err, agent.ErrStopped) {
				os.Exit(agent.ExitStopped)
			} else if errors.Is(err, agent.ErrUnsaved) {
				c.exitWith(api.ExitUnsaved, err)
			}
			return err
		},
	}
}
