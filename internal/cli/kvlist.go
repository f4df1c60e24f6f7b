package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

func (c *cli) kvLsCommand() *cobra.Command {
	var listing client.Listing
	cmd := &cobra.Command{
		Use:               "ls APP [PREFIX]",
		Short:             "List the keys, in order",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			listing.Prefix = append(args, "")[0]
			return c.printKeys(ctx, master, listing)
		}),
	}
	cmd.Flags().BoolVar(&listing.Values, "values", false, "show each key's revision, owner and value too")
	cmd.Flags().StringVar(&listing.Start, "start", "", "only keys from `KEY` on")
	cmd.Flags().StringVar(&listing.End, "end", "", "only keys before `KEY`")
	cmd.Flags().Func("limit", "at most `N` keys", func(text string) (err error) {
		if listing.Limit, err = strconv.Atoi(text); err != nil || listing.Limit < 1 {
			return usagef("expected a whole number above 0, not %q", text)
		}
		return nil
	})
	return c.withJSON(cmd)
}

func (c *cli) printKeys(ctx context.Context, master *client.Client, listing client.Listing) error {
	list, err := master.List(ctx, listing)
	if err != nil {
		return err
	}
	if list.More {
		defer fmt.Fprintln(c.stderr, "The limit leaves out further keys.")
	}
	if listing.Values {
		return c.print(orEmpty(list.Entries), func(w io.Writer) {
			row(w, "KEY", "REVISION", "OWNER", "VALUE")
			for _, entry := range list.Entries {
				fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", keyAsWord(entry.Key), entry.Revision, cmp.Or(entry.Owner, "-"), valueOnOneLine(entry.Value))
			}
		})
	}
	return c.print(orEmpty(list.Keys), func(w io.Writer) {
		for _, key := range list.Keys {
			if key == "" || strings.ContainsFunc(key, unicode.IsControl) { // Only Skein's protocol can put such a key.
				key = strconv.Quote(key)
			}
			fmt.Fprintln(w, key)
		}
	})
}

// keyAsWord quotes a key if a script could not otherwise split it from what follows.
func keyAsWord(key string) string {
	if strings.Contains(key, " ") {
		return strconv.Quote(key)
	}
	return valueOnOneLine(api.ValueOf([]byte(key)))
}

// valueOnOneLine quotes a value unless it is plain text, which a script can read as the rest of a line.
func valueOnOneLine(value api.Value) string {
	text := string(value.Bytes())
	if value.Text == nil || text == "" || text[0] == '"' || text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func (c *cli) kvWatchCommand() *cobra.Command {
	var after *int64
	var existing bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "watch APP [PREFIX]",
		Short: "Print changes to the keys as they come",
		Long: `Print changes to the keys as they come, until the application ends: "REVISION put KEY VALUE" or "REVISION del KEY".
It goes on if the master is replaced. If it falls so far behind that it would miss a change, it exits 1.`,
		Example:           "  bobbin kv watch $app workers/ --existing",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: c.completeApplication(c.completeKeys),
		PreRunE: func(*cobra.Command, []string) error {
			if existing && after != nil {
				return usagef("give --existing or --after, but not both")
			}
			return nil
		},
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			ctx, cancel := withTimeout(ctx, timeout)
			defer cancel()
			return explainEnd(ctx, c.watchKeys(ctx, master, append(args, "")[0], after, existing), "watching the store")
		}),
	}
	revisionFlag(cmd, &after, "after", "begin after revision `N` (default now)")
	cmd.Flags().BoolVar(&existing, "existing", false, "begin with a put for each key that is there")
	timeoutFlag(cmd, &timeout, "give up after this long")
	return c.withJSON(cmd)
}

func (c *cli) watchKeys(ctx context.Context, master *client.Client, prefix string, after *int64, existing bool) error {
	if existing {
		list, err := master.List(ctx, client.Listing{Prefix: prefix, Values: true})
		for i := 0; err == nil && i < len(list.Entries); i++ {
			err = c.printChange(list.Entries[i])
		}
		if after = &list.Revision; err != nil {
			return err
		}
	} else if after == nil {
		summary, err := master.Store(ctx)
		if after = &summary.Revision; err != nil {
			return err
		}
	}
	for change, err := range master.Watch(ctx, prefix, *after) {
		if err == nil {
			err = c.printChange(change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cli) printChange(change api.Entry) (err error) {
	switch {
	case c.json:
		err = json.NewEncoder(c.stdout).Encode(change)
	case change.Deleted:
		_, err = fmt.Fprintln(c.stdout, change.Revision, "del", keyAsWord(change.Key))
	default:
		_, err = fmt.Fprintln(c.stdout, change.Revision, "put", keyAsWord(change.Key), valueOnOneLine(change.Value))
	}
	return err
}
