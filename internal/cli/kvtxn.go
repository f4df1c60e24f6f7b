package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/web"
)

func (c *cli) kvTxnCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "txn APP [FILE]",
		Short: "Test, read and change several keys at once",
		Long: `Perform the transaction in a JSON file, or else on standard input, and print its result as JSON.
It performs "then" if every condition of "if" holds. Otherwise it performs "else", and exits 1.`,
		Example: `  bobbin kv txn $app <<'END'
  {"if":   [{"key": "job/7", "value": "waiting"}, {"key": "paused", "exists": false}],
   "then": [{"put": {"key": "job/7", "value": "taken"}}, {"delete": {"prefix": "offers/7/"}}],
   "else": [{"get": {"key": "job/7"}}]}
  END`,
		Args:              argumentCount(1, 2),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			transaction, err := c.readTransaction(ctx, append(args, "-")[0])
			if err != nil {
				return usagef("cannot read the transaction: %w", err)
			}
			result, err := master.Transact(ctx, transaction)
			if err != nil {
				return err
			}
			c.json = true
			if err := c.print(result, nil); err != nil || result.Succeeded {
				return err
			}
			return errors.New("the conditions do not hold")
		}),
	}
}

func (c *cli) readTransaction(ctx context.Context, name string) (transaction api.Transaction, err error) {
	source := c.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return transaction, err
		}
		defer file.Close()
		source = file
	} else if isTerminal(source) {
		fmt.Fprintln(c.stderr, "Type the transaction as JSON, then Ctrl-D.")
	}
	decoded := transform.NewReader(interruptibleReader(ctx, source), unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, api.MaxTransactionBytes+1))
	switch {
	case err != nil:
		return transaction, err
	case len(text) > api.MaxTransactionBytes:
		return transaction, fmt.Errorf("it is over the limit of %d bytes", api.MaxTransactionBytes)
	case len(bytes.TrimSpace(text)) == 0:
		return transaction, errors.New("it is empty")
	case !utf8.Valid(text):
		return transaction, errors.New(`it is not UTF-8; give other bytes as "base64"`)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // A misspelt "if" would otherwise make the change unconditional.
	if err := decoder.Decode(&transaction); err != nil {
		return transaction, web.BadJSON(err)
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return transaction, errors.New("there is more text after its end")
	}
	return transaction, nil
}
