package yarn

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A node manager starts a container by pasting text, unescaped, into a bash script:
//
//	export NAME="VALUE"
//	ln -sf -- "SOURCE" "NAME"
//	exec /bin/bash -c "COMMAND"
//
// Before that it replaces <LOG_DIR>, <CPS> and {{ in values and commands, and deletes }}. So users'
// text goes outside those double quotes, in $'…' with every doubtful byte in hex: then YARN finds
// nothing to replace, and bash reads it once and expands nothing.

// isPlain reports whether text means itself to YARN, and to bash between quotes of either kind.
func isPlain(text string) bool {
	return !slices.ContainsFunc([]byte(text), func(b byte) bool { return !isPlainByte(b) })
}

func isPlainByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte(" _-+=.,:/@%*", b) >= 0
}

// word returns bash source for text, to stand outside any quotes.
func word(text string) string {
	var quoted strings.Builder
	quoted.WriteString("$'")
	for i := range len(text) {
		if isPlainByte(text[i]) {
			quoted.WriteByte(text[i])
		} else {
			fmt.Fprintf(&quoted, `\x%02x`, text[i])
		}
	}
	return quoted.String() + "'"
}

// exportedValue returns a VALUE that bash reads as text. A plain one stays as it is, because the node
// itself reads some, such as YARN_CONTAINER_RUNTIME_TYPE.
func exportedValue(text string) string {
	if isPlain(text) {
		return text
	}
	return `"` + word(text) + `"`
}

var (
	shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// Bash refuses to set these, changes them, or changes its ways when it sees them.
	shellOwnName = regexp.MustCompile(`^(_|BASH.*|COMP_WORDBREAKS|DIRSTACK|EPOCH(REALTIME|SECONDS)|E?UID|FUNCNAME|GROUPS|HISTCMD|IFS|LINENO|` +
		`OLDPWD|OPT(ERR|IND)|PIPESTATUS|POSIXLY_CORRECT|PPID|PS[0-4]|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$`)
)

// exportable reports whether a variable comes through bash unchanged.
func exportable(name string) bool {
	return shellName.MatchString(name) && !shellOwnName.MatchString(name)
}

// script builds a COMMAND: a few steps that hold no user's text, followed by that text as
// positional parameters. As each is an argument of its own, Linux's limit of 128 KiB applies to
// each, as it does on the embedded cluster, and not to all together.
type script struct {
	steps      []string
	parameters []string
}

// pass adds a parameter, given as bash source, and returns how a step refers to it.
func (s *script) pass(source string) string {
	s.parameters = append(s.parameters, source)
	return fmt.Sprintf(`"${%d}"`, len(s.parameters))
}

func (s *script) add(step string) { s.steps = append(s.steps, step) }

var inDoubleQuotes = strings.NewReplacer(`"`, `\"`, `$`, `\$`)

// exec ends the script by replacing the shell with argv, so that nothing of ours stays behind.
func (s *script) exec(argv []string) string {
	s.add(fmt.Sprintf(`exec -- "${@:%d}"`, len(s.parameters)+1))
	body := inDoubleQuotes.Replace(strings.Join(s.steps, " && "))
	parameters := append(s.parameters, each(argv, word)...)
	// Closes YARN's opening quote, and reopens one for its closing quote.
	return body + `" bash ` + strings.Join(parameters, " ") + `"`
}
