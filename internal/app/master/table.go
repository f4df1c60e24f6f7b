package master

import (
	"os"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// readServiceInputs reads a service's file or table of tasks into the form that is shipped. What is wrong
// with that, or with how the service uses the table's columns, is a yamlfile.Problems.
func readServiceInputs(name string, service *spec.Service) (lines *os.File, tasks int, columns []string, err error) {
	key := "services." + name + ".tasks"
	if service.Tasks.Table == "" {
		lines, tasks, err = inputs.Read(service.Tasks.File)
	} else {
		key += ".table"
		lines, tasks, columns, err = inputs.ReadTable(service.Tasks.Table)
	}
	if err != nil {
		return nil, 0, nil, yamlfile.Problems{{Key: key, Message: err.Error()}}
	}
	if err := specfile.CheckColumns(name, service, columns); err != nil {
		lines.Close()
		return nil, 0, nil, err
	}
	return lines, tasks, columns, nil
}
