package results

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// Tag marks an application whose containers save to a store, so that a client need look for no other's.
const Tag = "bobbin-results"

// placeLifetime is how long after its submit an application's id still leads to its results.
const placeLifetime = 30 * 24 * time.Hour

// openShelf opens the folder that holds the user's stores and places. The caller closes its files.
func openShelf(ctx context.Context, cfg site.Config, cluster staging.Cluster) (tree, error) {
	area, err := staging.Open(ctx, cfg, cluster)
	if err != nil {
		return tree{}, err
	}
	defer area.Close()
	root, err := openTree(cfg, area.Root().Address)
	return root.sub("results"), err
}

// notedPlace is the content of a placeFile.
type notedPlace struct {
	Version int   `json:"version"`
	Place   Place `json:"place"`
}

func placeFile(id records.ApplicationID) string { return id.String() + ".json" }

func notePlace(ctx context.Context, shelf tree, id records.ApplicationID, place Place) error {
	if err := shelf.files.MkdirAll(ctx, shelf.root); err != nil {
		return err
	}
	sweepPlaces(ctx, shelf)
	return writeJSON(ctx, shelf, placeFile(id), notedPlace{version, place})
}

// sweepPlaces removes the old places that lead to no store. What it cannot remove is left to the next submit.
func sweepPlaces(ctx context.Context, shelf tree) {
	entries, _ := shelf.files.List(ctx, shelf.root)
	for _, entry := range entries {
		_, notAnID := records.ParseApplicationID(strings.TrimSuffix(entry.Name(), ".json"))
		if notAnID != nil || entry.IsDir() || time.Since(entry.ModTime()) < placeLifetime {
			continue
		}
		if noted, err := readJSON[notedPlace](ctx, shelf, entry.Name()); err == nil {
			if hasStore, err := shelf.has(ctx, noted.Place.ID); err == nil && !hasStore {
				_ = shelf.remove(ctx, entry.Name())
			}
		}
	}
}

// placeOf returns where an application's results go.
func placeOf(ctx context.Context, shelf tree, id records.ApplicationID) (Place, error) {
	noted, err := readJSON[notedPlace](ctx, shelf, placeFile(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w of %s are noted in %s; if it has any, give their folder, or the --staging that it was submitted with", ErrNoResults, id, shelf)
	}
	return noted.Place, err
}

// OpenApplication reads an application's results, from its store if they have not been fetched.
func OpenApplication(ctx context.Context, cfg site.Config, cluster staging.Cluster, id records.ApplicationID) (*Reader, error) {
	shelf, err := openShelf(ctx, cfg, cluster)
	if err != nil {
		return nil, err
	}
	defer shelf.files.Close()
	place, err := placeOf(ctx, shelf, id)
	if err != nil {
		return nil, err
	}
	r, err := Open(ctx, cfg, place.Folder)
	if err == nil && r.claim.Place.ID == place.ID {
		return r, nil
	} else if err == nil {
		err = errors.Join(fmt.Errorf("%s had the results of %s, but now has a later application's", place.Folder, id), r.Close())
	}
	if hasStore, _ := shelf.has(ctx, place.ID); hasStore {
		return Open(ctx, cfg, place.Store)
	}
	return nil, err
}

// makeStore gives containers that cannot reach the folder all that they would read there.
func (c *Claim) makeStore(ctx context.Context) error {
	if c.Place().Store == "" {
		return nil
	}
	store := c.shelf.sub(c.Place().ID)
	if err := waitOut.Do(ctx, func() error { return c.fillStore(ctx, store) }); err != nil {
		return fmt.Errorf("making %s, where containers save their results: %w", store, err)
	}
	return nil
}

func (c *claimer) fillStore(ctx context.Context, store tree) error {
	if err := c.describeIn(ctx, store); err != nil {
		return err
	}
	kept, needed := readerOf(c.claim, c.claim.in(c.folder), &c.folder), c.neededByLaterStages()
	defer kept.Close()
	for service, p := range c.plans {
		if p.kept() == 0 {
			continue
		}
		err := writeRecords(ctx, store, service, resumedFile, func(file io.Writer) error {
			records := newRecordWriter(file, needed[service] || c.job.ReadsAll)
			err := kept.Tasks(ctx, service, func(task Task) error {
				if task.State == Unfinished {
					return nil
				}
				return records.add(task.stored, contentsIn(ctx, c.folder, task.stored))
			})
			return errors.Join(err, records.Flush())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// neededByLaterStages returns the services that come, at any distance, before one that has anything to run.
func (c *claimer) neededByLaterStages() map[string]bool {
	needed := map[string]bool{}
	var addStagesBefore func(service string)
	addStagesBefore = func(service string) {
		for _, stage := range c.job.Services[service].After {
			if !needed[stage] {
				needed[stage] = true
				addStagesBefore(stage)
			}
		}
	}
	for name, p := range c.plans {
		if p.kept() < len(p.source) || c.job.Services[name].Open {
			addStagesBefore(name)
		}
	}
	return needed
}
