package yarnfile_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
)

// These tests run what the translation has written.

const awkward = " it's \"x\" <a>&amp; \\n \\ $HOME $(echo ran) `echo ran` %s ${unknown} {{y}} é😀\r\n\t#:=\n"

func asJSON(t *testing.T, text string) string {
	encoded, err := json.Marshal(text)
	require.NoError(t, err)
	return string(encoded)
}

// run runs the one component's script as instance 7 of the user given, and returns its output and its folder.
func run(t *testing.T, user, command, configuration string) (output, dir string) {
	s, err := parse(fmt.Sprintf(`{"name": "app", "components": [{"name": "a", "number_of_containers": 8, "resource": {"memory": 64},
		"launch_command": %s, "configuration": %s}]}`, asJSON(t, command), configuration), specfile.Options{})
	require.NoError(t, err)
	dir = t.TempDir()
	env := map[string]string{"PWD": dir, "USER": user, "BOBBIN_INDEX": "7", "LOG_DIRS": "/logs/1,/logs/2", "PATH": os.Getenv("PATH"), "JAVA_HOME": "/jdk"}
	texts, assignments := s.Services["a"].Env.Split()
	for _, assignment := range assignments {
		env[assignment.Name] = assignment.Value.Expand(env)
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-c", s.Services["a"].Script)
	for _, variables := range []map[string]string{texts, env} {
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out), dir
}

func TestGeneratedFilesHoldAnyText(t *testing.T) {
	properties := fmt.Sprintf(`{%s: %[1]s, "late": "${USER}/${COMPONENT_ID}", "no": "1"}`, asJSON(t, awkward))
	files := []string{fmt.Sprintf(`{"type": "TEMPLATE", "dest_file": "it's", "properties": {"content": %s}}`, asJSON(t, awkward+"${USER}"))}
	for _, kind := range []string{"XML", "JSON", "YAML", "PROPERTIES"} {
		files = append(files, fmt.Sprintf(`{"type": %q, "dest_file": %[1]q, "properties": %s}`, kind, properties))
	}
	files = append(files, `{"type": "JSON", "dest_file": "empty"}`)
	const user = "a\"<&\\'\n$x"
	output, dir := run(t, user, "test -x conf/XML", `{"files": [`+strings.Join(files, ",")+`]}`)
	assert.Empty(t, output)
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, "conf", name))
		require.NoError(t, err)
		return data
	}
	want := map[string]string{awkward: awkward, "late": user + "/7", "no": "1"}

	assert.Equal(t, awkward+user, string(read("it's")))
	assert.JSONEq(t, "{}", string(read("empty")))
	var fromJSON, fromYAML map[string]string
	require.NoError(t, json.Unmarshal(read("JSON"), &fromJSON))
	assert.Equal(t, want, fromJSON)
	require.NoError(t, yaml.Unmarshal(read("YAML"), &fromYAML))
	assert.Equal(t, want, fromYAML)

	var configuration struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	require.NoError(t, xml.Unmarshal(read("XML"), &configuration))
	require.Len(t, configuration.Properties, len(want))
	for _, p := range configuration.Properties {
		assert.Equal(t, want[p.Name], p.Value)
	}

	lines := strings.Split(string(read("PROPERTIES")), "\n")
	require.Len(t, lines, 4)
	assert.Contains(t, lines[0], `\u00e9\ud83d\ude00\u000d\n\u0009\#\:\=\n=\ it's "x" <a>&amp; \\n \\ $HOME`)
	assert.Equal(t, `late=a\u0022\u003c\u0026\u005c'\u000a$x/7`, lines[1])
}

func TestEnvIsExpandedAsANodeWould(t *testing.T) {
	for written, want := range map[string]string{
		"${COMPONENT_INSTANCE_NAME}x":    "a-7x",
		"<LOG_DIR>/gc ${LOG_DIR}":        "/logs/1/gc /logs/1",
		"$JAVA_HOME/bin<CPS>{{USER}}":    "/jdk/bin:ada",
		"$Z, ${Y} and $UNSET":            "z, /jdk/z and ",
		"$A:self":                        ":self",
		`\$USER \$(date) \"it's\" "a\b"`: `$USER $(date) "it's" "a\b"`,
		"pa$$word $1 ${log.dir} $Y":      "pa$$word $1 ${log.dir} /jdk/z",
	} {
		output, _ := run(t, "ada", `printf %s "$A"`, `{"env": {"Y": "$JAVA_HOME/$Z", "Z": "z", "A": `+asJSON(t, written)+`}}`)
		assert.Equal(t, want, output, written)
	}
}

func TestTheCommandsVariablesAreFilledInWithinAnyQuotes(t *testing.T) {
	for command, want := range map[string]string{
		`echo ${COMPONENT_ID} "${COMPONENT_INSTANCE_NAME}" ${ARGS}`: "7 a-7 -x y\n",
		`echo '${COMPONENT_ID} ${SERVICE_NAME} ${OWN} $USER'`:       "7 app ${OWN} $USER\n",
		`own=1; echo ${own} ${own:-2} <LOG_DIR>`:                    "1 1 /logs/1\n",
		"cat <<'END'\r\n${COMPONENT_ID}\r\nEND":                     "7\n",
		`[ "${WORK_DIR}" = "$PWD" -a "$WORK_DIR" = "$PWD" ]`:        "",
	} {
		output, _ := run(t, "ada", command, `{"env": {"ARGS": "-x 'y'"}}`)
		assert.Equal(t, want, output, command)
	}
}

func TestAnHTTPCheckKeepsItsRangeOfSuccess(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("this needs curl")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		w.WriteHeader(status)
	}))
	defer server.Close()
	for status, passes := range map[int]bool{200: false, 204: true, 401: true, 500: false} {
		url := fmt.Sprintf("%s/?it's&status=%d", strings.Replace(server.URL, "127.0.0.1", "${THIS_HOST}", 1), status)
		s, err := parse(withComponents(fmt.Sprintf(`"number_of_containers": 1,
			"readiness_check": {"type": "HTTP", "properties": {"url": %q, "min.success": 201, "max.success": 401}}`, url)), specfile.Options{})
		require.NoError(t, err)
		require.Equal(t, spec.Port{}, s.Services["a"].Ready.Port)
		cmd := exec.CommandContext(t.Context(), "bash", "-c", s.Services["a"].Ready.Script)
		cmd.Env = append(os.Environ(), "NM_HOST=127.0.0.1")
		output, err := cmd.Output()
		assert.Equal(t, fmt.Sprintln("HTTP", status), string(output))
		assert.Equal(t, passes, err == nil, status)
	}
}
