package results

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/transport/site"
)

// CopyTo copies the folders of the services' successes to DIR/SERVICE/N, where dir is an absolute path.
// It calls use for each task. One that could not be copied whole is Incomplete, and has no folder.
func (r *Reader) CopyTo(ctx context.Context, dir string, services []string, use func(Task) error) error {
	to, err := r.openTree(site.Config{}, dir)
	if err != nil {
		return err
	}
	for _, service := range services {
		used := false
		if err := to.sub(service).eachName(ctx, func(string) { used = true }); err != nil || used {
			return cmp.Or(err, refusef("%s is not empty, and what is in it could pass for results; remove it, or name another folder", to.sub(service)))
		}
	}
	writer := taskWriter{folder: to, partial: to.sub("." + unfinishedPrefix + rand.Text())}
	if err := writer.partial.mkdirAll(ctx, ""); err != nil {
		return err
	}
	r.seals = true
	for i := 0; i < len(services) && err == nil; i++ {
		err = r.copyService(ctx, services[i], writer, use)
	}
	return cmp.Or(err, writer.partial.remove(ctx, ""))
}

func (r *Reader) copyService(ctx context.Context, service string, writer taskWriter, use func(Task) error) error {
	x, err := r.index(ctx, service)
	if err != nil {
		return err
	}
	damaged, err := x.unpack(ctx, writer)
	if err != nil {
		return err
	}
	return x.each(ctx, func(ctx context.Context, task Task) error {
		switch {
		case task.packed:
			return damaged[task.Task]
		case r.folder == nil:
			return notWhole{fmt.Sprintf(`an earlier application saved it in %s, and the cluster was sent only the results that "after" calls for`, r.claim.Place.Folder)}
		}
		if err := checkWhole(ctx, *r.folder, task.stored); err != nil {
			return err
		}
		return writer.write(ctx, task.stored, contentsIn(ctx, *r.folder, task.stored), false)
	}, use)
}

// unpack gives each task whose files are in a pack its folder, in place of any that it has. It reads each
// pack from start to end, which HDFS does far quicker than a run at a time. It returns the notWhole of
// each task that is damaged.
func (x *index) unpack(ctx context.Context, writer taskWriter) (damaged map[int]error, _ error) {
	if err := writer.folder.mkdir(ctx, x.service); err != nil {
		return nil, err
	}
	damaged = map[int]error{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, name := range x.files {
		if !x.isPack[i] {
			continue
		}
		group.Go(func() error {
			return scanRecords(ctx, x.folder, name, func(record storedRecord, from *recordReader) error {
				if !x.chose(i, record) {
					return nil
				}
				err := writer.write(ctx, record, from.contents(record), true)
				if _, is := errors.AsType[notWhole](err); is {
					mu.Lock()
					defer mu.Unlock()
					damaged[record.Task], err = err, nil
				}
				return err
			})
		})
	}
	return damaged, group.Wait()
}

// chose reports whether a record in one of the files is a success that counts.
func (x *index) chose(file int, record storedRecord) bool {
	if record.Task >= len(x.choices) || !record.Succeeded() {
		return false
	}
	c := x.choices[record.Task]
	return c.rank > rankFailure && int(c.file) == file && c.saved == record.Saved
}
