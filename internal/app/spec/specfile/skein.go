package specfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

func (r *reader) security(v yamlfile.Value, s *spec.Security) {
	source := func(into *string) func(yamlfile.Value) {
		return func(v yamlfile.Value) { *into = ResolveFile(r.file(v), r.opts.Dir).Source }
	}
	r.Object(v, yamlfile.Fields{
		"cert_file": source(&s.CertFile), "cert_bytes": r.String(&s.CertBytes),
		"key_file": source(&s.KeyFile), "key_bytes": r.String(&s.KeyBytes),
	})
}

func (c *checker) security(s spec.Security) {
	if s == (spec.Security{}) {
		return
	}
	if (s.CertFile == "") == (s.CertBytes == "") {
		c.fail("master.security", "give exactly one of cert_file and cert_bytes")
	}
	if (s.KeyFile == "") == (s.KeyBytes == "") {
		c.fail("master.security", "give exactly one of key_file and key_bytes")
	}
}

// usesSkein matches Skein's command, and Python that imports its library.
var usesSkein = lazyregexp.New(`(?m)(?:^|[\s;&|("'` + "`" + `])(?:(?:[\w.$/-]*/)?skein +(?:kv|application|container)\b|import +skein\b|from +skein\b|-m +skein\b)`)

// SkeinSuggestion returns advice for a spec that seems to use Skein and does not ask for its protocol, or nothing.
func SkeinSuggestion(s *spec.Spec) string {
	var users []string
	if usesSkein().MatchString(s.Master.Script) {
		users = append(users, "master.script")
	}
	for _, name := range s.ServiceNames() {
		if service := s.Services[name]; slices.ContainsFunc([]string{service.Script, strings.Join(service.Command, " ")}, usesSkein().MatchString) {
			users = append(users, "services."+name)
		}
	}
	if s.Skein || len(users) == 0 {
		return ""
	}
	return fmt.Sprintf(`%s calls skein. Bobbin's stand-in for that command has only "kv" and "application shutdown". For the real command or `+
		`Skein's Python library, add "skein: true", which lets every container control the application`, strings.Join(users, " and "))
}
