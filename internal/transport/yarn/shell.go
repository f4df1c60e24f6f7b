package yarn

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// A node manager starts a container by pasting text, unescaped, into a bash script:
//
//	export NAME="VALUE"
//	ln -sf -- "SOURCE" "NAME"
//	exec /bin/bash -c "COMMAND"
//
// Before that it replaces <LOG_DIR>, <CPS> and {{ in values and commands, and deletes }}. Afterwards
// it copies the script among the logs. So users' text stays out of it. The real script travels as a
// secret key in the container's token file, and COMMAND is a constant that finds it there.

const (
	// scriptMarker starts the script. With a NUL byte on each side, bash can find the script without
	// parsing the file.
	scriptMarker = "#bobbin-launch"

	findScript = `logs=$1 locale=$2; while IFS= read -rd "" script; do [[ $script == "` + scriptMarker + `"* ]] && eval "$script"; ` +
		`done <"$HADOOP_TOKEN_FILE_LOCATION"; echo "bobbin: the token file holds no launch" >&2; exit 126`

	// bootstrap is the COMMAND. It starts bash again in the C locale, which reads bytes as they are.
	// Another locale can also map 100 MiB, which a node would count as the container's virtual memory.
	// The bare double quotes close YARN's opening quote, and open one for its closing quote.
	bootstrap = `LC_ALL=C exec /bin/bash -c \"\$0\" bash \"\$1\" \"\${LC_ALL+=\$LC_ALL}\"" '` + findScript + `' "<LOG_DIR>`

	// upgradeTokens is the node's link to the token file of an upgrade, and upgradeBootstrap its COMMAND.
	upgradeTokens    = "upgrade_tokens"
	upgradeBootstrap = `HADOOP_TOKEN_FILE_LOCATION=\$PWD/` + upgradeTokens + " " + bootstrap
)

//go:embed container.sh
var commentedScript string

var containerScript = sync.OnceValue(func() string {
	return regexp.MustCompile(`(?m)^ *(#.*)?\n`).ReplaceAllString(commentedScript, "")
})

// isPlain reports whether text means itself to YARN, and to bash between quotes of either kind.
func isPlain(text string) bool {
	return !slices.ContainsFunc([]byte(text), func(b byte) bool { return !isPlainByte(b) })
}

func isPlainByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte(" _-+=.,:/@%*", b) >= 0
}

// escape writes every doubtful byte in hex, as both $'…' and printf read it.
func escape(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for i := range len(text) {
		if isPlainByte(text[i]) {
			escaped.WriteByte(text[i])
		} else {
			fmt.Fprintf(&escaped, `\x%02x`, text[i])
		}
	}
	return escaped.String()
}

// word returns bash source for text, to stand outside any quotes.
func word(text string) string { return "$'" + escape(text) + "'" }

// printCommand returns a command that prints data. Unlike a word, that may hold NUL bytes.
func printCommand(data []byte) string {
	return "printf -- '" + strings.ReplaceAll(escape(string(data)), "%", "%%") + "'"
}

// exportedValue returns a VALUE that bash reads as text. A plain one stays as it is, so that the
// node can read it too.
func exportedValue(text string) string {
	if isPlain(text) {
		return text
	}
	return `"` + word(text) + `"`
}

var (
	shellName = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// Bash refuses to set these, changes them, or changes its ways when it sees them.
	shellOwnName = lazyregexp.New(`^(_|BASH.*|COMP_WORDBREAKS|DIRSTACK|EPOCH(REALTIME|SECONDS)|E?UID|FUNCNAME|GROUPS|HISTCMD|IFS|LINENO|` +
		`OLDPWD|OPT(ERR|IND)|PIPESTATUS|POSIXLY_CORRECT|PPID|PS[0-4]|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$`)
)

// exportable reports whether a variable comes through bash unchanged.
func exportable(name string) bool {
	return shellName().MatchString(name) && !shellOwnName().MatchString(name)
}

// function returns the definition of a bash function that runs steps until one fails.
func function(name string, steps []string) string {
	return name + "() { " + strings.Join(append(steps, ":"), " && ") + "; }\n"
}
