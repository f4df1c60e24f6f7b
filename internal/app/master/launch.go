package master

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// programNames are the commands that every container has on its PATH. All are
// the one program, which looks at the name it was called by.
var programNames = []string{"bobbin", "skein"}

// program is the bobbin program, from a container's working folder.
const program = staging.Dir + "/bobbin"

func (m *master) launchOf(launch reconcile.Launch) records.Launch {
	service := launch.Spec
	command := service.Argv()
	if service.Tasks != nil {
		command = workerCommand(launch)
	}
	if service.Ready != nil {
		command = withReadyCheck(*service.Ready, command)
	}
	files := slices.Clone(m.kit)
	for _, name := range slices.Sorted(maps.Keys(service.Files)) {
		file := m.Manifest.Files[stagedName(launch.Service, name)]
		file.Name = name
		files = append(files, file)
	}
	env := m.inherited()
	maps.Copy(env, service.Env)
	size := service.Resources
	if written := m.Spec.Services[launch.Service]; written != nil {
		size = written.Resources // Room made for our program is not the user's to fill.
	}
	maps.Copy(env, m.variables(size))
	env["BOBBIN_INDEX"] = strconv.Itoa(launch.Index)
	if launch.Service != "" {
		env["BOBBIN_SERVICE"], env["SKEIN_CONTAINER_ID"] = launch.Service, launch.Name
	}
	return records.Launch{Name: launch.Name, Command: command, Env: env, Path: []string{staging.Dir}, Files: files}
}

// inherited returns the variables that a spec's env may override.
func (m *master) inherited() map[string]string {
	env := map[string]string{}
	if language, set := os.LookupEnv("LANG"); set {
		env["LANG"] = language
	}
	// Without Kerberos, containers run as the node's own user, and this makes
	// Hadoop's tools act as the owner. YARN sets USER to the owner.
	simple := m.Manifest.SimpleAuthentication()
	if owner := cmp.Or(m.Manifest.User, os.Getenv("USER")); simple && owner != "" {
		env["HADOOP_USER_NAME"] = owner
	}
	return env
}

// variables returns what both the master's script and the containers are told.
func (m *master) variables(size spec.Resources) map[string]string {
	id := m.Manifest.Application.String()
	return map[string]string{
		"BOBBIN_APP_ID":         id,
		api.AddressVariable:     m.address(m.Control),
		"SKEIN_APPLICATION_ID":  id,
		"SKEIN_RESOURCE_MEMORY": strconv.FormatInt(int64(size.Memory), 10),
		"SKEIN_RESOURCE_VCORES": strconv.Itoa(size.VCores),
	}
}
