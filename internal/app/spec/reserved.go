package spec

import "strings"

// reserved lists the variables that no column of a table may set, besides those that an Env can refer to.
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

// WhyReserved returns the rest of a sentence that starts "This is a variable that". It returns nothing
// if a column may set the variable.
func WhyReserved(variable string) string {
	for _, group := range reserved {
		for name := range strings.FieldsSeq(group.names) {
			if prefix, isPrefix := strings.CutSuffix(name, "*"); name == variable || isPrefix && strings.HasPrefix(variable, prefix) {
				return group.reason
			}
		}
	}
	if CanReferTo(variable) {
		return givenToContainers
	}
	return ""
}
