package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func requestWith(upload string, files ...records.LaunchFile) api.Request {
	return api.Request{Resources: records.Resource{MemoryMiB: 128}, Files: files, Upload: upload}
}

func fileNamed(name string) records.LaunchFile {
	return records.LaunchFile{Name: name, URL: "hdfs:///" + name, Modified: time.UnixMilli(1).UTC()}
}

func TestARequestsFilesOutliveTheMasterAndAreNeededUntilItIsDone(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"first", "second"} {
		_, err := w.Request(requestWith(name, fileNamed(name)), records.Resource{})
		w.do(err)
	}
	w.restart()
	w.grant("a")
	_, err := w.Launch("request_1.0", api.Launch{Command: []string{"true"}})
	w.do(err)
	assert.Equal(t, "hdfs:///first", w.live[w.id("request_1.0")].spec.Files["first"].Staged.File.URL)

	w.exit("request_1.0", 0)
	want := &NeededFiles{URLs: map[string]bool{"hdfs:///second": true}, Uploads: map[string]bool{"first": false, "second": true}}
	assert.Equal(t, want, w.needed)
	w.needed = nil
	w.restart()
	assert.Equal(t, want, w.needed, "the last attempt may not have removed them")
}

func TestARequestsBadFilesAreRefused(t *testing.T) {
	w := newWorld(t)
	for want, request := range map[string]api.Request{
		"has a slash":           requestWith("", fileNamed("../x")),
		`starts with ".bobbin"`: requestWith("", fileNamed(".bobbin")),
		"cannot name a file":    requestWith("", fileNamed("..")),
		"two files are called":  requestWith("", fileNamed("x"), fileNamed("x")),
		"needs a URL":           requestWith("", records.LaunchFile{Name: "x", URL: "/x"}),
		"needs its size":        requestWith("", records.LaunchFile{Name: "x", URL: "hdfs:///x"}),
		"over the limit":        requestWith("", make([]records.LaunchFile, api.MaxRequestFiles+1)...),
		"upload takes":          requestWith("a-b"),
	} {
		_, err := w.Request(request, records.Resource{})
		assert.ErrorIs(t, err, records.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}
