package specfile

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

func parse(t *testing.T, text string, opts Options) (*spec.Spec, []yamlfile.Problem) {
	t.Helper()
	s, warnings, err := Parse(strings.NewReader(text), opts)
	require.NoError(t, err)
	return s, warnings
}

func problemsOf(t *testing.T, text string, opts Options) yamlfile.Problems {
	t.Helper()
	_, _, err := Parse(strings.NewReader(text), opts)
	var problems yamlfile.Problems
	require.ErrorAs(t, err, &problems)
	return problems
}

// withService returns a valid spec whose service "a" also has the given keys.
func withService(keys string) string {
	return "services:\n  a:\n    resources: {memory: 1}\n    script: x\n    " + keys + "\n"
}

func second(n time.Duration) spec.Duration { return spec.Duration{Duration: n * time.Second} }

func everyKey() *spec.Spec {
	s := everyKeyOfVersion1()
	s.AttemptWindow, s.Deadline = second(3600), second(7200)
	s.Services["ring"] = &spec.Service{
		Instances: 1, Priority: 1, Resources: spec.Resources{Memory: 256, VCores: 1}, Script: "train", Ports: []string{"peer", "admin"},
		Live:    &spec.Check{Port: spec.Port{Name: "admin"}, HTTP: "/health", Interval: second(5), Timeout: second(5), Failures: 2},
		Stop:    &spec.Stop{Delay: second(2), Script: "./drain", Signal: "USR1", Grace: second(30)},
		Update:  &spec.Update{MaxUnavailable: 2, Timeout: second(60), MinReady: second(4)},
		Logs:    &spec.Logs{MaxSize: 512 << 10, Keep: 3},
		Restart: spec.RestartAlways, MaxRestarts: spec.Unlimited, Gang: spec.GangRestartsTogether,
		NodeLabel: "ssd", RelaxLocality: true, LocalityWait: second(5),
	}
	s.Skein, s.Master.Security = true, spec.Security{CertFile: "hdfs:///keys/skein.crt", KeyBytes: "PEM"}
	s.Results = "hdfs:///results/nightly"
	crunch, serve := s.Services["crunch"], spec.NewService()
	crunch.Collect, crunch.Tasks.Timeout, crunch.Tasks.Speculate = []string{"part-*.csv", "out"}, second(600), true
	serve.Resources.Memory, serve.NodeLabel, serve.Command, serve.After = 256, "ssd", []string{"cat"}, []string{"crunch"}
	serve.Tasks, s.Services["serve"] = &spec.Tasks{Retries: 2, Open: true, Idle: second(30)}, serve
	return s
}

func everyKeyOfVersion1() *spec.Spec {
	return &spec.Spec{
		Name: "café", Queue: "batch", User: "alice", NodeLabel: "ssd", MaxAttempts: 3,
		Tags: []string{"nightly", "etl"}, FileSystems: []string{"hdfs://other:8020"},
		ACLs: spec.ACLs{
			Enable: true, ViewUsers: []string{"*"}, ViewGroups: []string{"staff"},
			ModifyUsers: []string{"bob"}, ModifyGroups: []string{"ops"},
		},
		Master: spec.Master{
			Resources: spec.Resources{Memory: 1024, VCores: 2}, Script: "sleep 1", LogLevel: "debug",
			Files: map[string]spec.File{"conf": {Source: "hdfs:///conf/site.xml", Type: spec.TypeFile, Visibility: spec.VisibilityApplication}},
			Env:   map[string]string{"MODE": "lead"}, Ports: spec.PortRange{First: 9000, Last: 9100},
		},
		Services: map[string]*spec.Service{
			"server": {
				Instances: 2, Priority: 0,
				Resources: spec.Resources{Memory: 1536, VCores: 2, GPUs: 1, FPGAs: 2, Named: map[string]int64{"licence": 3}},
				Command:   []string{"./serve", "--port", "8080"},
				Env:       spec.Env{"PORT": "8080", "RATE": "1.50"},
				Files: map[string]spec.File{
					"env":  {Source: "hdfs:///envs/py.tar.gz", Type: spec.TypeArchive, Visibility: spec.VisibilityApplication},
					"data": {Source: "hdfs:///data/set.zip", Type: spec.TypeFile, Visibility: spec.VisibilityPublic, Size: 10, Timestamp: 1700000000000},
				},
				Ready:       &spec.Check{Port: spec.Port{Number: 8080}, HTTP: "/health", Interval: second(1), Timeout: second(120), Failures: 3},
				Restart:     spec.RestartOnFailure,
				MaxRestarts: spec.Unlimited, FailureWindow: second(600), RestartDelay: second(3), AllowFailures: true,
				NodeLabel: "gpu", Nodes: []string{"a", "b"}, Racks: []string{"/r1"}, LocalityWait: second(1),
				AntiAffinity: true, Gang: spec.GangStartsTogether, AllocationTimeout: second(5400),
			},
			"crunch": {
				Instances: 1, Priority: 1, Resources: spec.Resources{Memory: 256, VCores: 1},
				Script: "echo \"$BOBBIN_TASK\"\necho done\n", Depends: []string{"server"}, Tasks: &spec.Tasks{Count: 1000},
				Restart: spec.RestartOnFailure, RestartDelay: second(1), NodeLabel: "ssd", RelaxLocality: true, LocalityWait: second(5),
			},
		},
	}
}

func TestEveryKeyIsReadHoweverTheFileWasSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/every-key.yaml")
	require.NoError(t, err)
	clean := string(data)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	asYAML, err := yaml.Dump(everyKey())
	require.NoError(t, err)
	asJSON, err := json.MarshalIndent(everyKey(), "", "\t")
	require.NoError(t, err)

	for name, text := range map[string]string{
		"clean":            clean,
		"BOM":              "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           utf16,
		"document markers": "---\n" + clean + "---\n",
		"printed as YAML":  string(asYAML),
		"printed as JSON":  string(asJSON),
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := parse(t, text, Options{})
			assert.Equal(t, everyKey(), s)
		})
	}
}

func TestJSONEscapes(t *testing.T) {
	s, _ := parse(t, `{"max_attempts": 3.0, "name": "a\/\u00e9\ud83d\ude00\\ud83d", "master": {"script": "x"}}`, Options{})
	assert.Equal(t, `a/é😀\ud83d`, s.Name)
	assert.Equal(t, 3, s.MaxAttempts)
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	problems := problemsOf(t, `nane: x
services:
  web:
    instances: 1.5
    resources: {memroy: 1G, cpus: 2}
    script: serve
    depends: [dbb]
  db:
    memory: 1G
    max_restarts: -2
`, Options{Name: "app.yaml"})
	assert.Equal(t, `app.yaml:1: nane: unknown key; did you mean "name"?
    1 | nane: x
app.yaml:4: services.web.instances: expected a whole number, found "1.5"
    4 |     instances: 1.5
app.yaml:5: services.web.resources.memroy: unknown key; did you mean "memory"?
    5 |     resources: {memroy: 1G, cpus: 2}
app.yaml:5: services.web.resources.cpus: unknown key; did you mean "vcores"?
    5 |     resources: {memroy: 1G, cpus: 2}
app.yaml:7: services.web.depends: there is no service "dbb"; did you mean "db"?
    7 |     depends: [dbb]
app.yaml:8: services.db.script: required: a service needs a script or a command
    8 |   db:
app.yaml:9: services.db.memory: unknown key; it belongs under "resources"
    9 |     memory: 1G
app.yaml:10: services.db.max_restarts: must be at least -1, found -2
   10 |     max_restarts: -2`, problems.Error())
}

func TestEachMistakeGetsOneProblem(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                     "the spec is empty",
		"- a":                                                  "expected keys and values",
		"```yaml\nname: x\n```":                                "Markdown fence",
		"name:\u00a0x\nqueue: y":                               "no-break space",
		"{\n// note: this\n\"name\": \"x\"}":                   `not "//"`,
		withService("nodes: [' a']"):                           "with a space",
		withService("instances: 1.000"):                        "whole number",
		"name: x":                                              "nothing to run",
		"name: caf\xe9":                                        "saved as UTF-8",
		"master:\n\tscript: x":                                 "spaces, not tabs",
		"master:\n  script: echo a: b":                         "in quotes",
		"master: {script: ${{ v }}}":                           "put ${{ name }} in quotes",
		"master: {script: x}\n---\nname: y":                    "second document",
		"master: {script: x, ports: 90-80}":                    "not a port range",
		"master: {script: x, log_level: loud}":                 "expected one of",
		"master: {script: \"a\\0b\"}":                          "NUL",
		"master: {script: !cmd x}":                             "as a tag",
		"master:\n  script: ! grep x y":                        "as a tag",
		"master: {script: x}\nmax_attempts: 0":                 "at least 1",
		"services: {a: {script: x}}":                           "resources.memory: required",
		"services: {a b: {script: x, resources: {memory: 1}}}": "a service's name",
		"services: {a: {command: echo hi, resources: {memory: 1}}}":         "a list of arguments",
		"services: {a: {script: x, resources: {memory: '1,5G'}}}":           "not a size",
		withService("script: y"):                                            "already set on line 4",
		withService("command: [y]"):                                         "only one of",
		withService("commands: [y]"):                                        "only one of",
		withService("instances: 100001"):                                    "over the limit of 100000",
		withService("instances: 99999999999999999999"):                      "too large",
		withService("gang: maybe"):                                          "true or false",
		withService("failure_window: 30"):                                   "with its unit",
		withService("depends: a"):                                           "a -> a",
		withService("env: {A-B: c}"):                                        "a variable's name",
		withService("env: [A=b]"):                                           "found a list",
		withService("env: {A: '${{ v }}'}"):                                 "pass --var v=VALUE",
		withService("files: {a/b: 'hdfs:///x'}"):                            "no slash",
		withService("files: {a: no-such-file}"):                             "does not exist",
		withService("tasks: testdata"):                                      "not a regular file",
		withService("files: {.bobbin: testdata}"):                           "kept for",
		withService("files: {a: {source: testdata, visibility: public}}"):   "only a URL",
		withService("files: {a: {type: file}}"):                             "source: required",
		withService("files: ['hdfs:///a/x', 'hdfs:///b/x']"):                `two files are named "x"`,
		withService("env: {UID: $USER}"):                                    "cannot refer to another",
		"{tags: [é], master: {script: x}}":                                  "printable ASCII",
		withService("ready: {}"):                                            "exactly one of",
		withService("ready: {script: x, command: [y]}"):                     "exactly one of",
		withService("ready: {script: x, port: 80}"):                         "exactly one of",
		withService(`ready: {script: "a\0b"}`):                              "NUL",
		withService("control: sometimes"):                                   "true or false",
		withService("ready: {http: /health}"):                               "beside a port",
		withService("ready: {port: 70000}"):                                 "over the limit of 65535",
		withService("tasks: 0"):                                             "at least 1",
		withService("tasks: no-such-file"):                                  "does not exist",
		withService("anti_affinity: true\n    nodes: n1\n    instances: 2"): "cannot each have",
	} {
		problems := problemsOf(t, text, Options{})
		if assert.Len(t, problems, 1, text) {
			assert.Contains(t, problems[0].String(), want, text)
		}
	}
}

func TestAMasterScriptGetsOneAttemptUnlessTheSpecGivesMore(t *testing.T) {
	for text, want := range map[string]int{
		withService(""):                        2,
		"master: {script: x}":                  1,
		"master: {script: x}\nmax_attempts:":   1,
		"master: {script: x}\nmax_attempts: 2": 2,
		"max_attempts: 2\nmaster: {script: x}": 2,
	} {
		s, _ := parse(t, text, Options{})
		assert.Equal(t, want, s.MaxAttempts, text)
	}
}

func TestControlAndReadyScriptReachTheMaster(t *testing.T) {
	s, _ := parse(t, withService(""), Options{})
	assert.False(t, s.Services["a"].Control)

	s, _ = parse(t, withService("control: true\n    ready: {script: test -e up}"), Options{})
	encoded, err := s.Encode()
	require.NoError(t, err)
	s, err = spec.Decode(encoded)
	require.NoError(t, err)
	assert.True(t, s.Services["a"].Control)
	assert.Equal(t, "test -e up", s.Services["a"].Ready.Script)
	assert.Empty(t, s.Services["a"].Ready.Command)
}

func TestSkeinSurprisesGetTheMeantValue(t *testing.T) {
	s, _ := parse(t, `
tags: one
master: {log_level: off}
services:
  a: {script: true, resources: {memory: 2G}, env: {PORT: 080, ON: yes, NONE: }, files: {e: "hdfs:///e.tar"}}
  b: {script: x, resources: {memory: 1}, depends: a, nodes: n1}
`, Options{})
	assert.Equal(t, []string{"one"}, s.Tags)
	assert.Equal(t, "off", s.Master.LogLevel)
	assert.Equal(t, "true", s.Services["a"].Script)
	assert.Equal(t, spec.Env{"PORT": "080", "ON": "yes", "NONE": ""}, s.Services["a"].Env)
	assert.Equal(t, spec.TypeArchive, s.Services["a"].Files["e"].Type)
	assert.Equal(t, []string{"a"}, s.Services["b"].Depends)
	assert.False(t, s.Services["b"].RelaxLocality)
}

func TestKeysThatAreNotHonouredAreNamed(t *testing.T) {
	_, warnings := parse(t, `acls: {ui_users: [a], view_users: [b]}
master:
  script: x
  log_config: log4j.properties
  security: {cert_file: c, key_file: k}
  files: {f: {source: "s3a://bucket/f", timestamp: 1700000000}}
`, Options{Vars: map[string]string{"spare": "1"}})
	var keys []string
	for _, w := range warnings {
		keys = append(keys, fmt.Sprint(w.Line, w.Key))
	}
	assert.Equal(t, []string{"0", "1acls", "4master.log_config", "5master.security", "6master.files.f.timestamp"}, keys)
	assert.Equal(t, "--var spare is not used", warnings[0].Message)
}

func TestCommandsShareAShellAndStopAtTheFirstFailure(t *testing.T) {
	s, _ := parse(t, `services:
  a:
    resources: {memory: 1}
    commands: ["x=1", "# only a comment", "true &", "echo $x # one", "(exit 7) && true", "echo never"]
`, Options{})
	cmd := exec.Command("bash", "-c", s.Services["a"].Script)
	out, _ := cmd.Output()
	assert.Equal(t, "1\n", string(out))
	assert.Equal(t, 7, cmd.ProcessState.ExitCode())
}

func TestVariablesStayText(t *testing.T) {
	hostile := "a\"\nb: {c} ${{ n }} $1"
	s, warnings := parse(t, `services:
  a:
    instances: ${{ n }}
    resources: {memory: "${{n}} GiB"}
    env:
      V: ${{ v }}
    script: echo $n ${n} $(n) {{n}} $${{ n }}
`, Options{Vars: map[string]string{"n": "3", "v": hostile}})
	assert.Empty(t, warnings)
	a := s.Services["a"]
	assert.Equal(t, 3, a.Instances)
	assert.Equal(t, spec.Memory(3072), a.Resources.Memory)
	assert.Equal(t, hostile, a.Env["V"])
	assert.Equal(t, "echo $n ${n} $(n) {{n}} ${{ n }}", a.Script)
}

func TestAnchorsAndMerges(t *testing.T) {
	s, _ := parse(t, `x-base: &base {resources: {memory: 7}, script: base, instances: 2}
services:
  a: *base
  b: {<<: *base, script: own}
`, Options{})
	assert.Equal(t, "base", s.Services["a"].Script)
	assert.Equal(t, "own", s.Services["b"].Script)
	assert.Equal(t, 2, s.Services["b"].Instances)
}

func TestPathsStartAtTheSpec(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	data, path := filepath.Join(dir, "data.txt"), filepath.Join(dir, "app.yaml")
	require.NoError(t, os.WriteFile(data, nil, 0o600))
	text := withService(fmt.Sprintf("files: {a: data.txt, b: ~/data.txt, c: 'file://%s'}\n    tasks: data.txt", data))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))

	s, _, err := Load(path, Options{})
	require.NoError(t, err)
	for _, name := range []string{"a", "b", "c"} {
		assert.Equal(t, data, s.Services["a"].Files[name].Source)
	}
	assert.Equal(t, &spec.Tasks{File: data, Retries: spec.DefaultTaskRetries}, s.Services["a"].Tasks)
}

func TestLimits(t *testing.T) {
	bomb := "x-0: &l0 {a: b}\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &l%d {<<: [%s]}\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	var unknown strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&unknown, "key%d: 1\n", i)
	}
	for name, c := range map[string]struct{ text, want string }{
		"size":        {"#" + strings.Repeat("x", yamlfile.MaxBytes), "over the limit of 1 MiB"},
		"aliases":     {bomb + "master: {script: x, env: *l11}", "expanded"},
		"variables":   {"name: " + strings.Repeat("${{v}}", 5000), "expanded"},
		"merge cycle": {"master: &m {<<: *m}", "nested over"},
		"nesting":     {strings.Repeat("[", 100_000), "depth"},
		"script":      {"master: {script: " + strings.Repeat("x", spec.MaxArgBytes+1) + "}", "ship it as a file"},
		"problems":    {unknown.String(), "too many problems"},
	} {
		problems := problemsOf(t, c.text, Options{Vars: map[string]string{"v": strings.Repeat("v", 1000)}})
		assert.Contains(t, problems.Error(), c.want, name)
		assert.LessOrEqual(t, len(problems), yamlfile.MaxProblems+1, name)
	}
}

func TestLimitsAreOnTheSum(t *testing.T) {
	two := func(first, second string) string {
		return withService(first) + "  b: {resources: {memory: 1}, script: x, " + second + "}"
	}
	parse(t, two("instances: 60000", "instances: 40000"), Options{})
	parse(t, two("tasks: 6000000", "tasks: 4000000"), Options{})
	for text, want := range map[string]string{
		two("instances: 60000", "instances: 40001"): "together they have 100001 instances, over the limit of 100000",
		two("tasks: 6000000", "tasks: 4000001"):     "together they have 10000001 tasks, over the limit of 10000000",
	} {
		problems := problemsOf(t, text, Options{})
		require.Len(t, problems, 1)
		assert.Equal(t, want, problems[0].Message)
	}
}

// Whatever is accepted must mean the same to the master.
func FuzzParse(f *testing.F) {
	data, err := os.ReadFile("testdata/every-key.yaml")
	require.NoError(f, err)
	f.Add(string(data))
	f.Add("x-a: &a {script: x}\nmaster: {<<: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		s, _, err := Parse(strings.NewReader(text), Options{})
		if err != nil {
			return
		}
		encoded, err := s.Encode()
		require.NoError(t, err)
		decoded, err := spec.Decode(encoded)
		require.NoError(t, err)
		require.NoError(t, Check(decoded))
	})
}
