package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

// skeinCommand is the part of Skein's command line that scripts in containers
// use, with Skein's own flags and output.
func (c *cli) skeinCommand() *cobra.Command {
	var key, value string
	var wait bool
	command := func(use, short string, run masterFunc) *cobra.Command {
		return &cobra.Command{Use: use + " APP", Short: short, Args: argumentCount(1, 1), RunE: c.onMaster(run)}
	}
	get := command("get", "Print a key's value and a newline", func(ctx context.Context, master *client.Client, _ []string) error {
		value, _, err := master.Read(ctx, key, wait)
		if err == nil {
			_, err = c.stdout.Write(append(value, '\n'))
		}
		return err
	})
	var put *cobra.Command
	put = command("put", "Store a value", func(ctx context.Context, master *client.Client, _ []string) (err error) {
		data := []byte(value)
		if !put.Flags().Changed("value") {
			if data, err = c.valueFromStdin(ctx); err != nil {
				return err
			}
		}
		// Skein's put leaves a key with its owner.
		_, err = master.Transact(ctx, api.Transaction{Then: []api.Operation{{Put: &api.Put{Key: key, Value: api.ValueOf(data), KeepOwner: true}}}})
		return err
	})
	del := command("del", "Remove a key", func(ctx context.Context, master *client.Client, _ []string) error {
		return master.Delete(ctx, key)
	})
	ls := command("ls", "List the keys", func(ctx context.Context, master *client.Client, _ []string) error {
		return c.printKeys(ctx, master, client.Listing{})
	})
	for _, cmd := range []*cobra.Command{get, put, del} {
		cmd.Flags().StringVar(&key, "key", "", "the key")
		cobra.CheckErr(cmd.MarkFlagRequired("key"))
	}
	get.Flags().BoolVar(&wait, "wait", false, "wait until the key has a value")
	put.Flags().StringVar(&value, "value", "", "the value (default standard input)")

	kv := &cobra.Command{Use: "kv", Short: "Use the key-value store"}
	kv.AddCommand(get, put, del, ls)
	application := &cobra.Command{Use: "application", Short: `End the application; "bobbin" has the other commands`}
	application.AddCommand(c.shutdownCommand())
	root := &cobra.Command{
		Use:               "skein",
		Short:             "Skein's kv and shutdown commands, for scripts written for it",
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(kv, application)
	root.Args, root.FParseErrWhitelist.UnknownFlags = cobra.ArbitraryArgs, true
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return usagef(`%q is not offered: this is Bobbin's stand-in, with only "kv" and "application shutdown"; "bobbin --help" lists the rest, such as scale, stop and containers`, args[0])
	}
	return root
}
