package yarnfile

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file is the schema: which keys exist, and where each one's value goes. A key that can never be
// honoured is named here.

// A field is a value's text, and where it was written.
type field struct {
	text string
	at   yamlfile.Value
}

// fields is an object whose keys are the author's to choose.
type fields map[string]field

type service struct {
	name, queue, dockerConfig field
	lifetime                  field
	inherited
	components []*component
}

// inherited holds the keys that a component takes from its service.
type inherited struct {
	artifact        *artifact
	resource        *resource
	env, properties fields
	files           []file
}

type component struct {
	at                       yamlfile.Value
	name, command, instances field
	restart                  spec.Restart
	privileged               bool
	dependencies             []string
	check                    *readinessCheck
	constraints              []constraint
	inherited
}

type artifact struct {
	at       yamlfile.Value
	kind, id string
}

type resource struct {
	at yamlfile.Value
	spec.Resources
}

type file struct {
	at                  yamlfile.Value
	kind, visibility    string
	destination, source field
	properties          fields
}

type readinessCheck struct {
	at         yamlfile.Value
	kind       string
	properties fields
}

type constraint struct {
	at               yamlfile.Value
	kind, scope      string
	tags, partitions []string
	hasAttributes    bool
	least, most      int64
}

// passOver is for a key that changes nothing in Hadoop either: a label, or one that only its replies have.
func passOver(yamlfile.Value) {}

func (t *translator) readService(v yamlfile.Value) {
	s := &t.service
	t.Object(v, t.withInherited(&s.inherited, yamlfile.Fields{
		"name":                 t.field(&s.name),
		"queue":                t.field(&s.queue),
		"lifetime":             t.field(&s.lifetime),
		"docker_client_config": t.field(&s.dockerConfig),
		"components": func(v yamlfile.Value) {
			for _, item := range t.Items(v) {
				s.components = append(s.components, t.readComponent(item))
			}
		},
		"dependencies": t.unlessEmpty(t.fail, "an application cannot wait for another; start those first, and remove this key"),
		"quicklinks":   t.unlessEmpty(t.warn, quicklinksAdvice),
		"kerberos_principal": t.unlessEmpty(t.warn,
			"ignored: the master logs in as whoever submits it; to let it outlive its tokens, submit with --principal and --keytab"),
		"version": passOver, "description": passOver,
		"id": passOver, "state": passOver, "uri": passOver, "launch_time": passOver, "number_of_running_containers": passOver,
		"containers": passOver,
	}))
}

const quicklinksAdvice = `ignored: there are no quicklinks and no registry DNS; in a spec, give the service "ports", which "bobbin endpoints" lists`

func (t *translator) readComponent(v yamlfile.Value) *component {
	c := &component{at: v, restart: spec.RestartAlways}
	t.Object(v, t.withInherited(&c.inherited, yamlfile.Fields{
		"name":                     t.field(&c.name),
		"number_of_containers":     t.field(&c.instances),
		"launch_command":           t.field(&c.command),
		"dependencies":             t.Strings(&c.dependencies),
		"run_privileged_container": t.Bool(&c.privileged),
		"restart_policy": func(v yamlfile.Value) {
			policy := "ALWAYS"
			t.choice(&policy, "ALWAYS", "ON_FAILURE", "NEVER")(v)
			c.restart = spec.Restart(strings.ToLower(policy))
		},
		"readiness_check": func(v yamlfile.Value) {
			c.check = &readinessCheck{at: v}
			t.Object(v, yamlfile.Fields{
				"type":       t.choice(&c.check.kind, "DEFAULT", "PORT", "HTTP"),
				"properties": t.fields(&c.check.properties),
				"artifact":   t.unlessEmpty(t.warn, "ignored: a check runs in its instance's own container"),
			})
		},
		"placement_policy": func(v yamlfile.Value) {
			t.Object(v, yamlfile.Fields{"constraints": func(v yamlfile.Value) {
				for _, item := range t.Items(v) {
					c.constraints = append(c.constraints, t.readConstraint(item))
				}
			}})
		},
		"decommissioned_instances": t.unlessEmpty(t.fail,
			`instances are numbered from 0 with no gaps, so these would run; remove this key, and end them with "bobbin stop"`),
		"quicklinks": t.unlessEmpty(t.warn, quicklinksAdvice),
		"state":      passOver, "containers": passOver,
	}))
	return c
}

func (t *translator) withInherited(into *inherited, known yamlfile.Fields) yamlfile.Fields {
	known["artifact"] = func(v yamlfile.Value) { into.artifact = t.readArtifact(v) }
	known["resource"] = func(v yamlfile.Value) { into.resource = t.readResource(v) }
	known["configuration"] = func(v yamlfile.Value) {
		t.Object(v, yamlfile.Fields{
			"env":        t.fields(&into.env),
			"properties": t.fields(&into.properties),
			"files": func(v yamlfile.Value) {
				for _, item := range t.Items(v) {
					into.files = append(into.files, t.readFile(item))
				}
			},
		})
	}
	return known
}

func (t *translator) readArtifact(v yamlfile.Value) *artifact {
	a := &artifact{at: v, kind: "DOCKER"}
	t.Object(v, yamlfile.Fields{"id": t.String(&a.id), "type": t.choice(&a.kind, "DOCKER", "TARBALL", "SERVICE"), "uri": passOver})
	if a.kind == "SERVICE" {
		t.fail(v, "there are no saved services; put the components of %.70q in this file", a.id)
	} else if a.id == "" {
		t.require(v.Child("id"), "an image or an archive")
	}
	return a
}

func (t *translator) readResource(v yamlfile.Value) *resource {
	r := &resource{v, spec.Resources{VCores: 1}}
	t.Object(v, yamlfile.Fields{
		"memory": t.Parsed(r.Memory.Set),
		"cpus":   yamlfile.Integer(t.Reader, &r.VCores),
		"profile": func(v yamlfile.Value) {
			t.fail(v, "resource profiles are not supported; give memory and cpus")
			t.MarkUnreadable(r.at.Child("memory"))
		},
		"additional": func(v yamlfile.Value) {
			for _, e := range t.Entries(v) {
				t.readAdditional(e, &r.Resources)
			}
		},
	})
	return r
}

func (t *translator) readAdditional(e yamlfile.Entry, into *spec.Resources) {
	var amount int
	t.Object(e.Value, yamlfile.Fields{
		"value":      yamlfile.Integer(t.Reader, &amount),
		"unit":       t.unlessEmpty(t.fail, "units are not converted; give the value in the cluster's unit for this resource, and remove this key"),
		"tags":       t.unlessEmpty(t.fail, "a request for a resource cannot have tags"),
		"attributes": t.unlessEmpty(t.fail, "a request for a resource cannot have attributes"),
	})
	switch {
	case amount < 0:
		t.fail(e.Child("value"), "must be at least 0, found %d", amount)
	case e.Name == "yarn.io/gpu":
		into.GPUs = amount
	case e.Name == "yarn.io/fpga":
		into.FPGAs = amount
	case into.Named == nil:
		into.Named = map[string]int64{e.Name: int64(amount)}
	default:
		into.Named[e.Name] = int64(amount)
	}
}

func (t *translator) readFile(v yamlfile.Value) file {
	f := file{at: v, visibility: "APPLICATION"}
	t.Object(v, yamlfile.Fields{
		"type":       t.choice(&f.kind, "STATIC", "ARCHIVE", "TEMPLATE", "HADOOP_XML", "XML", "PROPERTIES", "JSON", "YAML"),
		"dest_file":  t.field(&f.destination),
		"src_file":   t.field(&f.source),
		"properties": t.fields(&f.properties),
		"visibility": t.choice(&f.visibility, "APPLICATION", "PRIVATE", "PUBLIC"),
	})
	return f
}

func (t *translator) readConstraint(v yamlfile.Value) constraint {
	c := constraint{at: v, most: -1}
	t.Object(v, yamlfile.Fields{
		"name":            passOver,
		"type":            t.choice(&c.kind, "AFFINITY", "ANTI_AFFINITY", "AFFINITY_WITH_CARDINALITY"),
		"scope":           t.choice(&c.scope, "NODE", "RACK"),
		"target_tags":     t.Strings(&c.tags),
		"node_partitions": t.Strings(&c.partitions),
		"node_attributes": func(v yamlfile.Value) { c.hasAttributes = !t.isEmpty(v) },
		"min_cardinality": yamlfile.Integer(t.Reader, &c.least),
		"max_cardinality": yamlfile.Integer(t.Reader, &c.most),
	})
	return c
}

func (t *translator) field(into *field) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		into.at = v
		t.String(&into.text)(v)
	}
}

func (t *translator) fields(into *fields) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		*into = fields{}
		for _, e := range t.Entries(v) {
			f := field{at: e.Value}
			if !e.IsBlank() {
				t.field(&f)(e.Value)
			}
			(*into)[e.Name] = f
		}
	}
}

// choice reads one of the words, in either case. Unlike yamlfile.Choice, it spells them as Hadoop does.
func (t *translator) choice(into *string, words ...string) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		if text, readable := t.Text(v); slices.Contains(words, strings.ToUpper(text)) {
			*into = strings.ToUpper(text)
		} else if readable {
			t.fail(v, "expected one of %s; found %.40q", strings.Join(words, ", "), text)
		}
	}
}

// unlessEmpty names a key that cannot be honoured. Hadoop's replies spell out many keys with nothing in them.
func (t *translator) unlessEmpty(note func(yamlfile.Value, string, ...any), message string) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		if !t.isEmpty(v) {
			note(v, "%s", message)
		}
	}
}

func (t *translator) isEmpty(v yamlfile.Value) bool {
	switch {
	case v.IsMapping():
		return !slices.ContainsFunc(t.Entries(v), func(e yamlfile.Entry) bool { return !t.isNoText(e.Value) })
	case v.IsScalar():
		return t.isNoText(v)
	}
	return len(t.Items(v)) == 0
}

func (t *translator) isNoText(v yamlfile.Value) bool {
	if !v.IsScalar() {
		return false
	}
	text, _ := t.Text(v)
	return text == "" || v.IsBlank()
}
