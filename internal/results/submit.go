package results

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// withdrawTime is how long a submit that has failed spends on giving up its claim.
const withdrawTime = 5 * time.Second

// Claim is a folder of results that is ready for an application. The caller must call Close.
type Claim struct {
	claimer
	cfg site.Config
	rm  *rmclient.Client
	// shelf is the folder under the staging root that holds stores and places.
	shelf tree
	// lock is held for as long as the submit goes on.
	lock *flock.Flock
	// noted has the applications of which BeforeSubmit was told.
	noted []records.ApplicationID
}

// NewClaim claims a folder for a job that is about to be submitted, and resumes if the job asks for that.
// The error may be a Refusal, or match ErrInUse.
func NewClaim(ctx context.Context, rm *rmclient.Client, job Job) (_ *Claim, err error) {
	if job.Notify == nil {
		job.Notify = func(string) {}
	}
	c := &Claim{rm: rm}
	c.claimer = claimer{job: job, checkOver: c.checkOver, fetch: c.fetchEarlier}
	if c.cfg, err = staging.SiteOf(ctx, rm); err != nil {
		return nil, err
	}
	c.cfg.RetryOutageFor = cmp.Or(c.cfg.RetryOutageFor, retry.Outage)
	if c.folder, err = openTree(c.cfg, job.Folder); err != nil {
		return nil, refusef("cannot keep results at %s: %v", conf.WithoutPasswords(job.Folder), err)
	}
	if c.shelf, err = openShelf(ctx, c.cfg, rm); err != nil {
		return nil, errors.Join(err, c.folder.files.Close())
	}
	if err = c.prepare(ctx); err == nil {
		err = c.take(ctx)
	}
	if err == nil {
		if err = c.makeStore(ctx); err != nil {
			c.Withdraw(ctx)
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.report()
	return c, nil
}

// prepare chooses the place, makes the folder and takes the lock.
func (c *Claim) prepare(ctx context.Context) (err error) {
	place := Place{Folder: c.folder.String(), ID: rand.Text()}
	if !c.folder.local {
		if place.Umask, err = umaskOf(forHDFS(c.cfg).HadoopConf); err != nil {
			return err
		}
	} else if c.cfg.Capabilities().RemoteNodes {
		place.Store = filesystem.Address(c.shelf.files.URL(c.shelf.path(place.ID)))
	}
	host, _ := os.Hostname() // With no name, the machine passes for any other that has none.
	c.claim = claim{Version: version, Place: place, Host: host, Made: time.Now().UTC(), Services: c.job.Services}
	c.folder.umask = place.Umask

	// A folder that is not ours is left as it was found.
	if earlier, err := latestClaim(ctx, c.folder); err != nil {
		return err
	} else if earlier == nil {
		if err := c.checkEmpty(ctx); err != nil {
			return err
		}
	}
	if err = c.folder.mkdirAll(ctx, ""); err == nil {
		err = c.folder.files.Mkdir(ctx, c.folder.path(ownFolder), privateFolder)
	}
	if err != nil {
		return fmt.Errorf("making the folder for results: %w", err)
	}
	c.lock = flock.New(lockPath(c.folder, place))
	_, _ = c.lock.TryLock() // On a filesystem with no locks, a rival can still not make this claim's number its own.
	return nil
}

// umaskOf reads Hadoop's umask, which is octal, or names what is allowed as in "u=rwx,g=rx,o=".
func umaskOf(hadoop conf.Conf) (fs.FileMode, error) {
	const key = "fs.permissions.umask-mode"
	text := hadoop.Get(key, "022")
	if octal, err := strconv.ParseUint(text, 8, 12); err == nil {
		return fs.FileMode(octal) & 0o077, nil
	}
	classes := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777}
	rights := map[rune]fs.FileMode{'r': 0o444, 'w': 0o222, 'x': 0o111}
	union := func(letters string, meanings map[rune]fs.FileMode) (bits fs.FileMode) {
		for _, letter := range letters {
			bits |= meanings[letter]
		}
		return bits
	}
	var allowed fs.FileMode
	for clause := range strings.SplitSeq(text, ",") {
		who, what, found := strings.Cut(strings.ReplaceAll(clause, "+", "="), "=")
		if !found {
			return 0, fmt.Errorf(`%s is %q; write it as "022" or as "u=rwx,g=rx,o=rx"`, key, text)
		}
		allowed |= union(cmp.Or(strings.TrimSpace(who), "a"), classes) & union(what, rights)
	}
	return 0o077 &^ allowed, nil
}

func lockName(place Place) string { return "bobbin-submit-" + place.ID + ".lock" }

// lockPath returns the file that a submitter keeps locked. The system frees it however the process ends.
func lockPath(folder tree, place Place) string {
	if folder.local {
		return folder.sub(ownFolder, lockName(place)).String()
	}
	return filepath.Join(os.TempDir(), lockName(place))
}

// Place returns where the application's containers save.
func (c *Claim) Place() Place { return c.claim.Place }

// IsOnHDFS reports whether containers reach the folder itself in HDFS, and so may need a token for it.
func (c *Claim) IsOnHDFS() bool { return !c.folder.local }

// Succeeded returns, in order, those of a service's tasks that need not run.
func (c *Claim) Succeeded(service string) iter.Seq[int] {
	return func(yield func(int) bool) {
		if p := c.plans[service]; p != nil {
			for task, source := range p.source {
				if source != none && !yield(task) {
					return
				}
			}
		}
	}
}

// BeforeSubmit notes the application before it can exist, so that the folder and the application lead
// to each other whenever the client dies.
func (c *Claim) BeforeSubmit(ctx context.Context, id records.ApplicationID) error {
	c.noted = append(c.noted, id)
	err := waitOut.Do(ctx, func() error {
		if err := notePlace(ctx, c.shelf, id, c.Place()); err != nil {
			return err
		}
		return writeJSON(ctx, c.claim.in(c.folder), applicationFile, application{Version: version, ID: id, Cluster: c.cfg.Cluster})
	})
	if err != nil {
		return fmt.Errorf("noting the application among its results: %w", err)
	}
	return nil
}

// Withdraw frees the folder after a submit that has failed, even if the context has ended. What it
// cannot remove, a resume does.
func (c *Claim) Withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	if c.claim.Resumes {
		_ = c.claim.in(c.folder).remove(ctx, applicationFile)
	} else {
		_ = c.folder.removeAtOnce(ctx, claimPath(c.Place().Claim))
	}
	for _, id := range c.noted {
		_ = c.shelf.remove(ctx, placeFile(id))
	}
	_ = c.shelf.remove(ctx, c.Place().ID)
}

// Close ends the submit. From then on, it is the application that keeps others from the folder.
func (c *Claim) Close() {
	if c.lock != nil {
		_ = c.lock.Close()
		_ = os.Remove(c.lock.Path())
	}
	_, _ = c.folder.files.Close(), c.shelf.files.Close()
}
