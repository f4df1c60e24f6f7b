// Package yarnfile translates a Yarnfile, the JSON that describes a service of Hadoop's YARN Services,
// into a spec. A Yarnfile's service becomes the application, and each of its components a service.
//
// Nothing that has an effect in Hadoop is dropped in silence. What a spec cannot say is a warning if
// the application still does what its author meant, and an error if it would run wrongly.
//
// keys.go reads the file, and service.go translates it, with the help of a file for each larger topic.
package yarnfile

import (
	"fmt"
	"io"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// Site is what a Yarnfile's meaning takes from the cluster that it is to run on.
type Site interface {
	// Setting returns one of Hadoop's settings, or "" if it is not set.
	Setting(name string) string
	// Locate returns the address of a path on the default filesystem. It returns the path itself if
	// that has a scheme, or if the default filesystem is this machine's.
	Locate(path string) (string, error)
	// Open reads the file at an address that has a scheme.
	Open(address string) (io.ReadCloser, error)
}

// noSite is a cluster with no settings and no filesystem but this machine's.
type noSite struct{}

func (noSite) Setting(string) string              { return "" }
func (noSite) Locate(path string) (string, error) { return path, nil }
func (noSite) Open(address string) (io.ReadCloser, error) {
	return nil, fmt.Errorf("%s is not on this machine, and no cluster was given", address)
}

// Options hold what Read needs of its caller. Only Site may be nil.
type Options struct {
	Site Site
	// ResolveFile fills in a file's defaults, and makes a source on this machine an absolute path.
	ResolveFile func(spec.File) spec.File
	// Check reports what is wrong with a spec, by the spec's keys.
	Check func(*spec.Spec) yamlfile.Problems
}

// Is reports whether a file is a Yarnfile rather than a spec.
func Is(root yamlfile.Value) bool {
	return !root.HasKey("services", "master") &&
		root.HasKey("components", "version", "lifetime", "artifact", "resource", "configuration", "launch_command")
}

var format = yamlfile.Format{
	Noun: "Yarnfile", SkipBlank: true, WarnOfUnknownKeys: true,
	Synonyms: map[string]string{
		"instances": "number_of_containers", "command": "launch_command", "script": "launch_command",
		"depends": "dependencies", "vcores": "cpus", "props": "properties",
	},
}

// Read translates the Yarnfile at root. It notes each problem in the reader, under the Yarnfile's own key.
func Read(r *yamlfile.Reader, root yamlfile.Value, opts Options) *spec.Spec {
	r.UseFormat(format)
	if opts.Site == nil {
		opts.Site = noSite{}
	}
	t := &translator{
		Reader: r, Options: opts,
		said: map[string]bool{}, origins: map[string]yamlfile.Value{}, used: map[string]bool{}, sources: map[string]string{},
	}
	t.readService(root)
	s := t.application(root)
	if !r.Exhausted() {
		r.AddChecks(t.inOwnTerms(opts.Check(s)))
	}
	return s
}

// translator reads and translates one Yarnfile.
type translator struct {
	*yamlfile.Reader
	Options
	service service
	// said holds the problems and warnings so far. What components inherit would otherwise be named once for each.
	said map[string]bool
	// origins gives the place in the Yarnfile that a key of the spec was made from.
	origins map[string]yamlfile.Value
	// used holds the keys of the properties that have been honoured.
	used map[string]bool
	// sources holds the content of the templates that have been read, by address.
	sources map[string]string
}

func (t *translator) fail(at yamlfile.Value, format string, args ...any) {
	t.once(t.Fail, at, fmt.Sprintf(format, args...))
}

func (t *translator) warn(at yamlfile.Value, format string, args ...any) {
	t.once(t.Warn, at, fmt.Sprintf(format, args...))
}

func (t *translator) once(note func(yamlfile.Value, string, ...any), at yamlfile.Value, message string) {
	if !t.said[at.Key+message] {
		t.said[at.Key+message] = true
		note(at, "%s", message)
	}
}

// require reports a key that is missing, unless whatever should hold it could not be read.
func (t *translator) require(at yamlfile.Value, what string) {
	t.AddChecks(yamlfile.Problems{{Key: at.Key, Message: "required: " + what}})
}

var ownWords = strings.NewReplacer(
	"there is no service", "there is no component", "services cannot", "components cannot", "a service's name", "a component's name",
	"; ship it as a file", "; ship large content as a STATIC file",
)

// inOwnTerms rewords the problems of the spec, so that they name the Yarnfile's keys.
func (t *translator) inOwnTerms(problems yamlfile.Problems) (reworded yamlfile.Problems) {
	seen := map[yamlfile.Problem]bool{}
	for _, p := range problems {
		key := p.Key
		for key != "" && t.origins[key].Key == "" {
			key = key[:max(0, strings.LastIndexAny(key, ".["))]
		}
		p.Key, p.Message = t.origins[key].Key, ownWords.Replace(p.Message)
		if strings.HasSuffix(p.Message, " does not exist") {
			p.Message += localAdvice
		}
		if !seen[p] {
			seen[p], reworded = true, append(reworded, p)
		}
	}
	return reworded
}
