package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bobbin/bobbin/internal/archive/archivetest"
)

// "samplearchives" writes every sample of package archivetest to the current folder. It adds
// samples.yaml, with a "files" key that unpacks the sound ones, and samples.txt, with their listings.
func sampleArchives(ts *testscript.TestScript, _ bool, _ []string) {
	save := func(name string, data []byte) { ts.Check(os.WriteFile(ts.MkAbs(name), data, 0o600)) }
	var files, listings strings.Builder
	for i, sample := range archivetest.Samples() {
		save(sample.Name, sample.Data)
		fmt.Fprintf(&files, "  %02d-%s: {source: %[2]s, type: archive}\n", i, sample.Name)
		fmt.Fprintln(&listings, strings.TrimSpace(fmt.Sprintf("%02d-%s: %s", i, sample.Name, sample.Listing)))
	}
	for _, broken := range archivetest.BrokenSamples() {
		save(broken.Name, broken.Data)
	}
	save("samples.yaml", []byte("x-files: &samples\n"+files.String()))
	save("samples.txt", []byte(listings.String()))
}
