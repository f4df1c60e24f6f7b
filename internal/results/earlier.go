package results

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// ErrInUse is a folder whose earlier application is running, or is being submitted.
var ErrInUse = errors.New("in use")

// longestSubmit is how long a submit on another machine is given to note its application.
const longestSubmit = time.Hour

// application is the content of applicationFile.
type application struct {
	Version int                   `json:"version"`
	ID      records.ApplicationID `json:"id"`
	Cluster string                `json:"cluster"`
}

// submitted returns nil if the claim has no application.
func (c claim) submitted(ctx context.Context, folder tree) (*application, error) {
	app, err := readJSON[application](ctx, c.in(folder), applicationFile)
	if err != nil {
		return nil, unless(err, fs.ErrNotExist)
	}
	return &app, nil
}

// checkOver spares the user an application whose results are taken from it. If it is wrong, as it may be
// about an embedded cluster on another machine, that application fails when it next saves.
func (c *Claim) checkOver(ctx context.Context, earlier claim) error {
	lock := flock.New(lockPath(c.folder, earlier.Place), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if free, err := lock.TryRLock(); err == nil && !free {
		return fmt.Errorf("%s is %w by a submit that has not finished", c.folder, ErrInUse)
	}
	app, err := earlier.submitted(ctx, c.folder)
	if err != nil {
		return err
	}
	if app == nil {
		if !c.folder.local && earlier.Host != c.claim.Host && time.Since(earlier.Made) < longestSubmit && !c.job.Force {
			return fmt.Errorf("%s is %w by a submit that began on %s at %s; if that has died, add --resume --force",
				c.folder, ErrInUse, earlier.Host, earlier.Made.Format(time.RFC3339))
		}
		return nil
	}
	if fetched, err := earlier.in(c.folder).has(ctx, fetchedMark); fetched || err != nil {
		return err
	}
	switch running, err := c.isRunning(ctx, *app); {
	case running:
		return fmt.Errorf("%s is %w by %s, which is still running; wait for it, or kill it", c.folder, ErrInUse, app.ID)
	case err != nil && !c.job.Force:
		return fmt.Errorf("cannot tell whether %s still saves to %s; if it has ended, add --resume --force: %w", app.ID, c.folder, err)
	}
	return nil
}

func (c *Claim) isRunning(ctx context.Context, app application) (bool, error) {
	rm, isOther := c.rm, app.Cluster != c.cfg.Cluster
	if isOther {
		other := site.Config{Cluster: app.Cluster, HadoopConfDir: c.cfg.HadoopConfDir, RetryFor: -1}
		var err error
		if rm, err = rmclient.New(rmclient.Options(other)); err != nil {
			return false, err
		}
		defer rm.Close()
	}
	report, err := rm.Application(ctx, app.ID)
	// A cluster whose nodes are this machine takes its containers with it, as the private one of a run does.
	hasGone := isOther && !site.Config(rm.Options()).Capabilities().RemoteNodes && ctx.Err() == nil
	if errors.Is(err, records.ErrNotFound) || err != nil && hasGone {
		return false, nil
	}
	return err == nil && !report.State.Ended(), err
}

// fetchEarlier brings in what an earlier application has left in its store.
func (c *Claim) fetchEarlier(ctx context.Context, earlier claim) error {
	if earlier.Place.Store == "" {
		return nil
	}
	waiting, err := earlier.awaitsFetch(ctx, c.folder)
	if err != nil {
		return err
	}
	if !waiting {
		_ = c.shelf.remove(ctx, earlier.Place.ID) // A client may have died before it could.
		return nil
	}
	store, err := openTree(c.cfg, earlier.Place.Store)
	if err == nil {
		defer store.files.Close()
		_, err = fetch(ctx, earlier, store, c.folder)
	}
	if errors.Is(err, errNoStore) || errors.Is(err, errDamaged) {
		c.job.Notify(fmt.Sprintf("Some tasks may run again, since %v.", err))
	} else if err != nil {
		return fmt.Errorf("fetching the earlier results from %s: %w", earlier.Place.Store, err)
	}
	return nil
}
