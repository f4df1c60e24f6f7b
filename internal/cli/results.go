package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

type resultsFlags struct {
	failed, csv bool
	to          string
}

func (c *cli) resultsCommand() *cobra.Command {
	var flags resultsFlags
	cmd := &cobra.Command{
		Use:   "results {FOLDER | URL | APP} [SERVICE...]",
		Short: "List the record of saved results, or copy their files",
		Long: `List each task and instance of an application that has "results", with the run
that counts: its first success, or else its latest failure.

With --to, copy the successes' files to DIR/SERVICE/N instead. A later stage
reads an earlier one's results in that way.`,
		Example:           "  bobbin results out --failed\n  bobbin results out --csv >sweep-record.csv\n  bobbin results current map --to in",
		Args:              argumentCount(1, anyNumber),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch copies := cmd.Flags().Changed("to"); {
			case c.json && flags.csv:
				return usagef("give --json or --csv, not both")
			case copies && flags.to == "" || strings.Contains(flags.to, "://"):
				return usagef("--to needs a folder on this machine")
			case copies && (c.json || flags.csv || flags.failed):
				return usagef("--to copies files and lists nothing, so it takes none of --json, --csv and --failed")
			}
			return asResultsError(c.showResults(cmd.Context(), args[0], args[1:], flags))
		},
	}
	cmd.Flags().BoolVar(&flags.failed, "failed", false, "only what has not succeeded")
	cmd.Flags().BoolVar(&flags.csv, "csv", false, "print CSV, with a column for each of a table's")
	cmd.Flags().StringVar(&flags.to, "to", "", "copy the files into this `DIR`")
	return c.withJSON(cmd)
}

// asResultsError makes a usage error of what only another command line can mend.
func asResultsError(err error) error {
	if _, refused := errors.AsType[results.Refusal](err); refused || errors.Is(err, results.ErrNoResults) {
		return usageError{err}
	}
	return err
}

func (c *cli) showResults(ctx context.Context, name string, services []string, flags resultsFlags) error {
	reader, err := c.openResults(ctx, name)
	if err != nil {
		return err
	}
	defer reader.Close()
	if services, err = chooseServices(ctx, reader, services); err != nil {
		return err
	}
	var tally resultsTally
	if flags.to != "" {
		err = c.copyResults(ctx, reader, services, flags.to, &tally)
	} else {
		err = c.listResults(ctx, reader, services, flags, &tally)
	}
	if err != nil {
		return err
	}
	return tally.missing()
}

// openResults takes a name for a folder if it has a slash, or if there is such a folder and it is no id.
func (c *cli) openResults(ctx context.Context, name string) (*results.Reader, error) {
	_, notAnID := records.ParseApplicationID(name)
	info, err := os.Stat(name)
	switch {
	case isCurrent(name):
		if _, err := currentManifest(); err != nil {
			return nil, err
		}
		if name = os.Getenv(results.Variable); name == "" {
			return nil, usagef(`this application saves no results; give it "results" in its spec, or --results`)
		}
	case notAnID == nil || !strings.ContainsAny(name, `/\`) && (err != nil || !info.IsDir()):
		rm, app, err := c.loggedApplication(ctx, name)
		if err != nil && notAnID != nil {
			return nil, fmt.Errorf("there is no folder %q; %w", name, err)
		} else if err != nil {
			return nil, err
		}
		return results.OpenApplication(ctx, site.Config(rm.Options()), rm, app.ID)
	}
	return results.Open(ctx, c.siteForFiles(), specfile.ResolveResults(name, ""))
}

// siteForFiles says how to reach HDFS, which needs no resource manager.
func (c *cli) siteForFiles() site.Config {
	cfg := site.Config(c.options)
	cfg.RetryFor = site.DefaultRetryFor
	if manifest, err := staging.Current(); err == nil {
		cfg = manifest.Site()
		cfg.RetryFor = retry.Outage
	}
	cfg.Logger, cfg.RetryOutageFor = c.logger(hclog.Warn), retry.Outage
	return cfg
}

func chooseServices(ctx context.Context, reader *results.Reader, wanted []string) (chosen []string, _ error) {
	all, err := reader.Services(ctx)
	if err != nil || len(wanted) == 0 {
		return all, err
	}
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return nil, usagef("the results have no service %q; they have %s", name, strings.Join(all, ", "))
		} else if !slices.Contains(chosen, name) {
			chosen = append(chosen, name)
		}
	}
	return chosen, nil
}

func (c *cli) copyResults(ctx context.Context, reader *results.Reader, services []string, dir string, tally *resultsTally) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	err = reader.CopyTo(ctx, dir, services, func(task results.Task) error {
		tally.add(task)
		return nil
	})
	if err == nil && tally.unsuccessful > 0 {
		fmt.Fprintf(c.stderr, "There is no folder for %s that did not succeed; --failed in place of --to lists them.\n", counted(tally.unsuccessful, "task"))
	}
	return err
}

// A resultsTally counts the tasks that have no whole result.
type resultsTally struct {
	unsuccessful, incomplete int
	// named says what is missing of the first few that are incomplete.
	named []string
}

func (t *resultsTally) add(task results.Task) {
	const mostNamed = 20
	if task.State == results.Incomplete {
		if t.incomplete++; t.incomplete <= mostNamed {
			t.named = append(t.named, fmt.Sprintf("%s/%d: %s", task.Service, task.Task, task.Missing))
		}
	} else if task.State != results.Succeeded {
		t.unsuccessful++
	}
}

func (t *resultsTally) missing() error {
	if t.incomplete == 0 {
		return nil
	}
	text := strings.Join(t.named, "\n  ")
	if more := t.incomplete - len(t.named); more > 0 {
		text += fmt.Sprintf("\n  and %d more", more)
	}
	return fmt.Errorf("files are missing from %s that succeeded:\n  %s", counted(t.incomplete, "task"), text)
}

// fetchResults fills the local folder of an application that has ended, if its containers could not reach
// that. It goes on after ctx has ended, since that may be why the application did. A second Ctrl-C ends
// it with the process, which loses nothing.
func (c *cli) fetchResults(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, screen *console, quiet bool) error {
	if !slices.Contains(app.Tags, results.Tag) {
		return nil
	}
	fetched, err := results.Fetch(context.WithoutCancel(ctx), site.Config(rm.Options()), rm, app.ID)
	if fetched.Folder != "" && !quiet {
		screen.notef("Fetched %s into %s", counted(fetched.Successes, "result"), fetched.Folder)
	}
	switch {
	case errors.Is(err, results.ErrNoResults): // They are another user's, or under another staging root.
		screen.notef("warning: nothing was fetched: %v", err)
	case err != nil:
		return fmt.Errorf("fetching the results: %w", err)
	}
	return nil
}
