package staging

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// updatePrefix, then the number of the latest rollout at the time, starts the name of each file
// that an update uploads. The master refuses the update if another rollout has begun since. So once
// there is a later number, a file that is not needed never will be.
const updatePrefix = "update-"

// Update is the files that one update, or one ad-hoc request, adds to a running application.
type Update struct {
	area   *Area
	folder *Folder
	prefix string
}

// NewUpdate begins an update that follows the rollout of the given number, or none if that is 0.
func (a *Area) NewUpdate(id records.ApplicationID, latestRollout int) *Update {
	return &Update{area: a, folder: a.Folder(id), prefix: fmt.Sprintf("%s%d-%s-", updatePrefix, latestRollout, rand.Text()[:10])}
}

// Stage ships the files, and returns them in the same order, with no names. If it fails, it leaves
// nothing behind. It waits out a full disk or an absent data node.
func (u *Update) Stage(ctx context.Context, files []File) (shipped []Shipped, err error) {
	tries := 0
	policy := retry.Policy{First: time.Second, Longest: 4 * time.Second, For: retry.Outage, While: retry.Is(filesystem.ErrCutOff), Notify: func(err error) {
		if tries == 1 {
			u.area.cfg.Logger.Warn("waiting for the staging folder's filesystem", "error", err)
		}
	}}
	err = policy.Do(ctx, func() (err error) {
		// Each try has names of its own, since the last one's files may not have been removed.
		tries++
		shipped, err = u.stageOnce(ctx, fmt.Sprintf("%s%d-", u.prefix, tries), files)
		return err
	})
	return shipped, err
}

func (u *Update) stageOnce(ctx context.Context, prefix string, files []File) ([]Shipped, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	staged := u.area.stageFiles(groupCtx, group, u.folder, prefix, files)
	if err := group.Wait(); err != nil {
		u.Discard(ctx)
		return nil, err
	}
	shipped := make([]Shipped, len(files))
	for i, file := range files {
		shipped[i] = Shipped{u.folder.WithVisibility(staged[i].File, file.Visibility), staged[i].Digest}
	}
	return shipped, nil
}

// Discard removes what Stage uploaded, even if the context has ended. A failure is only logged,
// since the master removes the files in time.
func (u *Update) Discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	if err := u.folder.removeWhere(ctx, func(entry fs.FileInfo) bool { return strings.HasPrefix(entry.Name(), u.prefix) }); err != nil {
		u.area.cfg.Logger.Warn("could not remove the uploaded files; the master will", "folder", filesystem.Address(u.folder.URL()), "error", err)
	}
}

// RemoveUnneeded removes the files whose URLs are not needed, among those that were shipped for
// workers only and those of updates that came before the latest rollout. It touches nothing else.
func (f *Folder) RemoveUnneeded(ctx context.Context, m *Manifest, needed map[string]bool, latestRollout int) error {
	// URLs are compared by their last part, since two clients may spell one folder in two ways.
	removable, kept := map[string]bool{}, map[string]bool{}
	for name, file := range m.Files {
		if !slices.Contains(m.WorkersOnly, name) {
			kept[lastPart(file.URL)] = true // A worker's file of the same source shares this upload.
		} else if strings.HasPrefix(file.URL, m.Folder+"/") {
			removable[lastPart(file.URL)] = true
		}
	}
	for location, isNeeded := range needed {
		kept[lastPart(location)] = kept[lastPart(location)] || isNeeded
	}
	return f.removeWhere(ctx, func(entry fs.FileInfo) bool {
		name := entry.Name()
		after, isUpdate := rolloutBefore(name)
		return !kept[name] && (removable[name] || isUpdate && after < latestRollout)
	})
}

func lastPart(location string) string { return location[strings.LastIndexByte(location, '/')+1:] }

// rolloutBefore returns the number in the name of an update's file.
func rolloutBefore(name string) (number int, isUpdate bool) {
	rest, isUpdate := strings.CutPrefix(name, updatePrefix)
	digits, _, _ := strings.Cut(rest, "-")
	number, err := strconv.Atoi(digits)
	return number, isUpdate && err == nil
}

func (f *Folder) removeWhere(ctx context.Context, unwanted func(fs.FileInfo) bool) error {
	entries, err := f.List(ctx)
	for _, entry := range entries {
		if unwanted(entry) {
			err = errors.Join(err, f.Remove(ctx, entry.Name()))
		}
	}
	return err
}
