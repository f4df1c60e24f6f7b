package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/bobbin/bobbin/internal/tempfile"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// ErrNoResults is a folder that no application has claimed, or an application that saves none.
var ErrNoResults = errors.New("no results")

// Reader reads the results of one claim. It is not safe for concurrent use.
type Reader struct {
	claim claim
	// records holds the claim's inputs and records. It is the store, until that has been fetched.
	records tree
	// folder is nil if only the store is within reach.
	folder *tree
	// seals makes the reader close the files that writers have left open. That takes seconds, but is
	// the only way to be sure of their ends.
	seals bool
	// spool holds the records that the indexes point to, and has spooled bytes.
	spool   *os.File
	spooled int64
	// opened is what Close closes.
	opened []tree
}

// Open reads the results in a folder or a store, given an address or an absolute path.
func Open(ctx context.Context, cfg site.Config, location string) (*Reader, error) {
	r := &Reader{}
	at, err := r.openTree(cfg, location)
	if err == nil {
		err = r.openFolder(ctx, cfg, at)
	}
	if errors.Is(err, ErrNoResults) {
		if stored, storeErr := readJSON[claim](ctx, at, claimFile); storeErr == nil && stored.Place.Store != "" {
			r.claim, r.records, err = stored, at, nil
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Reader) openTree(cfg site.Config, location string) (tree, error) {
	opened, err := openTree(cfg, location)
	if err == nil {
		r.opened = append(r.opened, opened)
	}
	return opened, err
}

func (r *Reader) openFolder(ctx context.Context, cfg site.Config, folder tree) error {
	latest, err := latestClaim(ctx, folder)
	if err != nil {
		return err
	} else if latest == nil {
		return fmt.Errorf("%s holds %w of Bobbin's", folder, ErrNoResults)
	}
	r.claim, r.records, r.folder = *latest, latest.in(folder), &folder
	if moving, err := r.records.has(ctx, movesFile); moving || err != nil {
		return cmp.Or(err, fmt.Errorf("a resume has yet to finish renumbering %s; if it was cut short, run it again", folder))
	}
	if waiting, err := latest.awaitsFetch(ctx, folder); !waiting {
		return err
	}
	store, err := r.openTree(cfg, latest.Place.Store)
	if err == nil {
		_, err = readJSON[claim](ctx, store, claimFile)
	}
	if err != nil {
		return fmt.Errorf("the results have not been fetched into %s, and cannot be read at %s: %w", folder, latest.Place.Store, err)
	}
	r.records = store
	return nil
}

// readerOf reads a claim from trees that the caller closes.
func readerOf(c claim, records tree, folder *tree) *Reader {
	return &Reader{claim: c, records: records, folder: folder, seals: true}
}

// Close frees the reader's connections and its temporary file.
func (r *Reader) Close() (err error) {
	if r.spool != nil {
		err = r.spool.Close()
	}
	for _, opened := range r.opened {
		err = errors.Join(err, opened.files.Close())
	}
	return err
}

// Services returns the names of the services that save results, in order. An update may have added
// some that the claim does not know.
func (r *Reader) Services(ctx context.Context) ([]string, error) {
	names := slices.Collect(maps.Keys(r.claim.Services))
	err := r.records.sub(recordsFolder).eachName(ctx, func(name string) { names = append(names, name) })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || !fs.ValidPath(name) || name[0] == '.' })
	slices.Sort(names)
	return slices.Compact(names), err
}

// Columns returns the header of a service's table, or nil if its tasks are not a table's rows.
func (r *Reader) Columns(service string) []string { return r.claim.Services[service].Columns }

// Tasks calls use for each of a service's tasks, in order.
func (r *Reader) Tasks(ctx context.Context, service string, use func(Task) error) error {
	x, err := r.index(ctx, service)
	if err != nil {
		return err
	}
	return x.each(ctx, r.check, use)
}

// check looks for the files of a success. Those in a pack are all there, or it would not be listed.
func (r *Reader) check(ctx context.Context, task Task) error {
	if task.packed || r.folder == nil {
		return nil
	}
	return checkWhole(ctx, *r.folder, task.stored)
}

// keep adds a record's line to the spool, and returns where it starts.
func (r *Reader) keep(line []byte) (offset int64, err error) {
	if r.spool == nil {
		if r.spool, err = tempfile.New(); err != nil {
			return 0, err
		}
	}
	offset, r.spooled = r.spooled, r.spooled+int64(len(line))
	_, err = r.spool.WriteAt(line, offset)
	return offset, err
}
