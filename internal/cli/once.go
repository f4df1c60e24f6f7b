package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/embedded/rundir"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/staging/once"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// keptRunsOfKey is how many applications the private cluster of a key keeps, with their logs.
const keptRunsOfKey = 3

// start submits a job, unless --once finds that there is no need.
func (c *cli) start(ctx context.Context, rm *rmclient.Client, j *job) (once.Result, error) {
	note := func(sentence string) { fmt.Fprintln(c.stderr, plaintext.Printable(sentence)) }
	submit := func(ctx context.Context) (records.ApplicationID, error) { return j.submit(ctx, rm, note) }
	if j.once == "" {
		id, err := submit(ctx)
		return once.Result{ID: id}, err
	}
	return once.Submit(ctx, rm, once.Request{Key: j.once, Queue: j.spec.Queue, Submit: submit, Note: note})
}

// describeEarlier says that --once has found an application, and started none.
func describeEarlier(found once.Result) string {
	app := *found.Earlier
	how := "is " + ending.StateOf(app)
	switch {
	case found.Forgotten:
		how = "succeeded, though the cluster no longer knows it"
	case app.State.Ended():
		how = "has ended as " + ending.StateOf(app)
	}
	return fmt.Sprintf("Nothing was submitted: %s (%s) has this key, and %s.", app.ID, plaintext.OneLine(app.Name), how)
}

// runPrivatelyOnce runs a job on a private cluster whose folder belongs to the key, and is kept. So the
// next run with the key finds the application and its output there, as on any other cluster.
func (c *cli) runPrivatelyOnce(ctx context.Context, j *job, flags *runFlags) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return fmt.Errorf("with no cluster, --once keeps its keys in your cache folder: %w", err)
	}
	parent := filepath.Join(cache, "bobbin", "keys")
	folder, err := rundir.Keep(ctx, filepath.Join(parent, staging.KeyName("", j.once)), func() {
		fmt.Fprintln(c.stderr, "Waiting for another run with this key to end. Its cluster is private, so its output follows then.")
	})
	if err != nil {
		return explainEnd(ctx, err, "waiting for another run with this key, which goes on")
	}
	defer folder.Release()
	if err := rundir.SweepKept(parent, staging.KeyLifetime); err != nil {
		c.logger(hclog.Warn).Debug("left some old keys' folders", "error", err)
	}
	err = c.runIn(ctx, folder.Path, j, flags)
	if started, _ := os.ReadDir(folder.Logs()); len(started) > 0 && (err != nil || c.json) {
		fmt.Fprintf(c.stderr, "The logs are kept in %s\n", folder.Logs())
	}
	return err
}
