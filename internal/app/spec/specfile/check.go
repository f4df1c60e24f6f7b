package specfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// isServiceName does not use a regular expression, because compiling Unicode
// classes would slow the start of every command.
func isServiceName(name string) bool {
	for i, char := range name {
		word := unicode.In(char, unicode.Letter, unicode.Number, unicode.Mark) || char == '_'
		if !word && (i == 0 || (char != '.' && char != '-')) {
			return false
		}
	}
	return name != "" && utf8.RuneCountInString(name) <= 64
}

// Check reports, as a yamlfile.Problems, what is wrong with a spec that was built
// or changed in code. It looks for the local files that the spec names.
func Check(s *spec.Spec) error {
	if problems := check(s); len(problems) > 0 {
		return problems
	}
	return nil
}

// CheckFiles is Check for files that belong to no spec.
func CheckFiles(files map[string]spec.File) error {
	var c checker
	c.files("files", files)
	return c.err()
}

// CheckEnv is Check for variables that belong to no spec.
func CheckEnv(env spec.Env) error {
	var c checker
	c.env("env", env)
	return c.err()
}

type checker struct{ problems yamlfile.Problems }

func (c *checker) err() error {
	if len(c.problems) > 0 {
		return c.problems
	}
	return nil
}

func (c *checker) fail(key, format string, args ...any) {
	c.problems = append(c.problems, yamlfile.Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

func check(s *spec.Spec) yamlfile.Problems {
	var c checker
	c.label("name", s.Name)
	c.label("queue", s.Queue)
	c.tags(s.Tags)
	for i, system := range s.FileSystems {
		if !urlPattern().MatchString(system) {
			c.fail(fmt.Sprintf("file_systems[%d]", i), "expected a URL such as hdfs://namenode:8020, found %q", system)
		}
	}
	c.between("max_attempts", s.MaxAttempts, 1, math.MaxInt32)
	c.resources("master.resources", s.Master.Resources)
	c.argument("master.script", s.Master.Script)
	c.env("master.env", s.Master.Env)
	c.files("master.files", s.Master.Files)
	if s.Skein {
		c.security(s.Master.Security)
	}
	if len(s.Services) > spec.MaxServices {
		c.fail("services", "there are %d, over the limit of %d", len(s.Services), spec.MaxServices)
		return c.problems
	}
	for _, name := range s.ServiceNames() {
		if s.Services[name] == nil {
			c.fail("services."+name, "must not be null")
			return c.problems
		}
		c.service(name, s.Services[name])
	}
	c.totals(s)
	c.dependencies(s)
	return c.problems
}

// totals checks the sums that size the master's memory. It leaves out a number that is wrong by
// itself, since that has been reported.
func (c *checker) totals(s *spec.Spec) {
	var instances, tasks int64
	for _, service := range s.Services {
		if service.Instances <= spec.MaxInstances {
			instances += int64(max(service.Instances, 0))
		}
		if service.Tasks != nil && service.Tasks.Count <= spec.MaxTasks {
			tasks += int64(max(service.Tasks.Count, 0))
		}
	}
	if instances > spec.MaxInstances {
		c.fail("services", "together they have %d instances, over the limit of %d", instances, spec.MaxInstances)
	}
	if tasks > spec.MaxTasks {
		c.fail("services", "together they have %d tasks, over the limit of %d", tasks, spec.MaxTasks)
	}
}

func (c *checker) between(key string, n, least, most int) {
	switch {
	case n < least:
		c.fail(key, "must be at least %d, found %d", least, n)
	case n > most:
		c.fail(key, "%d is over the limit of %d", n, most)
	}
}

// label checks a short text that is shown in listings.
func (c *checker) label(key, text string) {
	const longest = 256
	switch {
	case strings.TrimSpace(text) == "":
		c.fail(key, "must not be empty")
	case strings.TrimSpace(text) != text:
		c.fail(key, "%q starts or ends with a space", text)
	case len(text) > longest:
		c.fail(key, "is over the limit of %d bytes", longest)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		c.fail(key, "must be one line of printable text")
	}
}

func (c *checker) labels(key string, texts []string) {
	for i, text := range texts {
		c.label(fmt.Sprintf("%s[%d]", key, i), text)
	}
}

// tags checks what every cluster asks of them. Their number and length are a site's to limit.
func (c *checker) tags(tags []string) {
	for i, tag := range tags {
		key := fmt.Sprintf("tags[%d]", i)
		switch {
		case strings.ContainsFunc(tag, func(char rune) bool { return char < ' ' || char > '~' }):
			c.fail(key, "YARN allows only printable ASCII characters in a tag, and %.40q has others", tag)
		case tag == "":
			c.fail(key, "must not be empty")
		case strings.TrimSpace(tag) != tag:
			c.fail(key, "%.40q starts or ends with a space", tag)
		}
	}
}

// CheckArgument reports why text could not reach a process unchanged.
func CheckArgument(text string) error {
	switch {
	case len(text) > spec.MaxArgBytes:
		return fmt.Errorf("is over the limit of %d bytes; ship it as a file", spec.MaxArgBytes)
	case strings.ContainsRune(text, 0):
		return errors.New("holds a NUL byte, which no process can be given")
	case !utf8.ValidString(text):
		return errors.New("is not UTF-8; ship such data as a file")
	}
	return nil
}

func (c *checker) argument(key, text string) {
	if err := CheckArgument(text); err != nil {
		c.fail(key, "%v", err)
	}
}

func (c *checker) command(key string, argv []string) {
	if len(argv) > 0 && argv[0] == "" {
		c.fail(key, "the program's name is empty")
	}
	for i, arg := range argv {
		c.argument(fmt.Sprintf("%s[%d]", key, i), arg)
	}
}

func (c *checker) service(name string, s *spec.Service) {
	key := "services." + name
	switch {
	case !isServiceName(name):
		c.fail(key, `a service's name is up to 64 letters, digits, "_", "." and "-"`)
	case name == "request":
		c.fail(key, `the name "request" is kept for the containers of "bobbin request"`)
	}
	c.between(key+".instances", s.Instances, 0, spec.MaxInstances)
	c.between(key+".priority", s.Priority, 0, math.MaxInt32)
	c.between(key+".max_restarts", s.MaxRestarts, spec.Unlimited, math.MaxInt32)
	c.resources(key+".resources", s.Resources)
	switch {
	case strings.TrimSpace(s.Script) == "" && len(s.Command) == 0:
		c.fail(key+".script", "required: a service needs a script or a command")
	case s.Script != "" && len(s.Command) > 0:
		c.fail(key+".command", "set only one of script, command and commands")
	}
	c.argument(key+".script", s.Script)
	c.command(key+".command", s.Command)
	c.env(key+".env", s.Env)
	c.files(key+".files", s.Files)
	c.labels(key+".nodes", s.Nodes)
	c.labels(key+".racks", s.Racks)
	if s.AntiAffinity && !s.RelaxLocality && len(s.Racks) == 0 && s.Instances > len(s.Nodes) {
		c.fail(key+".anti_affinity", "%d instances cannot each have one of %d nodes", s.Instances, len(s.Nodes))
	}
	c.operating(key, s)
	c.update(key+".update", s.UpdatePolicy())
	c.batch(key, s)
}

func (c *checker) resources(key string, r spec.Resources) {
	if r.Memory < 1 {
		c.fail(key+".memory", "required: a size of at least 1 MiB, such as 512 MiB")
	}
	c.between(key+".vcores", r.VCores, 1, math.MaxInt32)
	c.between(key+".gpus", r.GPUs, 0, math.MaxInt32)
	c.between(key+".fpgas", r.FPGAs, 0, math.MaxInt32)
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		namedKey := key + ".named." + name
		c.label(namedKey, name)
		switch {
		case slices.Contains([]string{"memory", "memory-mb", "vcores"}, name):
			c.fail(namedKey, "memory and vcores have keys of their own")
		case r.Named[name] < 0:
			c.fail(namedKey, "must be at least 0, found %d", r.Named[name])
		}
	}
}

func (c *checker) files(key string, files map[string]spec.File) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, fileKey := files[name], key+"."+name
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, `/\`) {
			c.fail(fileKey, "a file's name in the container has no slash; ship the whole folder instead")
		} else if strings.HasPrefix(name, ".bobbin") {
			c.fail(fileKey, `names that start with ".bobbin" are kept for Bobbin's own files`)
		} else {
			c.label(fileKey, name)
		}
		if file.Size < 0 || file.Timestamp < 0 {
			c.fail(fileKey, "size and timestamp must be at least 0")
		}
		switch {
		case file.Staged != nil: // Its source is on another machine.
		case file.Source == "":
			c.fail(fileKey+".source", "required: a path or a URL")
		case isLocal(file) && file.Visibility == spec.VisibilityPublic:
			c.fail(fileKey, "only a URL can be public, since uploads go to a private folder")
		case isLocal(file):
			c.localFile(fileKey, file.Source, fs.ModeDir)
		}
	}
}

// localFile checks that path is a regular file, or else has the type given as other.
func (c *checker) localFile(key, path string, other fs.FileMode) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.fail(key, "%s does not exist", path)
	case err != nil:
		c.fail(key, "%v", err)
	case !info.Mode().IsRegular() && info.Mode().Type() != other:
		c.fail(key, "%s is not a regular file", path)
	}
}

// dependencies checks each service's "depends" and "after" for names that do not exist and for
// cycles. It reports a cycle once, not once for each service in it.
func (c *checker) dependencies(s *spec.Spec) {
	names := s.ServiceNames()
	finished := map[string]bool{}
	var trail []string
	var visit func(name string)
	visit = func(name string) {
		if finished[name] {
			return
		}
		trail = append(trail, name)
		for i, needed := range s.Services[name].Awaited() {
			key := "services." + name + ".depends"
			if i >= len(s.Services[name].Depends) {
				key = "services." + name + ".after"
				c.stage(key, needed, s.Services[needed])
			}
			switch {
			case len(c.problems) > yamlfile.MaxProblems || finished[needed]:
			case s.Services[needed] == nil:
				if likely := yamlfile.Closest(needed, names); likely != "" {
					c.fail(key, "there is no service %q; did you mean %q?", needed, likely)
				} else {
					c.fail(key, "there is no service %q", needed)
				}
			case slices.Contains(trail, needed):
				cycle := strings.Join(trail[slices.Index(trail, needed):], " -> ")
				c.fail(key, "services cannot wait for each other: %s -> %s", cycle, needed)
			default:
				visit(needed)
			}
		}
		trail = trail[:len(trail)-1]
		finished[name] = true
	}
	for _, name := range names {
		visit(name)
	}
}
