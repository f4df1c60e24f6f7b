package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// Env holds variables by name. A value may refer, as $NAME or ${NAME}, to one of the variables that
// every container has, or to one that ports or a gang give. Before such a name, $$ stands for one $.
// Any other $ is text.
type Env map[string]string

// These are the variables that an Env may refer to. It can change only those of the first list.
var (
	settableVariables = []string{"HOME", "PATH"}
	fixedVariables    = []string{
		"PWD", "USER", "LOGNAME", "CONTAINER_ID", "NM_HOST", "NM_PORT", "NM_HTTP_PORT",
		"LOCAL_DIRS", "LOCAL_USER_DIRS", "LOG_DIRS", "HADOOP_TOKEN_FILE_LOCATION",
		"BOBBIN_APP_ID", "BOBBIN_SERVICE", "BOBBIN_INDEX", "BOBBIN_SECRETS", "BOBBIN_MASTER_ADDRESS", "BOBBIN_NODE", "BOBBIN_RESULTS",
		"SKEIN_APPLICATION_ID", "SKEIN_CONTAINER_ID", "SKEIN_RESOURCE_MEMORY", "SKEIN_RESOURCE_VCORES",
	}
)

// The variables of a gang's members. The last three need ports.
const (
	GenerationVariable = "BOBBIN_GENERATION"
	WorldSizeVariable  = "BOBBIN_WORLD_SIZE"
	PeersVariable      = "BOBBIN_PEERS"
	LeaderHostVariable = "BOBBIN_LEADER_HOST"
	LeaderPortVariable = "BOBBIN_LEADER_PORT"
)

var gangVariables = []string{GenerationVariable, WorldSizeVariable, PeersVariable, LeaderHostVariable, LeaderPortVariable}

// IsOptional reports whether name is one of the variables that only ports or a gang give. Where a
// container lacks it, a reference to it stays text.
func IsOptional(name string) bool {
	return strings.HasPrefix(name, PortPrefix) || slices.Contains(gangVariables, name)
}

// Lacks reports whether name is an optional variable that the service's containers do not get.
func (s *Service) Lacks(name string) bool {
	switch name {
	case GenerationVariable, WorldSizeVariable:
		return s.Gang == NoGang
	case PeersVariable, LeaderHostVariable, LeaderPortVariable:
		return s.Gang == NoGang || len(s.Ports) == 0
	}
	return IsOptional(name) && !slices.ContainsFunc(s.Ports, func(port string) bool { return PortVariable(port) == name })
}

// CanReferTo reports whether $name is a reference in an Env.
func CanReferTo(name string) bool {
	return slices.Contains(settableVariables, name) || IsFixed(name) || IsOptional(name)
}

// IsFixed reports whether the node or the master has the last word on a variable.
func IsFixed(name string) bool { return slices.Contains(fixedVariables, name) }

// RuntimePrefix starts the names of the variables by which a YARN node runs a container in an image.
const RuntimePrefix = "YARN_CONTAINER_RUNTIME_"

// LiteralEnv returns the Env that gives each variable just the text that it has here.
func LiteralEnv(texts map[string]string) Env {
	env := maps.Clone(texts)
	for name, text := range env {
		env[name] = Value{{Text: text}}.String()
	}
	return env
}

// A Value is one of an Env's, split into text and references.
type Value []Part

// A Part is text or, if it has a Variable, a reference. Text is then the reference as it was written.
type Part struct{ Text, Variable string }

// dollarName matches what may be a reference, with all the dollar signs before it.
var dollarName = lazyregexp.New(`(\$+)(?:(\w+)|\{(\w+)\})`)

// ParseValue splits a value as it is written in an Env.
func ParseValue(written string) Value {
	var value Value
	end := 0
	for _, at := range dollarName().FindAllStringSubmatchIndex(written, -1) {
		dollars, rest := at[3]-at[2], written[at[3]:at[1]]
		name := strings.Trim(rest, "{}")
		if !CanReferTo(name) {
			continue
		}
		last := Part{Text: rest}
		if dollars%2 == 1 {
			last = Part{Text: "$" + rest, Variable: name}
		}
		value = append(value, Part{Text: written[end:at[0]] + strings.Repeat("$", dollars/2)}, last)
		end = at[1]
	}
	return append(value, Part{Text: written[end:]}).Joined()
}

// Joined returns the same value with no empty text, and no two texts in a row.
func (v Value) Joined() Value {
	var joined Value
	var text strings.Builder
	flush := func() {
		if text.Len() > 0 {
			joined = append(joined, Part{Text: text.String()})
			text.Reset()
		}
	}
	for _, part := range v {
		if part.Variable == "" {
			text.WriteString(part.Text)
		} else {
			flush()
			joined = append(joined, part)
		}
	}
	flush()
	return joined
}

var startsWithWord = lazyregexp.New(`^\w`)

// String writes the value so that ParseValue gives the same text and references.
func (v Value) String() string {
	var written strings.Builder
	v = v.Joined()
	for i, part := range v {
		isLast := i == len(v)-1
		switch {
		case part.Variable == "":
			written.WriteString(dollarName().ReplaceAllStringFunc(part.Text, doubleDollars))
			if !isLast { // Its last dollar signs come before a reference.
				written.WriteString(part.Text[len(strings.TrimRight(part.Text, "$")):])
			}
		case !isLast && startsWithWord().MatchString(v[i+1].Text):
			written.WriteString("${" + part.Variable + "}")
		default:
			written.WriteString(part.Text)
		}
	}
	return written.String()
}

func doubleDollars(match string) string {
	rest := strings.TrimLeft(match, "$")
	if !CanReferTo(strings.Trim(rest, "{}")) {
		return match
	}
	return strings.TrimSuffix(match, rest) + match
}

// RefersTo reports whether the value has a reference to the variable.
func (v Value) RefersTo(name string) bool {
	return slices.ContainsFunc(v, func(part Part) bool { return part.Variable == name })
}

// IsText reports whether the value has no reference.
func (v Value) IsText() bool {
	return !slices.ContainsFunc(v, func(part Part) bool { return part.Variable != "" })
}

// Expand returns the value's text in a container with the given variables. A reference to one that it
// lacks, as the master lacks BOBBIN_INDEX, stays as it was written.
func (v Value) Expand(variables map[string]string) string {
	var text strings.Builder
	for _, part := range v {
		if value, set := variables[part.Variable]; set && part.Variable != "" {
			text.WriteString(value)
		} else {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// An Assignment gives a variable a value that only its container can work out.
type Assignment struct {
	Name  string
	Value Value
}

// Split returns the variables that are plain text, and the others in the order in which to assign
// them after those. HOME and PATH come first, so that references to them see the Env's own values.
func (e Env) Split() (texts map[string]string, assignments []Assignment) {
	texts = make(map[string]string, len(e))
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(name string) bool { return slices.Contains(settableVariables, name) })
	for _, name := range slices.Concat(settableVariables, others) {
		written, set := e[name]
		switch value := ParseValue(written); {
		case !set:
		case value.IsText():
			texts[name] = value.Expand(nil)
		case !IsFixed(name):
			assignments = append(assignments, Assignment{name, value})
		}
	}
	return texts, assignments
}
