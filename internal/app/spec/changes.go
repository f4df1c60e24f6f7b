package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// These are the keys of a service that take effect with no restart. A change of any other needs new containers.
var keysWithoutRestart = []string{
	"instances", "priority", "depends", "after", "restart", "max_restarts", "failure_window", "restart_delay", "allow_failures",
	"locality_wait", "allocation_timeout", "update",
}

// SameLaunch reports whether a container of one service would do for the other.
func SameLaunch(a, b *Service) bool {
	return !slices.ContainsFunc(serviceDifferences(a, b), func(d api.Difference) bool { return d.Restarts })
}

// Compare returns what differs between two specs, by service. It refuses a difference that a running
// application cannot follow, and names its key.
func Compare(from, to *Spec) ([]api.ServiceChange, error) {
	var fixed []string
	for _, d := range differences("", withoutServices(from), withoutServices(to)) {
		fixed = append(fixed, d.Key)
	}
	changes := []api.ServiceChange{}
	for _, name := range sortedKeys(from.Services, to.Services) {
		was, is := from.Services[name], to.Services[name]
		change := api.ServiceChange{Service: name, Differences: []api.Difference{}}
		switch {
		case was == nil:
			change.Action = api.ActionAdd
		case is == nil:
			change.Action = api.ActionRemove
		default:
			if change.Action, change.Differences = api.ActionAdjust, serviceDifferences(was, is); len(change.Differences) == 0 {
				continue
			} else if !SameLaunch(was, is) {
				change.Action = api.ActionReplace
			}
		}
		for _, key := range fixedKeys(was, is) {
			fixed = append(fixed, "services."+name+"."+key)
		}
		changes = append(changes, change)
	}
	if len(fixed) > 0 {
		return nil, records.Refusal(records.ErrInvalid, "%s cannot change while the application runs; submit the spec as a new application",
			strings.Join(fixed, ", "))
	}
	return changes, nil
}

// fixedKeys returns the keys that differ between two forms of a service, and may not. Either may be nil.
func fixedKeys(was, is *Service) (keys []string) {
	var tasks [2]Tasks
	for i, service := range []*Service{was, is} {
		if service != nil && service.Tasks != nil {
			tasks[i] = *service.Tasks
		}
	}
	if tasks[0] != tasks[1] {
		keys = append(keys, "tasks")
	}
	if was != nil && is != nil && was.Gang != is.Gang {
		keys = append(keys, "gang")
	}
	return keys
}

// withoutServices leaves what belongs to the application as a whole. Its node_label is among that, as the master runs there.
func withoutServices(s *Spec) json.RawMessage {
	rest := *s
	rest.Services, rest.Master.Files = nil, byContent(s.Master.Files)
	return encoded(rest)
}

func serviceDifferences(was, is *Service) []api.Difference {
	a, b := *was, *is
	a.Files, b.Files = byContent(a.Files), byContent(b.Files)
	a.Update, b.Update = new(was.UpdatePolicy()), new(is.UpdatePolicy())
	found := differences("", encoded(a), encoded(b))
	for i, d := range found {
		key, _, _ := strings.Cut(d.Key, ".")
		found[i].Restarts = !slices.Contains(keysWithoutRestart, key)
	}
	return found
}

// byContent leaves of each file what matters to a container, which is not where it was read from.
func byContent(files map[string]File) map[string]File {
	files = maps.Clone(files)
	for name, file := range files {
		if file.Staged != nil {
			files[name] = File{Source: file.Staged.Digest, Type: file.Type, Visibility: file.Visibility}
		}
	}
	return files
}

// differences walks two JSON values. It goes into objects, and takes anything else as a whole.
func differences(key string, was, is json.RawMessage) (found []api.Difference) {
	if string(was) == string(is) {
		return nil
	}
	a, aIsObject := members(was)
	b, bIsObject := members(is)
	if !aIsObject || !bIsObject {
		return []api.Difference{{Key: key, From: was, To: is}}
	}
	for _, name := range sortedKeys(a, b) {
		found = append(found, differences(strings.TrimPrefix(key+"."+name, "."), a[name], b[name])...)
	}
	return found
}

// members takes an absent value for an empty object.
func members(value json.RawMessage) (byName map[string]json.RawMessage, isObject bool) {
	return byName, value == nil || json.Unmarshal(value, &byName) == nil
}

func encoded[T Spec | Service](value T) json.RawMessage {
	data, _ := json.Marshal(value) // A spec holds nothing that JSON cannot.
	return data
}

func sortedKeys[T any](a, b map[string]T) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}
