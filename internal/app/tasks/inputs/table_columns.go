package inputs

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// This file makes variables of a table's columns.

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// variableOf returns the variable for a column: "learning rate" gives learning_rate. It returns nothing
// for a name that a shell could not use, or that would lose a letter.
func variableOf(name string) string {
	words := slices.DeleteFunc(notInName.Split(name, -1), func(word string) bool { return word == "" })
	isForeign := func(char rune) bool {
		return char > unicode.MaxASCII && unicode.In(char, unicode.Letter, unicode.Number, unicode.Mark)
	}
	if len(words) == 0 || unicode.IsDigit(rune(words[0][0])) || strings.ContainsFunc(name, isForeign) {
		return ""
	}
	return strings.Join(words, "_")
}

// isNames reports whether every cell that is not empty could name a column.
func (r row) isNames() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isEmpty() && variableOf(c.text) == "" })
}

// reserved lists the variables that no column may set, besides those that a spec's env can refer to.
// A name that ends in * stands for all that start so.
var reserved = []struct{ reason, names string }{
	{"decides what code a shell or another program runs",
		"PATH IFS ENV BASH_ENV CDPATH GLOBIGNORE EXECIGNORE POSIXLY_CORRECT PROMPT_COMMAND PS0 PS1 PS2 PS3 PS4 SHELL ZDOTDIR " +
			"LD_* DYLD_* GCONV_PATH GLIBC_TUNABLES LOCPATH CLASSPATH JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS " +
			"PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONWARNINGS PYTHONBREAKPOINT NODE_OPTIONS NODE_PATH " +
			"PERL5OPT PERL5LIB PERLLIB RUBYOPT RUBYLIB R_PROFILE R_PROFILE_USER GIT_SSH GIT_SSH_COMMAND"},
	{"bash keeps for itself",
		"_ BASH BASH_* BASHOPTS BASHPID COMP_* DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME FUNCNEST GROUPS HISTCMD HOSTNAME " +
			"HOSTTYPE LINENO MACHTYPE OLDPWD OPTARG OPTERR OPTIND OSTYPE PIPESTATUS PPID RANDOM SECONDS SHELLOPTS SHLVL SRANDOM TMOUT UID"},
	{givenToContainers,
		"BOBBIN_* SKEIN_* YARN_* HADOOP_* NM_* LANG TZ CLASSPATH_PREPEND_DISTCACHE LC_ALL LC_CTYPE TMPDIR JAVA_HOME JVM_PID KRB5CCNAME KRB5_CONFIG MALLOC_ARENA_MAX " +
			"PRELAUNCH_OUT PRELAUNCH_ERR LOCALIZATION_COUNTERS CUDA_VISIBLE_DEVICES"},
}

const givenToContainers = "containers are given"

// whyReserved completes "a variable that", or returns nothing if a column may set the variable.
func whyReserved(variable string) string {
	for _, group := range reserved {
		for name := range strings.FieldsSeq(group.names) {
			if prefix, isPrefix := strings.CutSuffix(name, "*"); name == variable || isPrefix && strings.HasPrefix(variable, prefix) {
				return group.reason
			}
		}
	}
	if spec.CanReferTo(variable) {
		return givenToContainers
	}
	return ""
}

// variablesOf returns the variable for each cell of a header. A column with no name has none.
func variablesOf(header row) ([]string, error) {
	variables, columnOf := make([]string, len(header.cells)), map[string]int{}
	for i, c := range header.cells {
		name := c.trimmed()
		variable := variableOf(name)
		earlier, taken := columnOf[variable]
		switch reason := whyReserved(variable); {
		case name == "":
			continue
		case variable == "":
			return nil, faultAt(header.line, "%.40q cannot name a variable, which takes ASCII letters and digits and starts with no digit; "+
				"rename the column or, if this row is data, add a header above it", name)
		case taken:
			return nil, faultAt(header.line, "columns %d and %d would both be the variable %.40s; rename one or, if this row is data, add a header above it",
				earlier+1, i+1, variable)
		case reason != "":
			return nil, faultAt(header.line, "the column %.40q would set a variable that %s; rename the column",
				name, reason)
		}
		variables[i], columnOf[variable] = variable, i
	}
	return variables, nil
}
