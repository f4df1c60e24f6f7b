package yarnfile

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// application translates the whole service.
func (t *translator) application(root yamlfile.Value) *spec.Spec {
	s, written := spec.New(), &t.service
	for key, origin := range map[string]string{"name": "name", "queue": "queue", "services": "components"} {
		t.origins[key] = root.Child(origin)
	}
	if s.Name = written.name.text; s.Name == "" {
		t.require(root.Child("name"), "the service's name")
	}
	s.Queue = cmp.Or(written.queue.text, t.property(nil, "queue").text, s.Queue)
	s.Deadline = t.duration(written.lifetime, 0, time.Second)
	t.master(s)

	var drafts []*draft
	for _, c := range t.namedComponents(root.Child("components")) {
		d := &draft{
			translator: t, component: c, key: "services." + c.name.text, out: spec.NewService(), resolved: map[string]spec.Value{},
			script: script{lookedUp: map[string]string{}, exported: map[string]bool{}},
		}
		drafts, s.Services[c.name.text] = append(drafts, d), d.out
	}
	for _, d := range drafts {
		d.peers = drafts
		if d.translate(); t.Exhausted() {
			return s
		}
	}
	// A component's script is known only now, since those that depend on it may have asked for its address.
	for _, d := range drafts {
		d.finishScript()
	}
	t.ending(s, drafts)
	t.warnOfUnusedProperties()
	return s
}

func (t *translator) master(s *spec.Spec) {
	s.MaxAttempts = t.number(t.property(nil, "am-restart.max-attempts"), 20, 1, math.MaxInt32)
	s.AttemptWindow = t.duration(t.property(nil, "am-failure.validity-interval-ms"), 0, time.Millisecond)
	// Hadoop's default is the size of a JVM, so the spec's stands unless one is given.
	memory := &s.Master.Resources.Memory
	*memory = spec.Memory(t.number(t.property(nil, "am-resource.memory"), int(*memory), 1, math.MaxInt32))
	if ranges := t.property(nil, "am.client.port-range"); ranges.text != "" {
		// Any one of the ranges suits the firewall.
		suits := func(text string) bool { return s.Master.Ports.Set(text) == nil }
		if !slices.ContainsFunc(strings.Split(ranges.text, ","), suits) {
			t.fail(ranges.at, "expected a range of two ports or more, such as 9000-9100, found %.40q", ranges.text)
		}
	}
}

// namedComponents returns the components that have a name of their own.
func (t *translator) namedComponents(at yamlfile.Value) (named []*component) {
	switch count := len(t.service.components); {
	case count == 0:
		t.require(at, "a list of what to run")
	case count > spec.MaxServices:
		t.fail(at, "there are %d, over the limit of %d", count, spec.MaxServices)
		return nil
	}
	taken := map[string]bool{}
	for _, c := range t.service.components {
		switch {
		case c.name.text == "":
			t.require(c.at.Child("name"), "the component's name")
		case taken[c.name.text]:
			t.fail(c.name.at, "two components are named %.70q", c.name.text)
		default:
			taken[c.name.text], named = true, append(named, c)
		}
	}
	return named
}

// A draft is one component on its way to being a service.
type draft struct {
	*translator
	*component
	// key is the service's, in the spec.
	key string
	out *spec.Service
	// peers are all the drafts, this one included.
	peers  []*draft
	script script
	// resolved holds what each key of env stands for. It is nil for a key that is still being worked out.
	resolved map[string]spec.Value
}

func (d *draft) translate() {
	d.inherit(d.service.inherited)
	if d.artifact != nil && d.artifact.kind == "SERVICE" {
		d.MarkUnreadable(d.at) // That has been refused, and Hadoop would take all the rest from the saved service.
	}
	d.origins[d.key] = d.at.Child("name")
	for key, origin := range map[string]string{"instances": "number_of_containers", "depends": "dependencies", "script": "launch_command"} {
		d.origins[d.key+"."+key] = d.at.Child(origin)
	}
	if d.instances.text == "" {
		d.require(d.at.Child("number_of_containers"), "how many instances to run")
	}
	d.out.Instances = d.number(d.instances, 1, 0, spec.MaxInstances)
	d.out.Depends = d.dependencies
	d.resources()
	d.restarts()
	d.placement()
	d.runtime()
	d.environment()
	d.readiness()
	d.addFiles()
	d.launchCommand()
}

// inherit puts the service's keys under the component's.
func (d *draft) inherit(from inherited) {
	// Each component's copy counts towards the size of the file, at about what it adds to the spec.
	d.Spend(16*len(from.env) + 64*len(from.files))
	d.artifact, d.resource, d.env = cmp.Or(d.artifact, from.artifact), cmp.Or(d.resource, from.resource), merged(from.env, d.env)
	own := map[string]int{}
	for i, f := range d.files {
		own[f.destination.text] = i
	}
	for _, f := range from.files {
		if i, both := own[f.destination.text]; !both {
			d.files = append(d.files, f)
		} else if d.Spend(len(f.properties)) {
			d.files[i].properties = merged(f.properties, d.files[i].properties)
		}
	}
}

func merged(under, over fields) fields {
	all := fields{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func (f fields) names() []string { return slices.Sorted(maps.Keys(f)) }

func (d *draft) resources() {
	key := d.key + ".resources"
	if d.resource == nil {
		d.origins[key] = d.at.Child("resource")
		d.require(d.origins[key], `the containers' size, here or for the whole service, such as {"memory": "512"}`)
		return
	}
	d.out.Resources = d.resource.Resources
	d.origins[key] = d.resource.at.Child("additional")
	d.origins[key+".memory"], d.origins[key+".vcores"] = d.resource.at.Child("memory"), d.resource.at.Child("cpus")
}
