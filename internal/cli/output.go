package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/plaintext"
)

// withJSON gives a command that prints data its --json flag.
func (c *cli) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
	return cmd
}

// print writes data as JSON if that was asked for, and otherwise calls text,
// whose tab-separated cells it lines up.
func (c *cli) print(data any, text func(w io.Writer)) error {
	if c.json {
		encoder := json.NewEncoder(c.stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(data)
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	text(table)
	return table.Flush()
}

// orEmpty makes a nil list print as [] in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// row writes one line of a table. An empty cell shows as "-", so that columns can be counted.
func row(w io.Writer, cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = plaintext.OneLine(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(w, strings.Join(texts, "\t"))
}

// brief rounds a duration to what a person wants to read.
func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// runTime is how long something has run, or ran; empty if it has not started.
func runTime(started, ended time.Time) string {
	switch {
	case started.IsZero():
		return ""
	case ended.IsZero():
		return brief(time.Since(started))
	}
	return brief(ended.Sub(started))
}

// counted reads like "1 container" or "3 containers".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// compactSize is a size with no space in it, so that a table's columns split on spaces.
func compactSize(mib int64) string {
	return strings.ReplaceAll(spec.Memory(mib).String(), " ", "")
}
