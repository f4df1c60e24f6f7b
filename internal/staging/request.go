package staging

import (
	"context"
	"crypto/rand"
	"io/fs"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// requestPrefix, then the id of an upload, starts the name of each file that is uploaded for an ad-hoc request.
const requestPrefix = "request-"

// uploadLife is how long an upload may wait for its request. A client that dies between the two
// leaves files that the master is never told of.
const uploadLife = 24 * time.Hour

// NewRequestUpload begins the upload of an ad-hoc request's files, and returns the id by which the request names it.
func (a *Area) NewRequestUpload(application records.ApplicationID) (upload *Update, id string) {
	id = rand.Text()[:16]
	return &Update{area: a, folder: a.Folder(application), prefix: requestPrefix + id + "-"}, id
}

// RemoveRequestUploads removes the files of requests that are done, and of uploads that were abandoned.
// Needed says, by its id, whether each upload that the master knows of is still needed.
func (f *Folder) RemoveRequestUploads(ctx context.Context, needed map[string]bool, now time.Time) error {
	return f.removeWhere(ctx, func(entry fs.FileInfo) bool {
		rest, isUpload := strings.CutPrefix(entry.Name(), requestPrefix)
		id, _, _ := strings.Cut(rest, "-")
		isNeeded, isKnown := needed[id]
		return isUpload && !isNeeded && (isKnown || now.Sub(entry.ModTime()) > uploadLife)
	})
}
