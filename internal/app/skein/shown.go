package skein

import (
	"net"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// Message returns as much of a spec as Skein's protocol can hold. It never has the certificate or the key.
func Message(s *spec.Spec) *skeinpb.Spec {
	message := &skeinpb.Spec{
		Name: s.Name, Queue: s.Queue, User: s.User, NodeLabel: s.NodeLabel, MaxAttempts: int32(s.MaxAttempts),
		Tags: s.Tags, FileSystems: s.FileSystems, Services: map[string]*skeinpb.Service{},
		Acls: &skeinpb.ACLs{
			Enable: s.ACLs.Enable, ViewUsers: s.ACLs.ViewUsers, ViewGroups: s.ACLs.ViewGroups,
			ModifyUsers: s.ACLs.ModifyUsers, ModifyGroups: s.ACLs.ModifyGroups, UiUsers: s.ACLs.UIUsers,
		},
		Master: &skeinpb.Master{
			Resources: resourcesMessage(s.Master.Resources), Script: s.Master.Script, Env: s.Master.Env, Files: filesMessage(s.Master.Files),
			LogLevel: skeinpb.Master_LogLevel(skeinpb.Master_LogLevel_value[strings.ToUpper(s.Master.LogLevel)]),
		},
	}
	for name, service := range s.Services {
		message.Services[name] = &skeinpb.Service{
			Instances: int32(service.Instances), Resources: resourcesMessage(service.Resources), Script: scriptOf(service),
			Env: service.Env, Files: filesMessage(service.Files), Depends: service.Depends,
			NodeLabel: service.NodeLabel, Nodes: service.Nodes, Racks: service.Racks,
			RelaxLocality: service.RelaxLocality && len(service.Nodes)+len(service.Racks) > 0,
			MaxRestarts:   int32(service.MaxRestarts), AllowFailures: service.AllowFailures,
		}
	}
	return message
}

// scriptOf writes a command as a script, which is all that Skein knows.
func scriptOf(service *spec.Service) string {
	script := service.Script
	for _, word := range service.Command {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	if service.Script == "" {
		return "exec" + script
	}
	return script
}

func resourcesMessage(r spec.Resources) *skeinpb.Resources {
	return &skeinpb.Resources{MemoryMib: int32(r.Memory), Vcores: int32(r.VCores), Gpus: int64(r.GPUs), Fpgas: int64(r.FPGAs)}
}

func filesMessage(files map[string]spec.File) map[string]*skeinpb.File {
	messages := make(map[string]*skeinpb.File, len(files))
	for name, file := range files {
		messages[name] = &skeinpb.File{
			Source: urlMessage(file.Source), Size: file.Size, ModifiedMillis: file.Timestamp,
			Type:       skeinpb.File_Type(skeinpb.File_Type_value[strings.ToUpper(string(file.Type))]),
			Visibility: skeinpb.File_Visibility(skeinpb.File_Visibility_value[strings.ToUpper(string(file.Visibility))]),
		}
	}
	return messages
}

// urlMessage is the reverse of sourceFrom.
func urlMessage(source string) *skeinpb.URL {
	scheme, rest, isURL := strings.Cut(source, "://")
	if !isURL || strings.Contains(scheme, "/") {
		return &skeinpb.URL{Scheme: "file", Path: source}
	}
	authority, path, _ := strings.Cut(rest, "/")
	message := &skeinpb.URL{Scheme: scheme, Host: authority, Path: "/" + path}
	if host, port, err := net.SplitHostPort(authority); err == nil {
		number, _ := strconv.Atoi(port) // A URL with no number after its colon has no port.
		message.Host, message.Port = host, int32(number)
	}
	return message
}
