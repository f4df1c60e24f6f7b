package results

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// waitOut repeats a write that a passing fault has cut off.
var waitOut = retry.WaitOut(retry.Is(records.ErrUnavailable))

// Saver saves the runs of one container, which are all of one service. It is not safe for concurrent use.
type Saver struct {
	place     Place
	container string
	// open reaches the folder or the store, with the newest credentials that the container has.
	open func() (tree, error)
	// root is what open gave, and claim the part of it that holds the records.
	root, claim tree
	// prepared means that the service's folders have been made.
	prepared bool

	// file is nil until there is a record to write, and after a write has failed.
	file    filesystem.Writer
	records recordWriter
}

// OpenSaver prepares a container to save to a place. It makes no call until there is something to save.
func OpenSaver(_ context.Context, manifest *staging.Manifest, place Place, container string) (*Saver, error) {
	return newSaver(place, container, func() (tree, error) {
		cfg := manifest.Site()
		cfg.RetryFor, cfg.RetryOutageFor = retry.Outage, retry.Outage
		return openTree(cfg, place.ForContainers())
	})
}

func newSaver(place Place, container string, open func() (tree, error)) (*Saver, error) {
	s := &Saver{place: place, container: container, open: open}
	if err := s.connect(); err != nil {
		return nil, fmt.Errorf("opening the results at %s: %w", place.ForContainers(), err)
	}
	return s, nil
}

func (s *Saver) connect() error {
	root, err := s.open()
	if err != nil {
		return err
	}
	root.umask = s.place.Umask
	if s.root, s.claim = root, root; !s.packs() {
		s.claim = root.sub(claimPath(s.place.Claim))
	}
	return nil
}

func (s *Saver) packs() bool { return s.place.Store != "" }

// Save returns once the runs are durable. It waits out passing faults, so an error is final. Of
// several successes of one task, the first to be saved is its result.
func (s *Saver) Save(ctx context.Context, runs []Run) error {
	if len(runs) == 0 {
		return nil
	}
	batch := make([]pendingRun, len(runs))
	for i, run := range runs {
		batch[i].record, batch[i].contents = run.stored()
	}
	try := func() error { return s.save(ctx, batch) }
	err := waitOut.Do(ctx, try)
	if errors.Is(err, records.ErrDenied) { // The container may have been given newer tokens since it connected.
		_ = s.Close()
		if err = s.connect(); err == nil {
			err = waitOut.Do(ctx, try)
		}
	}
	switch {
	case isAbsent(err):
		return fmt.Errorf("the results at %s have been removed, or taken over by a later application: %w", s.root, err)
	case err != nil:
		return fmt.Errorf("saving results to %s: %w", s.root, err)
	}
	return nil
}

// A pendingRun is a run that Save is working on.
type pendingRun struct {
	record   storedRecord
	contents contents
	// placed means that the task's folder has been dealt with, and only the record is left to write.
	placed bool
}

func (s *Saver) save(ctx context.Context, batch []pendingRun) error {
	service := batch[0].record.Service
	if !s.prepared {
		err := s.claim.files.Mkdir(ctx, s.claim.path(path.Join(recordsFolder, service)), privateFolder)
		if err == nil && !s.packs() {
			err = cmp.Or(s.root.mkdir(ctx, service), s.root.syncFolder(""))
		}
		if err = cmp.Or(err, s.claim.syncFolder(recordsFolder)); err != nil {
			return err
		}
		s.prepared = true
	}
	if !s.packs() {
		if err := s.placeAll(ctx, batch); err != nil {
			return err
		}
	}
	// A reader may have sealed the file, so any failure of one that has worked deserves a new one.
	if s.file != nil && s.append(batch) == nil {
		return nil
	}
	if err := s.beginFile(ctx, service); err != nil {
		return err
	}
	return s.append(batch)
}

// placeAll gives each success its task's folder, durably.
func (s *Saver) placeAll(ctx context.Context, batch []pendingRun) error {
	writer := taskWriter{folder: s.root, partial: s.claim.sub(partialFolder), sync: true}
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i := range batch {
		if run := &batch[i]; run.record.Succeeded() && !run.placed {
			group.Go(func() error {
				err := writer.write(ctx, run.record, run.contents, run.record.Generation > 0)
				if errors.Is(err, errTaken) {
					// The first run may have died before it wrote its record, and then this one stands for it.
					var files []File
					if files, err = listFiles(ctx, s.root.sub(run.record.folder()), ""); err == nil {
						run.record.Files, run.record.Late = files, true
					}
				}
				run.placed = err == nil
				return err
			})
		}
	}
	return cmp.Or(group.Wait(), s.root.syncFolder(batch[0].record.Service))
}

func (s *Saver) beginFile(ctx context.Context, service string) error {
	folder := s.claim.sub(recordsFolder, service)
	file, err := folder.files.Create(ctx, folder.path(s.container+"-"+rand.Text()), privateFile)
	if err != nil {
		return err
	}
	if err := folder.syncFolder(""); err != nil {
		return errors.Join(err, file.Close())
	}
	s.file, s.records = file, newRecordWriter(file, s.packs())
	return nil
}

// append writes the batch's records with one sync. Each try has a time of its own, so a run that a
// reader has not seen counts as later than those that it has.
func (s *Saver) append(batch []pendingRun) (err error) {
	for i := 0; i < len(batch) && err == nil; i++ {
		batch[i].record.Saved = time.Now().UnixNano()
		err = s.records.add(batch[i].record, batch[i].contents)
	}
	if err == nil {
		err = s.records.Flush()
	}
	if err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		s.closeFile()
	}
	return err
}

func (s *Saver) closeFile() {
	if s.file != nil {
		_ = s.file.Close() // All that counts has been synced.
		s.file = nil
	}
}

// Close spares readers the wait for a file that was left open. Nothing that was saved depends on it.
func (s *Saver) Close() error {
	s.closeFile()
	return s.root.files.Close()
}
