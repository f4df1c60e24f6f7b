package reconcile

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

func TestOnlyArchivesReadInPlaceAreSuspect(t *testing.T) {
	files := map[string]spec.File{
		"a": {Source: "s3a://key:private@bucket/a.zip", Type: spec.TypeArchive},
		"b": {Source: "hdfs:///b.zip", Type: spec.TypeArchive},
		"c": {Source: "hdfs:///c.zip", Type: spec.TypeFile},
		"d": {Source: "/d.zip", Type: spec.TypeArchive},
		"e": {Source: "https://host/e.zip", Type: spec.TypeArchive},
	}
	assert.Equal(t, " (the archive is a.zip or b.zip)",
		suspectArchives(Exit{Status: records.ExitUnknown, Diagnostics: "The node cannot unpack an archive: invalid block"}, files))
	assert.Empty(t, suspectArchives(Exit{Status: records.ExitUnknown, Diagnostics: "The node cannot unpack b.zip: invalid block"}, files))
}
