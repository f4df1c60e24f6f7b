package master

import (
	"regexp"
	"slices"

	"github.com/bobbin/bobbin/internal/spec"
	"github.com/bobbin/bobbin/internal/yarn"
)

// callsProgram matches a script or an argument that names our program.
var callsProgram = regexp.MustCompile(`(^|[^\w.-])(bobbin|skein)(\s|$)`)

// sizedSpec returns the spec with room for our program in the containers that
// run it. That takes more memory only where nodes limit virtual memory, of
// which any Go program maps over a gigabyte.
func (m *master) sizedSpec() *spec.Spec {
	sized := *m.Spec
	sized.Services = make(map[string]*spec.Service, len(m.Spec.Services))
	for _, name := range m.Spec.ServiceNames() {
		service := *m.Spec.Services[name]
		if service.Ready != nil || service.Tasks != nil || slices.ContainsFunc(service.Argv(), callsProgram.MatchString) {
			written := service.Resources.Memory
			if service.Resources.Memory = spec.Memory(yarn.FitGoProgram(m.Manifest.Site(), int64(written))); service.Resources.Memory != written {
				m.Logger.Warn("asking for more memory, since these containers run bobbin and the nodes limit virtual memory",
					"service", name, "written", written, "asking", service.Resources.Memory)
			}
		}
		sized.Services[name] = &service
	}
	return &sized
}
