// Package skein is all that makes an application behave as it would under Skein, a Python tool for running
// jobs on YARN. It translates a spec that arrives in Skein's protocol, gives the reconciler Skein's rules for
// instances, and puts what Skein's library expects into containers. The packages below it serve the protocol.
package skein

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/records"
)

// ApplicationType is that of every application whose master speaks Skein's protocol. Skein's client sees no
// others, through its own driver or through ours.
const ApplicationType = "skein"

// logLevels has our logger's nearest level for each of Skein's.
var logLevels = map[skeinpb.Master_LogLevel]string{
	skeinpb.Master_ALL: "trace", skeinpb.Master_TRACE: "trace", skeinpb.Master_DEBUG: "debug", skeinpb.Master_INFO: "info",
	skeinpb.Master_WARN: "warn", skeinpb.Master_ERROR: "error", skeinpb.Master_FATAL: "error", skeinpb.Master_OFF: "off",
}

// SpecFrom translates a submitted spec, and checks it. Unless it names an identity, the master gets the
// submitter's. An error matches records.ErrInvalid.
func SpecFrom(submitted *skeinpb.Spec, submitter rpc.Identity) (*spec.Spec, error) {
	s, master, acls := spec.New(), submitted.GetMaster(), submitted.GetAcls()
	s.Skein, s.SkeinRules = true, true
	s.Name, s.Queue, s.User = cmp.Or(submitted.Name, "skein"), cmp.Or(submitted.Queue, s.Queue), submitted.User
	s.NodeLabel, s.Tags, s.FileSystems = submitted.NodeLabel, submitted.Tags, submitted.FileSystems
	s.MaxAttempts = int(cmp.Or(submitted.MaxAttempts, 1))
	s.ACLs = spec.ACLs{
		Enable: acls.GetEnable(), ViewUsers: acls.GetViewUsers(), ViewGroups: acls.GetViewGroups(),
		ModifyUsers: acls.GetModifyUsers(), ModifyGroups: acls.GetModifyGroups(), UIUsers: acls.GetUiUsers(),
	}
	if master.GetResources() != nil {
		s.Master.Resources = resourcesFrom(master.Resources)
	}
	s.Master.Script, s.Master.Env, s.Master.Files = master.GetScript(), master.GetEnv(), filesFrom(master.GetFiles())
	s.Master.LogLevel = cmp.Or(logLevels[master.GetLogLevel()], s.Master.LogLevel)
	s.Master.Security = securityFrom(master.GetSecurity(), submitter)
	for name, service := range submitted.Services {
		s.Services[name] = serviceFrom(service, s.NodeLabel)
	}
	if len(s.Services) == 0 && s.Master.Script == "" {
		return nil, records.Refusal(records.ErrInvalid, "the spec has neither a service nor a master.script")
	}
	if err := specfile.Check(s); err != nil {
		return nil, records.Refusal(records.ErrInvalid, "%v", err)
	}
	return s, nil
}

func serviceFrom(submitted *skeinpb.Service, applicationLabel string) *spec.Service {
	s := spec.NewService()
	s.Instances, s.Resources = int(submitted.Instances), resourcesFrom(submitted.Resources)
	s.Script, s.Env, s.Files, s.Depends = submitted.Script, submitted.Env, filesFrom(submitted.Files), submitted.Depends
	s.NodeLabel, s.Nodes, s.Racks = cmp.Or(submitted.NodeLabel, applicationLabel), submitted.Nodes, submitted.Racks
	s.RelaxLocality = submitted.RelaxLocality || len(s.Nodes)+len(s.Racks) == 0
	s.MaxRestarts, s.AllowFailures = int(submitted.MaxRestarts), submitted.AllowFailures
	return s
}

func resourcesFrom(r *skeinpb.Resources) spec.Resources {
	return spec.Resources{Memory: spec.Memory(r.GetMemoryMib()), VCores: int(r.GetVcores()), GPUs: int(r.GetGpus()), FPGAs: int(r.GetFpgas())}
}

func filesFrom(submitted map[string]*skeinpb.File) map[string]spec.File {
	if len(submitted) == 0 {
		return nil
	}
	files := make(map[string]spec.File, len(submitted))
	for name, file := range submitted {
		converted := spec.File{
			Source: sourceFrom(file.Source), Size: file.Size, Timestamp: file.ModifiedMillis,
			Type: spec.FileType(strings.ToLower(file.Type.String())), Visibility: spec.Visibility(strings.ToLower(file.Visibility.String())),
		}
		if file.Source.GetScheme() == "file" { // The client fills these in for no local file, and the upload decides them.
			converted.Size, converted.Timestamp = 0, 0
		}
		files[strings.TrimPrefix(name, "./")] = converted
	}
	return files
}

// sourceFrom returns a path for a local file, and otherwise a URL, in which Hadoop escapes nothing.
func sourceFrom(source *skeinpb.URL) string {
	if source.GetScheme() == "file" || source == nil {
		return source.GetPath()
	}
	host := source.Host
	if source.Port > 0 {
		host = net.JoinHostPort(host, strconv.Itoa(int(source.Port)))
	}
	return source.Scheme + "://" + host + source.Path
}

func securityFrom(security *skeinpb.Security, submitter rpc.Identity) spec.Security {
	if security.GetCertificate() == nil && security.GetKey() == nil {
		return securityOf(submitter)
	}
	return spec.Security{
		CertBytes: string(security.GetCertificateText()), CertFile: sourceFrom(security.GetCertificateFile().GetSource()),
		KeyBytes: string(security.GetKeyText()), KeyFile: sourceFrom(security.GetKeyFile().GetSource()),
	}
}
