package master

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// launcher works out the command, files and environment of each container.
type launcher struct {
	spec     *spec.Spec
	manifest *staging.Manifest
	// workerManifest tells each container how to find the master.
	workerManifest []byte
	// address is that of this attempt's control API.
	address string
	// results is nil if the application saves none.
	results *results.Place
	// skein is nil unless the application has Skein's protocol.
	skein *skein.Access
}

// programNames returns the commands that every container has on its PATH. All are the one program, which
// looks at the name it was called by. With Skein's protocol, a real skein command must not be hidden.
func (l launcher) programNames() []string {
	if l.skein != nil {
		return []string{"bobbin"}
	}
	return []string{"bobbin", "skein"}
}

func (l launcher) launchOf(launch reconcile.Launch) records.Launch {
	service := new(*launch.Spec)
	written := spec.Env{}
	maps.Copy(written, service.Env)
	maps.Copy(written, launch.Env)
	if service.Env = written; launch.Service != "" {
		service.Env = skein.OrdinaryEnv(l.spec, written)
	}
	files := l.manifest.ProgramFiles(l.programNames()...)
	for _, name := range slices.Sorted(maps.Keys(service.Files)) {
		file := service.Files[name].Staged.File
		file.Name = name
		files = append(files, file)
	}
	own, env := agent.Launch(service), l.inherited()
	maps.Copy(env, own.Env)
	maps.Copy(env, l.variables(launch.Size))
	env["BOBBIN_INDEX"], env[api.NodeVariable] = strconv.Itoa(launch.Index), launch.Node.Host()
	if launch.Service != "" {
		env["BOBBIN_SERVICE"], env["SKEIN_CONTAINER_ID"] = launch.Service, launch.Name
	}
	if launch.GangSize > 0 { // The agent of a gang that waits for its peers has the last word on these.
		env[spec.WorldSizeVariable], env[spec.GenerationVariable] = strconv.Itoa(launch.GangSize), "0"
	}
	secrets := own.Secrets
	maps.Copy(secrets, l.access(l.manifest.CredentialOf(launch.Container)))
	secrets[staging.WorkerManifestSecret] = l.workerManifest
	if service.Results != nil && l.results != nil {
		secrets[agent.ResultsFile], _ = json.Marshal(l.results) // Strings and numbers always encode.
	}
	result := records.Launch{Name: launch.Name, Command: own.Command, Env: env, Path: []string{staging.Dir}, Files: files, Secrets: secrets}
	if l.skein != nil && launch.Service != "" {
		l.skein.AddTo(&result, l.spec, launch.Service, written)
	}
	return result
}

// access returns the secrets with which a process calls the control API.
func (l launcher) access(credential string) map[string][]byte {
	return map[string][]byte{api.CredentialFile: []byte(credential), api.CertificateFile: []byte(l.manifest.Certificate)}
}

// inherited returns the variables that a spec's env may override.
func (l launcher) inherited() map[string]string {
	env := map[string]string{}
	if language, set := os.LookupEnv("LANG"); set {
		env["LANG"] = language
	}
	// Without Kerberos, containers run as the node's own user, and this makes
	// Hadoop's tools act as the owner. YARN sets USER to the owner.
	simple := l.manifest.SimpleAuthentication()
	if owner := cmp.Or(l.manifest.User, os.Getenv("USER")); simple && owner != "" {
		env["HADOOP_USER_NAME"] = owner
	}
	return env
}

// variables returns what both the master's script and the containers are told.
func (l launcher) variables(size spec.Resources) map[string]string {
	id := l.manifest.Application.String()
	env := map[string]string{
		"BOBBIN_APP_ID":         id,
		api.AddressVariable:     l.address,
		"SKEIN_APPLICATION_ID":  id,
		"SKEIN_RESOURCE_MEMORY": strconv.FormatInt(int64(size.Memory), 10),
		"SKEIN_RESOURCE_VCORES": strconv.Itoa(size.VCores),
	}
	if l.results != nil {
		env[results.Variable] = l.results.ForContainers()
	}
	return env
}
