package master

import (
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/control"
	"github.com/bobbin/bobbin/internal/spec"
	"github.com/bobbin/bobbin/records"
)

// Application returns what am.Submit needs to run a spec. Its Program is the
// running one, which must call Main when given the argument "master".
func Application(s *spec.Spec) (am.Application, error) {
	encoded, err := s.Encode()
	if err != nil {
		return am.Application{}, err
	}
	size := s.Master.Resources
	app := am.Application{
		Name: s.Name, Queue: s.Queue, Tags: s.Tags, Label: s.NodeLabel, FileSystems: s.FileSystems,
		Resource:    records.Resource{MemoryMiB: int64(size.Memory), VCores: size.VCores, Named: size.AllNamed()},
		MaxAttempts: s.MaxAttempts, KeepContainers: true,
		Args:  []string{"master"},
		Env:   map[string]string{},
		Files: []am.File{{Name: control.SpecFile, Content: encoded}},
	}
	if language, set := os.LookupEnv("LANG"); set {
		app.Env["LANG"] = language
	}
	maps.Copy(app.Env, s.Master.Env)
	if s.ACLs.Enable {
		app.View = records.ACL{Users: s.ACLs.ViewUsers, Groups: s.ACLs.ViewGroups}
		app.Modify = records.ACL{Users: s.ACLs.ModifyUsers, Groups: s.ACLs.ModifyGroups}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Master.Files)) {
		app.Files = append(app.Files, shipped(name, s.Master.Files[name]))
	}
	names := stagedNames(s)
	for _, file := range slices.SortedFunc(maps.Keys(names), func(a, b spec.File) int { return strings.Compare(names[a], names[b]) }) {
		staged := shipped(names[file], file)
		staged.WorkersOnly = true
		app.Files = append(app.Files, staged)
	}
	inputs, err := taskFiles(s)
	app.Files = append(app.Files, inputs...)
	return app, err
}

// stagedNames names each distinct file of the services, so that one which
// several of them share is uploaded once.
func stagedNames(s *spec.Spec) map[spec.File]string {
	names := map[spec.File]string{}
	for _, service := range s.ServiceNames() {
		files := s.Services[service].Files
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if names[files[name]] == "" {
				names[files[name]] = path.Join("services", strconv.Itoa(len(names)), name)
			}
		}
	}
	return names
}

func shipped(name string, file spec.File) am.File {
	result := am.File{
		Name: name, Source: file.Source, Archive: file.Type == spec.TypeArchive, Size: file.Size,
		Visibility: records.Visibility(strings.ToUpper(string(file.Visibility))),
	}
	if file.Timestamp != 0 {
		result.Modified = time.UnixMilli(file.Timestamp)
	}
	return result
}
