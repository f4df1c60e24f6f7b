package master

import (
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// readServiceInputs reads a service's file or table of tasks into the form that is shipped. What is wrong
// with that, or with how the service uses the table's columns, is a yamlfile.Problems.
func readServiceInputs(name string, service *spec.Service) (read shippedInputs, err error) {
	key := "services." + name + ".tasks"
	if service.Tasks.Table == "" {
		read.lines, read.tasks, err = inputs.Read(service.Tasks.File)
	} else {
		key += ".table"
		read.lines, read.tasks, read.columns, err = inputs.ReadTable(service.Tasks.Table)
	}
	if err != nil {
		return shippedInputs{}, yamlfile.Problems{{Key: key, Message: err.Error()}}
	}
	if err := specfile.CheckColumns(name, service, read.columns); err != nil {
		read.lines.Close()
		return shippedInputs{}, err
	}
	return read, nil
}
