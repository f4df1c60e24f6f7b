package master

import (
	"cmp"
	"maps"
	"path"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
)

// withStagedFiles returns the submitted spec as revision 1, in which each file says how nodes fetch it.
func withStagedFiles(s *spec.Spec, manifest *staging.Manifest) *spec.Spec {
	return withFiles(s, func(name string, file spec.File) spec.File {
		staged := manifest.Files[name]
		staged.Name = ""
		// The manifest of an older release has no digests.
		file.Staged = &spec.Staged{File: staged, Digest: cmp.Or(manifest.Digests[name], staging.PlaceDigest(staged))}
		return file
	})
}

// withFiles returns a copy of a spec with each file replaced. Change is given the name under which the file is shipped.
func withFiles(s *spec.Spec, change func(name string, file spec.File) spec.File) *spec.Spec {
	result := *s
	result.Master.Files, result.Services = maps.Clone(s.Master.Files), maps.Clone(s.Services)
	for name, file := range s.Master.Files {
		result.Master.Files[name] = change(name, file)
	}
	for serviceName, service := range s.Services {
		copied := *service
		copied.Files = maps.Clone(service.Files)
		for name, file := range service.Files {
			copied.Files[name] = change(stagedName(serviceName, name), file)
		}
		result.Services[serviceName] = &copied
	}
	return &result
}

// stagedName is the manifest's name for a service's file.
func stagedName(service, name string) string { return path.Join("services", service, name) }
