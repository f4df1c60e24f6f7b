package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

func (c *cli) kvCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "kv", Short: "Use an application's key-value store"}
	cmd.AddCommand(c.kvGetCommand(), c.kvPutCommand(), c.kvDelCommand(), c.kvLsCommand(), c.kvWatchCommand(), c.kvTxnCommand())
	return cmd
}

func (c *cli) kvGetCommand() *cobra.Command {
	var wait, raw bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:               "get APP KEY",
		Short:             "Print a key's value and a newline",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: c.completeApplication(c.completeKeys),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			ctx, cancel := withTimeout(ctx, timeout)
			defer cancel()
			value, revision, err := master.Read(ctx, args[0], wait)
			switch {
			case err != nil:
				return explainEnd(ctx, err, fmt.Sprintf("waiting for the key %q", args[0]))
			case c.json:
				return c.print(api.Entry{Key: args[0], Value: api.ValueOf(value), Revision: revision}, nil)
			case !raw:
				value = append(value, '\n')
			}
			_, err = c.stdout.Write(value)
			return err
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the key has a value")
	cmd.Flags().BoolVar(&raw, "raw", false, "add no newline")
	timeoutFlag(cmd, &timeout, "give up after this long")
	return c.withJSON(cmd)
}

// conditionFlags are the flags that make a change to a key depend on what it holds.
type conditionFlags struct {
	absent   bool
	value    *string
	revision *int64
}

func (f *conditionFlags) add(cmd *cobra.Command) {
	cmd.Flags().Func("if-value", "only if the key has the value `V`; otherwise exit 1", func(text string) error {
		f.value = &text
		return nil
	})
	revisionFlag(cmd, &f.revision, "if-revision", "only if the key was last put in revision `N`; otherwise exit 1")
}

func revisionFlag(cmd *cobra.Command, into **int64, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		n, err := parseCount(text)
		*into = new(int64(n))
		return err
	})
}

func (f *conditionFlags) on(key string) (conditions []api.Condition) {
	if f.absent {
		conditions = append(conditions, api.Condition{Key: key, Exists: new(false)})
	}
	if f.value != nil {
		conditions = append(conditions, api.Condition{Key: key, Value: api.ValueOf([]byte(*f.value))})
	}
	if f.revision != nil {
		conditions = append(conditions, api.Condition{Key: key, Revision: f.revision})
	}
	return conditions
}

// change performs an operation if the conditions hold for a key, and returns the store's revision after it.
func (f *conditionFlags) change(ctx context.Context, master *client.Client, key string, operation api.Operation) (int64, error) {
	result, err := master.Transact(ctx, api.Transaction{If: f.on(key), Then: []api.Operation{operation}})
	if err != nil || result.Succeeded {
		return result.Revision, err
	}
	if f.absent {
		return 0, fmt.Errorf("the key %q is there already, so nothing was changed", key)
	}
	var wanted []string
	if f.value != nil {
		wanted = append(wanted, fmt.Sprintf("the value %.60q", *f.value))
	}
	if f.revision != nil {
		wanted = append(wanted, fmt.Sprint("revision ", *f.revision))
	}
	return 0, fmt.Errorf("the key %q does not have %s, so nothing was changed", key, strings.Join(wanted, " and "))
}

func (c *cli) kvPutCommand() *cobra.Command {
	var conditions conditionFlags
	var owned bool
	cmd := &cobra.Command{
		Use:   "put APP KEY [VALUE]",
		Short: "Store a value, or else standard input",
		Example: `  bobbin kv put current offset -- -5
  bobbin kv put current leader $BOBBIN_INDEX --if-absent --owned`,
		Args:              argumentCount(2, 3),
		ValidArgsFunction: c.completeApplication(c.completeKeys),
		PreRunE: func(*cobra.Command, []string) error {
			if conditions.absent && (conditions.value != nil || conditions.revision != nil) {
				return usagef("a key that is absent has no value or revision, so --if-absent goes with no other condition")
			}
			return nil
		},
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) (err error) {
			key, value := args[0], []byte(args[len(args)-1])
			if len(args) == 1 {
				if value, err = c.valueFromStdin(ctx); err != nil {
					return err
				}
			}
			if conditions == (conditionFlags{}) && !owned && !c.json {
				return master.Put(ctx, key, value)
			}
			revision, err := conditions.change(ctx, master, key, api.Operation{Put: &api.Put{Key: key, Value: api.ValueOf(value), Owned: owned}})
			if err != nil || !c.json {
				return err
			}
			return c.print(api.Entry{Key: key, Revision: revision}, nil)
		}),
	}
	conditions.add(cmd)
	cmd.Flags().BoolVar(&conditions.absent, "if-absent", false, "only if the key is not there; otherwise exit 1")
	cmd.Flags().BoolVar(&owned, "owned", false, "remove the key when the container that runs this command ends")
	return c.withJSON(cmd)
}

func (c *cli) valueFromStdin(ctx context.Context) ([]byte, error) {
	if isTerminal(c.stdin) {
		fmt.Fprintln(c.stderr, "Type the value, then Ctrl-D.")
	}
	// One byte over the limit is enough for the client to refuse it.
	return io.ReadAll(io.LimitReader(interruptibleReader(ctx, c.stdin), api.MaxValueBytes+1))
}

// interruptibleReader lets Ctrl-C end a wait for input.
func interruptibleReader(ctx context.Context, source io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}

func (c *cli) kvDelCommand() *cobra.Command {
	var conditions conditionFlags
	var prefix bool
	cmd := &cobra.Command{
		Use:               "del APP KEY",
		Short:             "Remove a key, if it is there",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: c.completeApplication(c.completeKeys),
		PreRunE: func(_ *cobra.Command, args []string) error {
			switch {
			case prefix && conditions != conditionFlags{}:
				return usagef(`a condition is for one key; to remove many on a condition, use "bobbin kv txn"`)
			case prefix && args[1] == "": // It is likely a variable that was never set.
				return usagef(`the prefix is empty; to remove every key, give "bobbin kv txn" {"then": [{"delete": {"prefix": ""}}]}`)
			}
			return nil
		},
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			keys := api.KeyRange{Key: &args[0]}
			if prefix {
				keys = api.KeyRange{Prefix: &args[0]}
			} else if conditions == (conditionFlags{}) {
				return master.Delete(ctx, args[0])
			}
			_, err := conditions.change(ctx, master, args[0], api.Operation{Delete: &keys})
			return err
		}),
	}
	conditions.add(cmd)
	cmd.Flags().BoolVar(&prefix, "prefix", false, "remove every key that starts with KEY, all at once")
	return cmd
}
