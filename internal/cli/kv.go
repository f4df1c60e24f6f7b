package cli

import (
	"context"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

func (c *cli) kvCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "kv", Short: "Use an application's key-value store"}
	cmd.AddCommand(c.kvGetCommand(), c.kvPutCommand(), c.kvDelCommand(), c.kvLsCommand())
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
			value, err := getValue(ctx, master, args[0], wait)
			switch {
			case err != nil:
				return explainEnd(ctx, err, fmt.Sprintf("waiting for the key %q", args[0]))
			case c.json:
				return c.print(newKeyValue(args[0], value), nil)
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

func getValue(ctx context.Context, master *client.Client, key string, wait bool) ([]byte, error) {
	if wait {
		return master.Await(ctx, key)
	}
	return master.Get(ctx, key)
}

// keyValue holds a value as text or, if JSON would garble it, as base64.
type keyValue struct {
	Key    string  `json:"key"`
	Value  *string `json:"value,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
}

func newKeyValue(key string, value []byte) keyValue {
	if utf8.Valid(value) {
		return keyValue{Key: key, Value: new(string(value))}
	}
	return keyValue{Key: key, Base64: value}
}

func (c *cli) kvPutCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "put APP KEY [VALUE]",
		Short:             "Store a value, or else standard input",
		Example:           "  bobbin kv put current offset -- -5",
		Args:              argumentCount(2, 3),
		ValidArgsFunction: c.completeApplication(c.completeKeys),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			if len(args) == 2 {
				return master.Put(ctx, args[0], []byte(args[1]))
			}
			return c.putStdin(ctx, master, args[0])
		}),
	}
}

func (c *cli) putStdin(ctx context.Context, master *client.Client, key string) error {
	if isTerminal(c.stdin) {
		fmt.Fprintln(c.stderr, "Type the value, then Ctrl-D.")
	}
	// One byte over the limit is enough for Put to refuse it.
	value, err := io.ReadAll(io.LimitReader(interruptibleReader(ctx, c.stdin), api.MaxValueBytes+1))
	if err != nil {
		return err
	}
	return master.Put(ctx, key, value)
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
	return &cobra.Command{
		Use:               "del APP KEY",
		Short:             "Remove a key, if it is there",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: c.completeApplication(c.completeKeys),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			return master.Delete(ctx, args[0])
		}),
	}
}

func (c *cli) kvLsCommand() *cobra.Command {
	return c.withJSON(&cobra.Command{
		Use:               "ls APP [PREFIX]",
		Short:             "List the keys, in order",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			return c.printKeys(ctx, master, append(args, "")[0])
		}),
	})
}

func (c *cli) printKeys(ctx context.Context, master *client.Client, prefix string) error {
	keys, err := master.Keys(ctx, prefix)
	if err != nil {
		return err
	}
	return c.print(orEmpty(keys), func(w io.Writer) {
		for _, key := range keys {
			fmt.Fprintln(w, key)
		}
	})
}
