package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

const (
	// fetchedMark says that a claim has all that its store had. It is also the name of the files of records
	// that came from there.
	fetchedMark = "fetched"
	fetchLock   = "fetch.lock"
)

var (
	errNoStore = errors.New("the results that the cluster held have been removed")
	errDamaged = errors.New("some results were damaged in the cluster")
)

// awaitsFetch reports whether the claim's results are in its store, and not yet in the folder.
func (c claim) awaitsFetch(ctx context.Context, folder tree) (bool, error) {
	if c.Place.Store == "" {
		return false, nil
	}
	if submitted, err := c.in(folder).has(ctx, applicationFile); !submitted {
		return false, err
	}
	fetched, err := c.in(folder).has(ctx, fetchedMark)
	return !fetched && err == nil, err
}

// Fetched says what Fetch has brought in. It is zero if there was nothing to do.
type Fetched struct {
	Folder    string
	Successes int
}

// Fetch moves the results of an application that has ended from its store into its folder. It is safe to
// repeat, and for several processes at once.
func Fetch(ctx context.Context, cfg site.Config, cluster staging.Cluster, id records.ApplicationID) (Fetched, error) {
	shelf, err := openShelf(ctx, cfg, cluster)
	if err != nil {
		return Fetched{}, err
	}
	defer shelf.files.Close()
	place, err := placeOf(ctx, shelf, id)
	if err != nil {
		return Fetched{}, err
	}
	store := shelf.sub(place.ID)
	if hasStore, err := store.has(ctx, ""); !hasStore {
		return Fetched{}, err
	}
	folder, err := openTree(cfg, place.Folder)
	if err != nil {
		return Fetched{}, elsewhere(id, place)
	}
	defer folder.files.Close()
	c, err := readJSON[claim](ctx, folder.sub(claimPath(place.Claim)), claimFile)
	if isAbsent(err) || err == nil && c.Place.ID != place.ID {
		return Fetched{}, elsewhere(id, place)
	} else if err != nil {
		return Fetched{}, err
	}
	return fetch(ctx, c, store, folder)
}

func elsewhere(id records.ApplicationID, place Place) error {
	return fmt.Errorf(`they are for %s, which is not here, or is now another job's. Run "bobbin wait %s" on the machine that submitted it, `+
		`or copy them with "bobbin results %[2]s --to DIR". They stay in %s`, place.Folder, id, place.Store)
}

func fetch(ctx context.Context, c claim, store, folder tree) (Fetched, error) {
	lock := flock.New(folder.sub(ownFolder, fetchLock).String())
	defer lock.Close()
	// On a filesystem with no locks, two fetches write the same.
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil && ctx.Err() != nil {
		return Fetched{}, context.Cause(ctx)
	}
	own := c.in(folder)
	if fetched, err := own.has(ctx, fetchedMark); err != nil {
		return Fetched{}, err
	} else if fetched {
		return Fetched{}, store.remove(ctx, "")
	}
	if hasStore, err := store.has(ctx, claimFile); !hasStore {
		return Fetched{}, cmp.Or(err, errNoStore)
	}
	f := fetcher{from: readerOf(c, store, &folder), own: own, writer: taskWriter{folder: folder, partial: own.sub(partialFolder)}}
	defer f.from.Close()
	services, err := f.from.Services(ctx)
	for i := 0; i < len(services) && err == nil; i++ {
		err = f.fetchService(ctx, services[i])
	}
	// Nothing is removed from the cluster until all of it is on this disk.
	if err == nil {
		err = syncAll(folder.String())
	}
	if err == nil {
		err = own.mark(ctx, fetchedMark)
	}
	if err != nil {
		return Fetched{}, err
	}
	return Fetched{folder.String(), f.successes}, cmp.Or(store.remove(ctx, ""), f.damage)
}

// A fetcher copies a store into its claim's folder.
type fetcher struct {
	from      *Reader
	own       tree
	writer    taskWriter
	successes int
	// damage names a task whose files could not be brought in. Its record is, so it is listed as Incomplete.
	damage error
}

func (f *fetcher) fetchService(ctx context.Context, service string) error {
	x, err := f.from.index(ctx, service)
	if err != nil {
		return err
	}
	// What a resume has sent is in the folder already.
	if resumed := slices.Index(x.files, resumedFile); resumed >= 0 {
		x.isPack[resumed] = false
	}
	damaged, err := x.unpack(ctx, f.writer)
	if err != nil {
		return err
	}
	if len(damaged) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(damaged)))
		f.damage = fmt.Errorf("%w, such as task %d of %s: %w", errDamaged, first, service, damaged[first])
	}
	return writeRecords(ctx, f.own, service, fetchedMark, func(file io.Writer) error {
		records := newRecordWriter(file, false)
		for number := range x.choices {
			task, err := x.task(number)
			if err == nil && task.State != Unfinished && !task.Resumed {
				if err = records.add(task.stored, nil); task.State == Succeeded && damaged[number] == nil {
					f.successes++
				}
			}
			if err != nil {
				return err
			}
		}
		return records.Flush()
	})
}
