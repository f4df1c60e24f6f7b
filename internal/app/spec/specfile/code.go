package specfile

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file keeps the value of a --var from being run as code. Quoting the value could not do
// that, because a script may hand its text to another shell, as eval and ssh do.

// plainPunctuation means nothing to a shell within a word, whether it is quoted or not.
const plainPunctuation = "_-.,/:@%+="

// isPlain reports whether a shell passes text on as it is, wherever in a script it stands.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(char rune) bool {
		return !unicode.In(char, unicode.Letter, unicode.Number, unicode.Mark) && !strings.ContainsRune(plainPunctuation, char)
	})
}

// code returns a function that reads as read does, but lets variables fill in only plain values.
func (r *reader) code(read func(yamlfile.Value)) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		r.inCode = true
		read(v)
		r.inCode = false
	}
}

// failAsCode refuses a variable's value. It does not show the value, which may be a password.
func (r *reader) failAsCode(v yamlfile.Value, name string) {
	// The prefix keeps a variable called "path" or "home" from replacing PATH or HOME.
	envName := "VAR_" + strings.Map(func(char rune) rune {
		if !envNamePattern().MatchString("_" + string(char)) {
			return '_'
		}
		return unicode.ToUpper(char)
	}, name)
	r.Fail(v, `--var %s would be read as code here, since it has more than letters, digits and %s; add env: {%s: "${{ %s }}"} and use "$%s" instead`,
		name, plainPunctuation, envName, name, envName)
}

// codeOptions gives, for each program that takes code as an argument, the letters of the options
// that say so. A name is without its folder and its version.
var codeOptions = map[string]string{
	"sh": "c", "ash": "c", "bash": "c", "csh": "c", "dash": "c", "fish": "c", "ksh": "c", "tcsh": "c", "zsh": "c",
	"python": "c", "node": "ep", "perl": "eE", "ruby": "e", "Rscript": "e",
}

// optionsWithValue are the options of those programs that the next argument belongs to.
var optionsWithValue = []string{"-O", "+O", "-W", "-X", "-I", "--rcfile", "--init-file"}

// commandLine follows a command's arguments, to find the one that is code.
type commandLine struct {
	// codeIsNext holds after [sh, -c] or [nice, bash, -o, pipefail, -ec]. The arguments after the
	// code are data.
	codeIsNext bool
	// letters are the codeOptions of the program whose options are being read, if any.
	letters     string
	valueIsNext bool
}

func (c *commandLine) add(arg string) {
	switch {
	case c.valueIsNext:
		c.valueIsNext = false
	case c.letters != "" && (strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+")):
		short := !strings.HasPrefix(arg, "--")
		c.codeIsNext = c.codeIsNext || short && strings.ContainsAny(arg, c.letters) || arg == "--eval"
		c.valueIsNext = short && strings.HasSuffix(arg, "o") || slices.Contains(optionsWithValue, arg)
	default:
		*c = commandLine{letters: codeOptions[strings.TrimRight(path.Base(arg), "0123456789.")]}
	}
}
