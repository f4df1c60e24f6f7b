package yarnjson

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// scriptVariable is the environment variable that carries the launch script. The script holds
// the container's environment, so it must not be an argument, which other users can see.
const scriptVariable = "BOBBIN_LAUNCH_SCRIPT"

var (
	// yarnMarkers are the placeholders that YARN's node manager replaces in commands and
	// variables. The launch script's shell then expands LOG_DIRS.
	yarnMarkers = strings.NewReplacer("<LOG_DIR>", "${LOG_DIRS}", "<CPS>", ":", "<ADD_OPENS>", "", "{{", "$", "}}", "")
	// nodeVariables are set by the node, whatever the submitter says.
	nodeVariables = []string{
		"CONTAINER_ID", "NM_HOST", "NM_PORT", "NM_HTTP_PORT", "LOCAL_DIRS", "LOCAL_USER_DIRS", "LOG_DIRS",
		"USER", "LOGNAME", "HOME", "PWD", "HADOOP_TOKEN_FILE_LOCATION",
	}
	variableName      = lazyregexp.New(`^[A-Za-z_]\w*$`)
	variableReference = lazyregexp.New(`\$\{?([A-Za-z_]\w*)`)
)

// shellLaunch runs commands as YARN's launch script does, because YARN's clients rely on the
// details: values and commands go unescaped inside double quotes, and a second shell parses the
// commands again.
func shellLaunch(commands []string, environment []entry[string]) (records.Launch, error) {
	command := strings.Join(commands, " ")
	if strings.TrimSpace(command) == "" {
		return records.Launch{}, httpapi.BadRequestf("am-container-spec.commands.command is missing")
	}
	exports := exporter{values: map[string]string{}}
	for _, variable := range environment {
		if !variableName().MatchString(variable.Key) {
			return records.Launch{}, httpapi.BadRequestf("%.100q cannot name an environment variable", variable.Key)
		}
		if !slices.Contains(nodeVariables, variable.Key) {
			exports.values[variable.Key] = yarnMarkers.Replace(variable.Value)
		}
	}
	for _, variable := range environment {
		exports.write(variable.Key)
	}
	script := "unset " + scriptVariable + "\n" + exports.lines.String() + `exec bash -c "` + yarnMarkers.Replace(command) + `"`
	if len(script) > maxScript {
		return records.Launch{}, httpapi.BadRequestf("the commands and environment take %d bytes; the limit is %d", len(script), maxScript)
	}
	return records.Launch{
		Command: []string{"bash", "-c", `eval "$` + scriptVariable + `"`},
		Env:     map[string]string{scriptVariable: script},
	}, nil
}

// maxScript is just under what Linux lets one environment variable hold.
const maxScript = 127 << 10

// exporter writes each variable once, after those that its value mentions.
type exporter struct {
	values map[string]string
	lines  strings.Builder
}

func (e *exporter) write(name string) {
	value, pending := e.values[name]
	if !pending {
		return
	}
	delete(e.values, name)
	for _, reference := range variableReference().FindAllStringSubmatch(value, -1) {
		e.write(reference[1])
	}
	e.lines.WriteString("export " + name + `="` + value + "\"\n")
}
