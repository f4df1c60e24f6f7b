package reconcile

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// suspectArchives returns a note that names the archives which a node may have failed to unpack, if
// its own diagnostics do not. Only those that it reads in place are suspect, since the submitter has
// checked the rest.
func suspectArchives(exit Exit, files map[string]spec.File) string {
	if exit.Status != records.ExitUnknown || !strings.Contains(exit.Diagnostics, "cannot unpack an archive") {
		return ""
	}
	var names []string
	for _, file := range files {
		scheme, _, isURL := strings.Cut(strings.ToLower(file.Source), ":/")
		if file.Type == spec.TypeArchive && isURL && scheme != "http" && scheme != "https" {
			// Anyone may read this, and the rest of a URL can hold a password.
			names = append(names, file.Source[strings.LastIndex(file.Source, "/")+1:])
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return " (the archive is " + strings.Join(slices.Compact(names), " or ") + ")"
}
