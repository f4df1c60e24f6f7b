package yarnfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// This file writes a component's script: the steps that Hadoop's master would have taken for each
// instance, and then launch_command. They must work on bash 4.2. Programs are run with "command -p",
// since env may have replaced PATH.

// script gathers the steps, which run in the order of these fields.
type script struct {
	publishesHost, publishesIP       bool
	lookups, exports, writes, mounts []string
	command                          string

	// lookedUp gives the variable that holds each key of the store.
	lookedUp map[string]string
	exported map[string]bool
	// escapes is set if a write needs escapeFunction.
	escapes bool
}

func (s *script) lookUp(key string) (variable string) {
	if s.lookedUp[key] == "" {
		s.lookedUp[key] = fmt.Sprint("peer_", len(s.lookups))
		s.lookups = append(s.lookups, fmt.Sprintf("%s=$(bobbin kv get current %s --wait --timeout 5m) || exit", s.lookedUp[key], quote(key)))
	}
	return s.lookedUp[key]
}

func (s *script) export(name string, value spec.Value) {
	s.exported[name], s.exports = true, append(s.exports, "export "+name+"="+word(value))
}

// plainVariable matches the variables whose values no format needs to escape.
var plainVariable = lazyregexp.New(`^(BOBBIN_INDEX|CONTAINER_ID|peer_\d+)$`)

// write adds the step that writes a file. The file can be run, as those that a node fetches can.
func (s *script) write(name string, content []fragment) {
	var all spec.Value
	for _, f := range content {
		for _, part := range f.value {
			if part.Variable != "" && f.escape != "" && !plainVariable().MatchString(part.Variable) {
				s.escapes, part.Text = true, fmt.Sprintf(`$(escape %s "$%s")`, quote(f.escape), part.Variable)
			}
			all = append(all, part)
		}
	}
	s.writes = append(s.writes, fmt.Sprintf("printf %%s %s >%s || exit", word(all), quote(name)))
}

// escapeFunction writes its second argument, with each character that could be markup as a number in
// the format of its first.
const escapeFunction = `escape() {
  local i char
  for ((i = 0; i < ${#2}; i++)); do
    char=${2:i:1}
    case $char in [[:cntrl:]\"\&\<\>\\]) printf "$1" "'$char" ;; *) printf %s "$char" ;; esac
  done
}`

// secondReading matches the backslashes that Hadoop's node takes off a command before bash runs it.
var secondReading = lazyregexp.New("\\\\[$\"`]")

// launchCommand fills in the command's variables. Hadoop does that to its text, and so even within quotes.
func (d *draft) launchCommand() {
	written := field{strings.TrimSpace(strings.ReplaceAll(d.command.text, "\r\n", "\n")), d.at.Child("launch_command")}
	switch {
	case written.text == "" && d.inDocker():
		d.require(written.at, "the command to run, since the image's own is not used")
	case written.text == "":
		d.require(written.at, "the command to run")
	case secondReading().MatchString(written.text):
		d.warn(written.at, `bash reads this once, where YARN reads it twice; remove any \ that was there only to get a $ or a quote past the first reading`)
	}
	value := d.expand(written, inCommand())
	d.script.command = value.Expand(nil)
	// In single quotes, after a backslash and in some here-documents, bash would leave a reference as text.
	if !value.IsText() && (strings.ContainsAny(d.script.command, `'\`) || strings.Contains(d.script.command, "<<")) {
		d.script.command = "eval " + word(value)
	}
}

// commonExports sets what Hadoop sets in every container. LC_ALL is left out on a node that lacks the
// locale, where all it would do is to make every shell complain.
const commonExports = `export LOG_DIR="${LOG_DIRS%%,*}" LANG=` + locale + " LANGUAGE=" + locale + `
[[ $({ LC_ALL=$LANG; } 2>&1) ]] || export LC_ALL=$LANG`

func (d *draft) finishScript() {
	s := &d.script
	lines := []string{commonExports}
	publish := func(kind, value string) {
		key := slices.Concat(literal(d.storePrefix()), reference("BOBBIN_INDEX"), literal("_"+kind))
		lines = append(lines, fmt.Sprintf(`bobbin kv put current %s "%s" || exit`, word(key), value))
	}
	if s.publishesIP || s.publishesHost && d.hasOwnNetwork() {
		lines = append(lines, fmt.Sprintf(`own_ip=$(command -p getent ahostsv4 "$%s") || exit`, d.hostVariable()))
	}
	if s.publishesIP {
		publish("IP", "${own_ip%% *}")
	}
	if s.publishesHost && d.hasOwnNetwork() {
		publish("HOST", "${own_ip%% *}") // With no registry DNS, nobody else could resolve its name.
	} else if s.publishesHost {
		publish("HOST", "$NM_HOST")
	}
	lines = slices.Concat(lines, s.lookups, s.exports)
	if s.escapes {
		lines = append(lines, escapeFunction)
	}
	if len(s.writes) > 0 {
		lines = slices.Concat(lines, []string{"command -p mkdir -p conf || exit"}, s.writes, []string{"command -p chmod -R +x conf || exit"})
	}
	d.out.Script = strings.Join(slices.Concat(lines, s.mounts, []string{s.command, ""}), "\n")
	if len(d.out.Script) > spec.MaxArgBytes {
		d.fail(d.at, "its command and generated files are together over the limit of %d bytes; ship large content as a STATIC file", spec.MaxArgBytes)
	}
}

var plainWord = lazyregexp.New(`^[\w./:@%+,-]+$`)

// A spec's reader would change or question a bare carriage return, so the script spells it out.
var withinQuotes = strings.NewReplacer("'", `'\''`, "\r", `'$'\r''`)

// quote returns the word that bash reads as just this text.
func quote(text string) string {
	if plainWord().MatchString(text) {
		return text
	}
	return "'" + withinQuotes.Replace(text) + "'"
}

// word returns the one word that bash reads as the value.
func word(value spec.Value) string {
	var written strings.Builder
	for _, part := range value.Joined() {
		if part.Variable == "" {
			written.WriteString(quote(part.Text))
		} else {
			written.WriteString(`"` + part.Text + `"`)
		}
	}
	if written.Len() == 0 {
		return "''"
	}
	return written.String()
}
