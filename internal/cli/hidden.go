package cli

import (
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/master"
)

// containerCommands are those that Bobbin itself runs in containers.
func (c *cli) containerCommands() []*cobra.Command {
	return []*cobra.Command{
		{
			Use:    "master",
			Hidden: true,
			Args:   argumentCount(0, 0),
			RunE:   func(cmd *cobra.Command, _ []string) error { return master.Main(cmd.Context()) },
		},
		{
			Use:    "ready CHECK",
			Hidden: true,
			Args:   argumentCount(1, 1),
			RunE:   func(cmd *cobra.Command, args []string) error { return master.AwaitReady(cmd.Context(), args[0]) },
		},
		workerCommand(),
	}
}
