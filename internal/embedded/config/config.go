// Package config reads the file given to `bobbin cluster --config`, which sets the embedded
// cluster's pools and scheduling policy. It is either Bobbin's own YAML, or the allocation file of
// Hadoop's Fair scheduler. docs/scheduling.md describes both.
package config

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

const (
	maxPools          = 1000
	maxNamedResources = 32

	// Weights further apart than this would be lost in the rounding of shares.
	minWeight, maxWeight = 0.001, 1e6
)

// File is what a config file says.
type File struct {
	Policy scheduler.Config
	// Warnings name each part of the file that does not take effect as it is written. The caller
	// must show them.
	Warnings []yamlfile.Problem
}

// Load reads the config file at path, as Parse does. It refuses a pipe, which would block when the
// cluster looks for changes.
func Load(path string) (File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s must be an ordinary file, since the cluster reads it again when it changes", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	return Parse(file, path)
}

// startsAsXML does not match "<<", with which YAML merges keys.
var startsAsXML = lazyregexp.New(`\A\s*<[^<]`)

// Parse reads a config in YAML or JSON, or an allocation file. The content decides which, since
// amtest has no file name. For a bad config the error is a yamlfile.Problems, which calls the file name.
func Parse(source io.Reader, name string) (File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), yamlfile.MaxBytes+1))
	if err != nil {
		return File{}, err
	}
	// The YAML reader refuses a file that is too large, of whatever kind.
	if len(text) <= yamlfile.MaxBytes && startsAsXML().Match(text) {
		return parseAllocations(text, name)
	}
	file, err := parseYAML(text, name)
	if err != nil && len(text) <= yamlfile.MaxBytes {
		if line, what := notYAML(text); what != "" {
			return File{}, yamlfile.Problems{{File: name, Line: line, Message: what}}
		}
	}
	return file, err
}

var (
	// Ambari and other managers show the Capacity scheduler's settings as properties or JSON.
	capacityProperty = lazyregexp.New(`(?m)^[^#\n]*yarn\.scheduler\.capacity\.`)
	xmlOnALine       = lazyregexp.New(`(?m)^[ \t]*<(\?xml|allocations)\b`)
)

// notYAML says what a text that failed as YAML really is, if it can tell.
func notYAML(text []byte) (line int, what string) {
	if capacityProperty().Match(text) {
		return 0, capacityFile
	}
	if at := xmlOnALine().FindIndex(text); at != nil {
		return 1 + bytes.Count(text[:at[0]], []byte("\n")), "XML starts here, but other text comes before it; remove that, or put it between <!-- and -->"
	}
	return 0, ""
}
