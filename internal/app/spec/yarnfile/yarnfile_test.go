package yarnfile_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected translations in testdata")

// fakeSite is a cluster whose default filesystem is hdfs://main. It holds settings and files, by name and by address.
type fakeSite map[string]string

func (s fakeSite) Setting(name string) string { return s[name] }

func (fakeSite) Locate(name string) (string, error) {
	switch {
	case strings.Contains(name, "://"):
		return name, nil
	case path.IsAbs(name):
		return "hdfs://main" + name, nil
	}
	return "hdfs://main/user/ada/" + name, nil
}

func (s fakeSite) Open(address string) (io.ReadCloser, error) {
	if content, exists := s[address]; exists {
		return io.NopCloser(strings.NewReader(content)), nil
	}
	return nil, &fs.PathError{Op: "open", Path: address, Err: fs.ErrNotExist}
}

var site = fakeSite{
	"fs.defaultFS":                  "hdfs://main",
	"hdfs://main/user/ada/web.conf": "upstream ${DB-0_IP};\r\nlog $remote_addr ${LOG_DIR}/access;\n",
	"hdfs://main/user/ada/db-site.xml": `<configuration><property><name>db.data</name><value>/old</value></property>
		<property><name>db.id</name><value>a&amp;${COMPONENT_ID}</value></property></configuration>`,
}

func parse(text string, opts specfile.Options) (*spec.Spec, error) {
	s, _, err := specfile.Parse(strings.NewReader(text), opts)
	return s, err
}

// withComponents returns a Yarnfile with a component for each list of further keys, named a, b and so on.
func withComponents(keys ...string) string {
	for i := range keys {
		keys[i] = fmt.Sprintf(`{"name": "%c", "launch_command": "true", %s}`, 'a'+i, keys[i])
	}
	return `{"name": "app", "resource": {"memory": 64}, "components": [` + strings.Join(keys, ",") + "]}"
}

// Each Yarnfile in testdata has a .txt with all that validate would say of it.
func TestTranslations(t *testing.T) {
	names, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			s, warnings, err := specfile.Load(name, specfile.Options{Site: site})
			var said strings.Builder
			for _, warning := range warnings {
				fmt.Fprintln(&said, "warning:", warning)
			}
			if err != nil {
				fmt.Fprintln(&said, err)
			} else {
				printed, err := yaml.Dump(s, yaml.WithLineWidth(-1))
				require.NoError(t, err)
				said.Write(printed)
				again, warnings, err := specfile.Parse(strings.NewReader(string(printed)), specfile.Options{})
				require.NoError(t, err)
				assert.Empty(t, warnings)
				assert.Equal(t, s, again, "what is printed is the same spec")
			}
			golden := strings.TrimSuffix(name, ".json") + ".txt"
			if *rewrite {
				require.NoError(t, os.WriteFile(golden, []byte(said.String()), 0o644))
			}
			want, err := os.ReadFile(golden)
			require.NoError(t, err)
			assert.Equal(t, string(want), said.String())
		})
	}
}

func TestAYarnfileIsToldByItsContent(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "a", "version": "1"}`:              "components: required",
		`{"components": []}`:                         "name: required",
		`{"version": "3", "services": {}}`:           "version: unknown key",
		`{"components": [], "master": {}}`:           "components: unknown key",
		`{"name": "a"}`:                              "there is nothing to run",
		`{"components": [], /* old */ "queue": "q"}`: "JSON has no comments",
		`{"name": "a", "components": {"web": 1}}`:    "components.name: required",
	} {
		_, err := parse(text, specfile.Options{})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	data, err := os.ReadFile("testdata/every-key.json")
	require.NoError(t, err)
	plain := string(data)
	want, err := parse(plain, specfile.Options{Site: site})
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + plain,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"tabs":            strings.ReplaceAll(plain, "  ", "\t"),
		"one line":        strings.ReplaceAll(plain, "\n", ""),
		"escaped slashes": strings.ReplaceAll(plain, "/", `\/`),
		"spaced colons":   strings.ReplaceAll(plain, `": `, `" : `),
	} {
		got, err := parse(text, specfile.Options{Site: site})
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestRestartsCountEveryRunThatHadoopWouldAllow(t *testing.T) {
	for properties, want := range map[string]int{
		``: 120,
		`"yarn.service.container-failure.retry.max": 0`:                                                              10,
		`"yarn.service.container-failure.retry.max": 2, "yarn.service.container-failure-per-component.threshold": 0`: 2,
		`"yarn.service.container-failure.retry.max": -1`:                                                             spec.Unlimited,
		`"yarn.service.container-failure.validity-interval-ms": 60000`:                                               spec.Unlimited,
		`"yarn.service.container-failure.validity-interval-ms": -1`:                                                  120,
	} {
		s, err := parse(withComponents(`"number_of_containers": 1, "restart_policy": "ON_FAILURE", "configuration": {"properties": {`+properties+`}}`), specfile.Options{})
		require.NoError(t, err)
		assert.Equal(t, spec.RestartOnFailure, s.Services["a"].Restart)
		assert.Equal(t, want, s.Services["a"].MaxRestarts, properties)
	}
}

func TestAMasterScriptIsAddedOnlyWhereASpecWouldEndOtherwise(t *testing.T) {
	const (
		always    = `"number_of_containers": 1`
		never     = `"number_of_containers": 1, "restart_policy": "NEVER"`
		onFailure = `"number_of_containers": 2, "restart_policy": "ON_FAILURE"`
		decisive  = never + `, "configuration": {"properties": {"yarn.service.container-state-report-as-service-state": true}}`
	)
	for _, c := range []struct {
		components             []string
		script, allowsFailures bool
	}{
		{[]string{never}, false, false},
		{[]string{decisive}, false, false},
		{[]string{onFailure}, false, false},
		{[]string{never, always}, false, true},
		{[]string{never, onFailure}, true, true},
		{[]string{decisive, always}, true, true},
	} {
		text := withComponents(c.components...)
		s, err := parse(text, specfile.Options{})
		require.NoError(t, err)
		assert.Equal(t, c.script, s.Master.Script != "", text)
		assert.Equal(t, c.allowsFailures, s.Services["a"].AllowFailures, text)
	}
}

func TestKeysWithNothingInThemAreNotNamed(t *testing.T) {
	text := strings.Replace(withComponents(`"number_of_containers": 1, "quicklinks": [], "artifact": null`), "{",
		`{"kerberos_principal": {"principal_name": "", "keytab": null}, "quicklinks": {}, "state": "STABLE", `, 1)
	_, warnings, err := specfile.Parse(strings.NewReader(text), specfile.Options{})
	require.NoError(t, err)
	assert.Empty(t, warnings)
}

func TestTheSiteGivesDefaults(t *testing.T) {
	settings := fakeSite{"yarn.service.queue": "services", "yarn.service.am-failure.validity-interval-ms": "1000"}
	s, err := parse(withComponents(`"number_of_containers": 1`), specfile.Options{Site: settings})
	require.NoError(t, err)
	assert.Equal(t, "services", s.Queue)
	assert.Equal(t, time.Second, s.AttemptWindow.Duration)

	settings["yarn.service.am-restart.max-attempts"] = "many"
	_, err = parse(withComponents(`"number_of_containers": 1`), specfile.Options{Site: settings})
	assert.ErrorContains(t, err, "the site's yarn.service.am-restart.max-attempts: expected a whole number")
}

func TestLocalFilesAreFoundFromTheYarnfile(t *testing.T) {
	dir := t.TempDir()
	text := withComponents(`"number_of_containers": 1, "artifact": {"type": "TARBALL", "id": "app.tgz"}`)
	_, err := parse(text, specfile.Options{Dir: dir})
	assert.ErrorContains(t, err, "components[0].artifact.id: "+dir+"/app.tgz does not exist; a path with no scheme")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "app.tgz"), nil, 0o644))
	s, err := parse(text, specfile.Options{Dir: dir})
	require.NoError(t, err)
	assert.Equal(t, spec.File{Source: dir + "/app.tgz", Type: spec.TypeArchive, Visibility: spec.VisibilityApplication}, s.Services["a"].Files["lib"])
}

func TestASmallFileCannotStandForAHugeSpec(t *testing.T) {
	env := `"V0": "xxxxxxxxxx"`
	for i := 1; i < 40; i++ {
		env += fmt.Sprintf(`, "V%d": "$V%d$V%[2]d"`, i, i-1)
	}
	_, err := parse(withComponents(`"number_of_containers": 1, "configuration": {"env": {`+env+`}}`), specfile.Options{})
	assert.ErrorContains(t, err, "the Yarnfile is over the limit of 4 MiB")

	large := fakeSite{"hdfs://main/large": strings.Repeat("x", 100<<10)}
	const template = `{"type": "TEMPLATE", "src_file": "/large", "dest_file": "%d"}`
	_, err = parse(withComponents(fmt.Sprintf(`"number_of_containers": 1, "configuration": {"files": [`+template+","+template+`]}`, 1, 2)), specfile.Options{Site: large})
	assert.ErrorContains(t, err, "components[0]: its command and generated files are together over the limit")
}

func FuzzRead(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.json")
	for _, name := range names {
		data, err := os.ReadFile(name)
		require.NoError(f, err)
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parse(text, specfile.Options{Site: site, Dir: t.TempDir()}); err == nil {
			assert.NoError(t, specfile.Check(s))
		} else {
			_, isProblems := errors.AsType[yamlfile.Problems](err)
			assert.True(t, isProblems, "%v", err)
		}
	})
}
