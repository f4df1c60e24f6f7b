//go:build unix

package yarn

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

var awkwardNames = []string{"plain/nested.txt", "two words/in a folder", `$HOME "and" 'quotes'`, "-n", "a:b", "é`date`", "{{x}}", "tmp"}

// awkwardLaunch prints its arguments and variables, and returns with it what that should give.
func awkwardLaunch() (launch records.Launch, output string) {
	var everyByte []byte
	for b := 1; b < 256; b++ {
		everyByte = append(everyByte, byte(b))
	}
	texts := []string{"", "two  words", `{"a":{"b":1}}`, "{{HOME}}", "<LOG_DIR><CPS><ADD_OPENS>", "$HOME `id` $(id) !!", `\"'`, "*", "a\nb\n", "é世", string(everyByte)}
	launch.Env = map[string]string{"dotted.name": "$1", "UID": "7", "IFS": "x"}
	names := []string{"dotted.name", "UID", "IFS"}
	for i, text := range texts {
		names = append(names, "V"+string(rune('a'+i)))
		launch.Env[names[len(names)-1]] = text
	}
	// Together these are over Linux's limit for one argument.
	texts = append(texts, strings.Repeat("é", 50_000), strings.Repeat("x", 100_000))
	const program = `BEGIN { n = split(ARGV[1], names, " "); for (i = 1; i <= n; i++) printf "[%s]", ENVIRON[names[i]]; for (i = 2; i < ARGC; i++) printf "[%s]", ARGV[i] }`
	launch.Command = append([]string{"awk", program, strings.Join(names, " ")}, texts...)
	values := each(names, func(name string) string { return launch.Env[name] })
	return launch, "[" + strings.Join(append(values, texts...), "][") + "]"
}

// runAsNodeDoes builds and runs the script that a node manager would, with each file holding its URL's path.
func runAsNodeDoes(t *testing.T, launch records.Launch) (work, stdout string, err error) {
	encoded, err := encodeLaunch(launch)
	require.NoError(t, err)
	work = t.TempDir()
	logs, err := os.MkdirTemp("", "logs") // a node's log folder has a plain name; a test's may not
	require.NoError(t, err)
	defer os.RemoveAll(logs)
	expand := strings.NewReplacer("<LOG_DIR>", logs, "<CPS>", ":", "<ADD_OPENS>", "", "{{", "$", "}}", "").Replace

	script := "set -o pipefail -e\nmkdir tmp\n"
	for _, variable := range encoded.Environment {
		script += "export " + variable.GetKey() + `="` + expand(variable.GetValue()) + "\"\n"
	}
	for _, file := range encoded.LocalResources {
		script += "mkdir -p " + filepath.Dir(file.GetKey()) + "\necho " + file.Value.Resource.GetFile() + ` >"` + file.GetKey() + "\"\n"
	}
	script += `exec /bin/bash -c "` + expand(strings.Join(encoded.Command, " ")) + "\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(logs, "launch.sh"), []byte(script), 0o600))

	bash := exec.Command("/bin/bash", filepath.Join(logs, "launch.sh"))
	bash.Dir = work
	early, err := bash.CombinedOutput()
	require.Empty(t, string(early), "output that missed the log files")
	output, readErr := os.ReadFile(filepath.Join(logs, "stdout"))
	require.NoError(t, readErr)
	return work, string(output), err
}

func TestLaunchDeliversTextUnchanged(t *testing.T) {
	launch, want := awkwardLaunch()
	_, output, err := runAsNodeDoes(t, launch)
	require.NoError(t, err)
	assert.Equal(t, want, output)
}

func FuzzLaunchDeliversTextUnchanged(f *testing.F) {
	f.Add(`}}"'$(x)`, "\x01\x7f\\")
	f.Fuzz(func(t *testing.T, argument, value string) {
		if strings.ContainsRune(argument+value, 0) || len(argument+value) > 100_000 {
			t.Skip()
		}
		_, output, err := runAsNodeDoes(t, records.Launch{
			Command: []string{"/bin/bash", "-c", `printf '%s|%s' "$1" "$V"`, "-", argument},
			Env:     map[string]string{"V": value},
		})
		require.NoError(t, err)
		assert.Equal(t, argument+"|"+value, output)
	})
}

func TestLaunchPlacesFilesUnderAnyName(t *testing.T) {
	launch := records.Launch{Command: []string{"true"}}
	for i, name := range awkwardNames {
		launch.Files = append(launch.Files, records.File{Name: name, URL: "file:///" + string(rune('a'+i))})
	}
	launch.Files = append(launch.Files, records.File{Name: "the same/again", URL: launch.Files[1].URL})
	work, _, err := runAsNodeDoes(t, launch)
	require.NoError(t, err)
	for _, file := range launch.Files {
		content, err := os.ReadFile(filepath.Join(work, file.Name))
		require.NoError(t, err)
		assert.Equal(t, file.URL+"\n", "file://"+string(content))
	}
}

func TestLaunchRefusesNamesThatCollide(t *testing.T) {
	for name, reason := range map[string]string{"data/more/extra": `inside the file "data"`, "container_tokens": "for itself"} {
		files := []records.File{{Name: name, URL: "file:///a"}, {Name: "data", URL: "file:///b.zip", Archive: true}}
		_, err := encodeLaunch(records.Launch{Command: []string{"true"}, Files: files})
		assert.ErrorIs(t, err, records.ErrInvalid)
		assert.ErrorContains(t, err, reason)
	}
}

func TestLaunchKeepsWhatIsAppendedToItsLogs(t *testing.T) {
	_, output, err := runAsNodeDoes(t, records.Launch{Command: []string{"/bin/sh", "-c", "echo one; echo two >>/dev/stdout; echo three"}})
	require.NoError(t, err)
	assert.Equal(t, "one\ntwo\nthree\n", output)
}

func TestLaunchSetsPath(t *testing.T) {
	launch := records.Launch{Command: []string{"/bin/sh", "-c", `printf %s "$PATH"`}, Path: []string{"my $bin", "/opt/x"}}
	work, output, err := runAsNodeDoes(t, launch)
	require.NoError(t, err)
	assert.Equal(t, work+"/my $bin:/opt/x:"+os.Getenv("PATH"), output)

	launch.Env = map[string]string{"PATH": "/only"}
	work, output, err = runAsNodeDoes(t, launch)
	require.NoError(t, err)
	assert.Equal(t, work+"/my $bin:/opt/x:/only", output)
}

func TestLaunchOfAMissingProgramExits127(t *testing.T) {
	_, _, err := runAsNodeDoes(t, records.Launch{Command: []string{"-no-such-program"}})
	assert.EqualError(t, err, "exit status 127")
}

func TestLaunchLeavesPlainValuesReadableToTheNode(t *testing.T) {
	const mounts = "/etc/passwd:/etc/passwd:ro,/data:/data:rw"
	encoded, err := encodeLaunch(records.Launch{Command: []string{"true"}, Env: map[string]string{"YARN_CONTAINER_RUNTIME_DOCKER_MOUNTS": mounts}})
	require.NoError(t, err)
	assert.Equal(t, mounts, encoded.Environment[0].GetValue())
}

func TestEncodeFile(t *testing.T) {
	file, err := encodeFile(records.File{URL: "hdfs://ns1/a%20b.tgz", Archive: true, Modified: time.UnixMilli(1234)})
	require.NoError(t, err)
	assert.Equal(t, "/a b.tgz", file.Resource.GetFile())
	assert.EqualValues(t, -1, file.Resource.GetPort())
	assert.EqualValues(t, 1234, file.GetTimestamp())
	assert.Equal(t, pb.LocalResourceType_ARCHIVE, file.GetType())
	assert.Equal(t, pb.LocalResourceVisibility_APPLICATION, file.GetVisibility())

	for url, reason := range map[string]string{
		"relative/path":               "needs a scheme",
		"http://localhost/f?key=hush": "has a query",
		"file:///tmp/$(id)":           "rename it",
	} {
		_, err := encodeLaunch(records.Launch{Command: []string{"true"}, Files: []records.File{{Name: "f", URL: url}}})
		assert.ErrorIs(t, err, records.ErrInvalid)
		assert.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestWorkersGetNoTokenForTheResourceManager(t *testing.T) {
	file, err := workerCredentials(tokens.Credentials{Tokens: []tokens.Token{
		{Alias: "a", Kind: tokens.KindMaster}, {Alias: masterOnlyAlias, Kind: tokens.KindRM}, {Alias: "b", Kind: tokens.KindHDFS},
	}}.Marshal())
	require.NoError(t, err)
	kept, err := tokens.Parse(file)
	require.NoError(t, err)
	assert.Equal(t, []string{tokens.KindHDFS}, each(kept.Tokens, func(token tokens.Token) string { return token.Kind }))
}
