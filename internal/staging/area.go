// Package staging copies an application's program and files to a filesystem that the cluster's
// nodes can read, because nodes fetch a container's files by URL. Each user has a root folder,
// which holds one private folder for each application, and a cache of programs named by a hash of
// their content.
//
//	ROOT/applications/ID/application.json   the Manifest
//	ROOT/applications/ID/file-N-NAME        shipped files
//	ROOT/applications/ID/update-N-...       files shipped by an update that followed rollout N
//	ROOT/applications/ID/program            the program, on a cluster that has no use for the cache
//	ROOT/applications/ID/...                whatever the master keeps there
//	ROOT/programs/HASH/program              a cached program
//	ROOT/keys/HASH/N/record.json            which application has a key; the highest N holds
//	ROOT/keys/HASH/succeeded-ID.json        that an application with the key has succeeded
package staging

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// Cluster is what staging asks of a resource manager.
type Cluster interface {
	Info(ctx context.Context) (records.ClusterInfo, error)
	Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error)
}

// Area is one user's staging root on one cluster.
type Area struct {
	cfg     site.Config
	cluster Cluster
	files   filesystem.FS
	root    string
	reason  string // why the root is there
}

// Open finds the user's staging root. The configuration must be resolved.
func Open(ctx context.Context, cfg site.Config, cluster Cluster) (*Area, error) {
	chosen, err := chooseRoot(ctx, cfg, cluster)
	if err != nil {
		return nil, fmt.Errorf("finding the staging folder: %w", err)
	}
	files, root, err := filesystem.Open(filesystemOptions(cfg), chosen.Address)
	if err != nil {
		return nil, fmt.Errorf("opening the staging folder, %s: %w; %s", chosen.Reason, err, howToMoveRoot(cfg))
	}
	return &Area{cfg: cfg, cluster: cluster, files: files, root: root, reason: chosen.Reason}, nil
}

func filesystemOptions(cfg site.Config) filesystem.Options {
	return filesystem.Options{Login: cfg.Login(), RetryFor: cfg.RetryFor}
}

// Root says where the area is, and why there.
func (a *Area) Root() Root {
	return Root{Address: filesystem.Address(a.files.URL(a.root)), Reason: a.reason}
}

// CheckWritable finds out whether the user could stage an application, and leaves nothing behind.
// Where a folder has yet to be made, it tries the nearest one above that exists.
func (a *Area) CheckWritable(ctx context.Context) error {
	var tried string
	for _, dir := range []string{a.applications(), a.programs()} {
		dir, err := a.nearestExisting(ctx, dir)
		if err == nil && dir != tried {
			err = a.tryWriting(ctx, dir)
		}
		if tried = dir; err != nil {
			return fmt.Errorf("cannot write in the staging folder %s (%s names another): %w", a.Root().Address, RootVariable, err)
		}
	}
	return nil
}

func (a *Area) nearestExisting(ctx context.Context, dir string) (string, error) {
	for ; ; dir = path.Dir(dir) {
		if _, err := a.files.Stat(ctx, dir); dir == "/" || !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
	}
}

// tryWriting does what a submit and a master's journal do: it makes a folder, and a durable file in it.
func (a *Area) tryWriting(ctx context.Context, dir string) error {
	trial := &Folder{files: a.files, path: path.Join(dir, partialPrefix+rand.Text())}
	if err := a.files.MkdirAll(ctx, trial.path); err != nil {
		return err
	}
	err := trial.writeOnce(ctx, "trial", []byte("trial\n"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	return errors.Join(err, trial.Delete(ctx))
}

// Close drops the connection that the area and its folders share.
func (a *Area) Close() error { return a.files.Close() }

// Folder returns an application's folder, whether or not it exists.
func (a *Area) Folder(id records.ApplicationID) *Folder {
	return &Folder{files: a.files, path: path.Join(a.applications(), id.String())}
}

func (a *Area) applications() string { return path.Join(a.root, "applications") }

func (a *Area) programs() string { return path.Join(a.root, "programs") }
