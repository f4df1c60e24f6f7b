package staging

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

const (
	// abandonedAfter is how long a folder may wait for its application to be submitted, or an
	// upload to finish.
	abandonedAfter = 24 * time.Hour
	// programLifetime is how long a cached program outlives its last use.
	programLifetime = 7 * 24 * time.Hour
	// sweepBatch is the most applications that one Sweep asks the resource manager about.
	sweepBatch = 64
)

// Sweep removes the folders of applications that have ended, and cached programs that nothing has
// used for a week. When in doubt it keeps things.
func (a *Area) Sweep(ctx context.Context) error {
	return errors.Join(a.sweepFolders(ctx), a.sweepPrograms(ctx))
}

func (a *Area) list(ctx context.Context, dir string) ([]fs.FileInfo, error) {
	entries, err := a.files.List(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func (a *Area) sweepFolders(ctx context.Context) error {
	entries, err := a.list(ctx, a.applications())
	if err != nil {
		return err
	}
	// The batch is random, so that a long list of running applications cannot hide the ended ones
	// for ever.
	rand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, entry := range entries[:min(len(entries), sweepBatch)] {
		id, err := records.ParseApplicationID(entry.Name())
		if err != nil {
			continue
		}
		group.Go(func() error {
			if over, err := a.isOver(ctx, id, entry.ModTime()); !over {
				return err
			}
			return a.Folder(id).Delete(ctx)
		})
	}
	return group.Wait()
}

func (a *Area) isOver(ctx context.Context, id records.ApplicationID, modified time.Time) (bool, error) {
	report, err := a.cluster.Application(ctx, id)
	if !errors.Is(err, records.ErrNotFound) {
		return err == nil && report.State.Ended(), err
	}
	// The resource manager may have forgotten the application. But it may also be about to be
	// submitted, or belong to another cluster that shares the root, and then its folder must stay.
	if time.Since(modified) < abandonedAfter {
		return false, nil
	}
	manifest, err := a.Folder(id).Manifest(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return err == nil && a.sameCluster(manifest), err
}

func (a *Area) sameCluster(m *Manifest) bool {
	if a.cfg.Capabilities().ProvidesStaging {
		// No other cluster uses the root that a cluster provides, so a different address only means
		// that it has changed its port.
		return m.Cluster == a.cfg.Cluster || a.cfg.Staging == ""
	}
	ours, _ := conf.Conf(a.cfg.HadoopConf).ResourceManagers()
	theirs, _ := conf.Conf(m.HadoopConf).ResourceManagers()
	return m.Cluster == a.cfg.Cluster && slices.ContainsFunc(ours, func(rm conf.ResourceManager) bool { return slices.Contains(theirs, rm) })
}

func (a *Area) sweepPrograms(ctx context.Context) error {
	entries, err := a.list(ctx, a.programs())
	entries = slices.DeleteFunc(entries, func(e fs.FileInfo) bool {
		return !e.IsDir() || !cacheName().MatchString(e.Name()) || isFresh(e)
	})
	if err != nil || len(entries) == 0 {
		return err
	}
	inUse, err := a.programsInUse(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		dir := path.Join(a.programs(), entry.Name())
		if inUse[entry.Name()] {
			// Marking the program as used spares the next week's submits from reading every
			// manifest again.
			err = errors.Join(err, a.files.Touch(ctx, dir, time.Now()))
		} else if a.isExpiredProgram(ctx, dir) {
			err = errors.Join(err, a.files.RemoveAll(ctx, dir))
		}
	}
	return err
}

// cacheName matches the folders that the cache makes. The root is the user's choice, so its
// programs folder may hold their own things too.
var cacheName = lazyregexp.New(`^([0-9a-f]{64}|` + partialPrefix + `[A-Z2-7]{26,})$`)

// isExpiredProgram checks that a folder holds nothing but a program, and last of all that no submit
// has used it since it was listed.
func (a *Area) isExpiredProgram(ctx context.Context, dir string) bool {
	entries, err := a.files.List(ctx, dir)
	if err != nil || slices.ContainsFunc(entries, func(e fs.FileInfo) bool { return e.IsDir() || e.Name() != programName }) {
		return false
	}
	info, err := a.files.Stat(ctx, dir)
	return err == nil && !isFresh(info)
}

func isFresh(program fs.FileInfo) bool {
	if strings.HasPrefix(program.Name(), partialPrefix) {
		return time.Since(program.ModTime()) < abandonedAfter
	}
	return time.Since(program.ModTime()) < programLifetime
}

// programsInUse returns the hashes that any remaining application names. A service may run for
// months, and needs its program for each new container and attempt.
func (a *Area) programsInUse(ctx context.Context) (map[string]bool, error) {
	entries, err := a.list(ctx, a.applications())
	inUse := map[string]bool{}
	for _, entry := range entries {
		id, err := records.ParseApplicationID(entry.Name())
		if err != nil {
			continue
		}
		manifest, err := a.Folder(id).Manifest(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		inUse[path.Base(path.Dir(manifest.Program.URL))] = true
	}
	return inUse, err
}
