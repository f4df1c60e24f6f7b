package results

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Job is what a submit wants of a folder of results.
type Job struct {
	// Folder is an address, or an absolute path.
	Folder string
	// Services are those that save results. Inputs has the lines of each that HasInputs.
	Services map[string]Service
	Inputs   map[string]*io.SectionReader
	// ReadsAll means that something other than a later stage may read any service's results.
	ReadsAll bool
	// Resume keeps what has succeeded in the folder. Force does so even if the work has changed.
	Resume, Force bool
	// Notify, if set, is given sentences for the user.
	Notify func(string)
}

// Service is what a claim keeps of a service.
type Service struct {
	// Tasks is the number of tasks or, if Instances is set, of instances.
	Tasks     int      `json:"tasks"`
	Instances bool     `json:"instances,omitempty"`
	HasInputs bool     `json:"hasInputs,omitempty"`
	Columns   []string `json:"columns,omitempty"`
	Open      bool     `json:"open,omitempty"`
	Gang      bool     `json:"gang,omitempty"`
	After     []string `json:"after,omitempty"`

	// The rest says what its tasks do. Script and Env's values may hold secrets, so they are what Digest
	// returns. Files has the digest of each shipped file.
	Command []string          `json:"command,omitempty"`
	Script  string            `json:"script,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Collect []string          `json:"collect,omitempty"`
	Files   map[string]string `json:"files,omitempty"`
}

// Digest returns what a claim keeps in place of a text.
func Digest(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// Refusal is a submit or a copy that the state of a folder rules out. Trying again will not mend it.
type Refusal struct{ reason string }

func (r Refusal) Error() string { return r.reason }

func refusef(format string, args ...any) error { return Refusal{fmt.Sprintf(format, args...)} }

// differences returns the reasons why the earlier results may not be those of the new services.
func differences(earlier, now map[string]Service) (found []string) {
	for _, name := range keysOf(earlier, now) {
		before, existed := earlier[name]
		after, exists := now[name]
		switch {
		case !existed:
			found = append(found, fmt.Sprintf("the service %s is new", name))
		case !exists:
			found = append(found, fmt.Sprintf("the service %s is gone", name))
		default:
			for _, difference := range before.differences(after) {
				found = append(found, name+": "+difference)
			}
		}
	}
	return found
}

func (s Service) differences(now Service) (found []string) {
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if s.Open || now.Open {
		add("the tasks of an open queue arrive while it runs, so they cannot be matched, and its results would be set aside")
	}
	if !slices.Equal(s.Command, now.Command) {
		add("the command was %q, and is now %q", s.Command, now.Command)
	}
	if s.Script != now.Script {
		add("the script has changed")
	}
	for _, name := range keysOf(s.Env, now.Env) {
		before, existed := s.Env[name]
		switch after, exists := now.Env[name]; {
		case !existed:
			add("the variable %s is new", name)
		case !exists:
			add("the variable %s is gone", name)
		case before != after:
			add("the variable %s has changed", name)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(s.Collect)), slices.Sorted(slices.Values(now.Collect))) {
		add("collect was %q, and is now %q", s.Collect, now.Collect)
	}
	// New inputs often come with new files, so only a file that both have can differ.
	var changed []string
	for name, before := range s.Files {
		if after, exists := now.Files[name]; exists && after != before {
			changed = append(changed, name)
		}
	}
	if slices.Sort(changed); len(changed) > 0 {
		add("the content of %s has changed", strings.Join(changed, ", "))
	}
	return found
}

// keysOf returns the keys that are in either map, in order.
func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
