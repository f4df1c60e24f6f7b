//go:build linux

package yarn

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

var awkwardNames = []string{"plain/nested.txt", "two words/in a folder", `$HOME "and" 'quotes'`, "-n", "a:b", "é`date`", "{{x}}", "tmp", "container_tokens"}

// awkwardLaunch prints its arguments and variables, and returns with it what that should give.
func awkwardLaunch() (launch records.Launch, output string) {
	var everyByte []byte
	for b := 1; b < 256; b++ {
		everyByte = append(everyByte, byte(b))
	}
	texts := []string{"", "two  words", `{"a":{"b":1}}`, "{{HOME}}", "<LOG_DIR><CPS><ADD_OPENS>", "$HOME `id` $(id) !!", `\"'`, "*", "a\nb\n", "é世", string(everyByte)}
	launch.Env = map[string]string{"dotted.name": "$1", "UID": "7", "IFS": "x", "work": "w", "run": "r", "locale": "l", "HOME": "/h", "YARN_CONTAINER_X": `"$(x)}}`}
	names := slices.Collect(maps.Keys(launch.Env))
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

// A fakeNode has the folders of one container on a node manager with two disks. Its files are
// fetched to the second.
type fakeNode struct {
	*testing.T
	container, secondContainer, cache, logs, localDirs string
	contents                                           map[string][]byte
	withoutShell                                       bool
}

func newFakeNode(t *testing.T) fakeNode {
	root, err := os.MkdirTemp("", "node") // A node's folders have plain names, and a test's may not.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	first, second := root+"/1/usercache/alice/appcache/app", root+"/2/usercache/alice/appcache/app"
	n := fakeNode{t, first + "/c", second + "/c", second + "/filecache", root + "/logs", first + "," + second, nil, false}
	for _, folder := range []string{n.container + "/tmp", n.secondContainer, n.cache, n.logs} {
		require.NoError(t, os.MkdirAll(folder, 0o700))
	}
	return n
}

// run builds and runs the script that a node manager would. A file that is not in the cache is made
// there, and holds its URL's path.
func (n fakeNode) run(launch records.Launch) error {
	encoded, err := encodeLaunchOf(records.Submission{Launch: launch, WithoutShell: n.withoutShell, Contents: n.contents})
	require.NoError(n, err)
	expand := strings.NewReplacer("<LOG_DIR>", n.logs, "<CPS>", ":", "<ADD_OPENS>", "", "{{", "$", "}}", "").Replace

	script := "set -o pipefail -e\nexec 2>" + n.logs + "/prelaunch.err\n" +
		"export CONTAINER_ID=c HADOOP_TOKEN_FILE_LOCATION=$PWD/container_tokens LOCAL_DIRS=" + n.localDirs + "\n"
	for _, variable := range encoded.Environment {
		script += "export " + variable.GetKey() + `="` + expand(variable.GetValue()) + "\"\n"
	}
	for _, file := range encoded.LocalResources {
		name := file.Value.Resource.GetFile()
		script += fmt.Sprintf("test -e %[1]s || echo %s >%[1]s\nln -s %[1]s %[3]s\n", n.cache+name, name, file.GetKey())
	}
	script += `exec /bin/bash -c "` + expand(strings.Join(encoded.Command, " ")) + "\"\n"
	require.NoError(n, os.WriteFile(n.logs+"/launch_container.sh", []byte(script), 0o600))
	require.NoError(n, os.WriteFile(n.container+"/container_tokens", encoded.Tokens, 0o600))

	bash := exec.Command("/bin/bash", n.logs+"/launch_container.sh")
	bash.Dir, bash.SysProcAttr = n.container, &syscall.SysProcAttr{Setsid: true}
	early, err := bash.CombinedOutput()
	require.Empty(n, string(early), "output that missed the log files")
	return err
}

func (n fakeNode) log(name string) string {
	content, err := os.ReadFile(filepath.Join(n.logs, name))
	require.NoError(n, err)
	return string(content)
}

func runAsNodeDoes(t *testing.T, launch records.Launch) (work, stdout string, err error) {
	node := newFakeNode(t)
	err = node.run(launch)
	require.Empty(t, node.log("prelaunch.err"))
	return node.container + "/work", node.log("stdout"), err
}

func bashLaunch(script string) records.Launch {
	return records.Launch{Command: []string{"bash", "-c", script}}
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
		launch.Files = append(launch.Files, records.LaunchFile{Name: name, URL: "file:///" + string(rune('a'+i))})
	}
	launch.Files = append(launch.Files, records.LaunchFile{Name: "the same/again", URL: launch.Files[1].URL})
	work, _, err := runAsNodeDoes(t, launch)
	require.NoError(t, err)
	for _, file := range launch.Files {
		content, err := os.ReadFile(filepath.Join(work, file.Name))
		require.NoError(t, err)
		assert.Equal(t, file.URL+"\n", "file://"+string(content))
	}
}

func TestLaunchRefusesNamesThatCollide(t *testing.T) {
	files := []records.LaunchFile{{Name: "data/more/extra", URL: "file:///a"}, {Name: "data", URL: "file:///b.zip", Archive: true}}
	_, err := encodeLaunch(records.Launch{Command: []string{"true"}, Files: files})
	assert.ErrorIs(t, err, records.ErrInvalid)
	assert.ErrorContains(t, err, `inside the file "data"`)
}

func TestALargeFolderIsLinkedOnItsOwnDisk(t *testing.T) {
	node := newFakeNode(t)
	require.NoError(t, os.Mkdir(node.cache+"/env.zip", 0o700))
	require.NoError(t, os.WriteFile(node.cache+"/env.zip/large", make([]byte, records.CopyLimit+1), 0o500))
	launch := bashLaunch(`test env/large -ef "$CACHE/env.zip/large" && rm env/large && pwd`)
	launch.Env = map[string]string{"CACHE": node.cache}
	launch.Files = []records.LaunchFile{{Name: "env", URL: "file:///env.zip", Archive: true}}
	require.NoError(t, node.run(launch))
	assert.Equal(t, node.secondContainer+"/work\n", node.log("stdout"))
	assert.FileExists(t, node.cache+"/env.zip/large")
}

func TestNoTextOfALaunchIsInTheNodesScriptOrTheWrappersArguments(t *testing.T) {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	masters, err := encodeLaunch(bashLaunch("echo the master"))
	require.NoError(t, err)
	launch := bashLaunch(`cat "$BOBBIN_SECRETS/key"; cat /proc/$PPID/cmdline >&2 # hush`)
	launch.Env, launch.Secrets = map[string]string{"PASSWORD": "hush"}, map[string][]byte{"key": append(everyByte, "hush"...)}
	launch.Credentials = masters.Tokens
	node := newFakeNode(t)
	require.NoError(t, node.run(launch))
	assert.Equal(t, string(launch.Secrets["key"]), node.log("stdout"))
	assert.NotContains(t, node.log("launch_container.sh")+node.log("stderr"), "hush")
	tokenFile, err := os.ReadFile(node.container + "/container_tokens")
	require.NoError(t, err)
	assert.NotContains(t, string(tokenFile), "the master")
}

func TestTheCommandInheritsNothingOfItsWrapper(t *testing.T) {
	t.Setenv("LC_ALL", "POSIX")
	const script = `ls /proc/$$/fd; grep ^SigIgn /proc/self/status; umask; echo "$LC_ALL"`
	direct, err := exec.Command("bash", "-c", script).Output()
	require.NoError(t, err)
	launch := bashLaunch(script)
	launch.Secrets = map[string][]byte{"key": nil}
	_, output, err := runAsNodeDoes(t, launch)
	require.NoError(t, err)
	assert.Equal(t, string(direct), output)
}

func TestOutputThatCannotBeWrittenFailsTheContainer(t *testing.T) {
	node := newFakeNode(t)
	require.NoError(t, os.Symlink("/dev/full", node.logs+"/stdout"))
	assert.EqualError(t, node.run(bashLaunch("echo lost")), "exit status 74")
	assert.Regexp(t, "output is incomplete: .*No space left", node.log("prelaunch.err"))
}

func TestAFilterThatNeverEndsFailsTheContainer(t *testing.T) {
	defer func(limit time.Duration) { filterLimit = limit }(filterLimit)
	filterLimit = time.Second
	node := newFakeNode(t)
	assert.EqualError(t, node.run(bashLaunch("echo lost > >(sleep 300; cat)")), "exit status 74")
	assert.Contains(t, node.log("stderr"), "had not finished 1 s after the command")
}

func TestOnlyASuccessThatNothingStoppedIsNoted(t *testing.T) {
	for script, want := range map[string]bool{
		"echo whole":                       true,
		"echo whole > >(sleep 0.1; cat)":   true,
		"exit 3":                           false,
		"trap 'exit 0' TERM; kill -TERM 0": false,
		// The stop comes once the command has gone, while its filter still holds the output.
		"echo lost > >(while kill -0 $$; do :; done 2>/dev/null; kill -TERM 0; cat)": false,
	} {
		node := newFakeNode(t)
		require.NoError(t, os.WriteFile(filepath.Join(node.logs, successLog), nil, 0o600))
		assert.Equal(t, script == "exit 3", node.run(bashLaunch(script)) != nil, script)
		assert.Equal(t, want, strings.Contains(node.log(successLog), successNote), script)
	}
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
	file, err := encodeFile(records.LaunchFile{URL: "hdfs://ns1/a%20b.tgz", Archive: true, Modified: time.UnixMilli(1234)})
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
		_, err := encodeLaunch(records.Launch{Command: []string{"true"}, Files: []records.LaunchFile{{Name: "f", URL: url}}})
		assert.ErrorIs(t, err, records.ErrInvalid)
		assert.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestWorkersGetNothingOfTheMasters(t *testing.T) {
	shared := tokens.Credentials{
		Tokens:  []tokens.Token{{Alias: "b", Kind: tokens.KindHDFS}},
		Secrets: []tokens.Secret{{Alias: "the user's own"}},
	}
	masters := shared.With(tokens.Token{Alias: "a", Kind: tokens.KindMaster}, tokens.Token{Alias: tokens.MasterOnly, Kind: tokens.KindRM})
	masters.Secrets = append(masters.Secrets, login.Keys{}.Secret())
	for _, name := range []string{"keystore", "keystore.password", "truststore", "truststore.password"} {
		masters.Secrets = append(masters.Secrets, tokens.Secret{Alias: "yarn.application.am." + name})
	}
	file, err := workerCredentials(masters.Marshal())
	require.NoError(t, err)
	assert.Equal(t, shared.Marshal(), file)
}

func TestAMasterCanTakeTheShellsPlace(t *testing.T) {
	node := newFakeNode(t)
	node.withoutShell = true
	launch, output := awkwardLaunch()
	require.NoError(t, node.run(launch))
	assert.Equal(t, output, node.log("stdout"))

	node = newFakeNode(t)
	node.withoutShell = true
	err := node.run(bashLaunch(`echo $PPID ${PWD##*/} /proc/$$/fd/?; trap -p QUIT; echo oops >&2; exit 3`))
	assert.EqualError(t, err, "exit status 3")
	assert.Regexp(t, fmt.Sprintf(`^%d work \S+/0 \S+/1 \S+/2 \S+/3\n$`, os.Getpid()), node.log("stdout"), "the last descriptor is that of the listing")
	assert.Equal(t, "oops\n", node.log("stderr"))
}

func TestAMastersSmallFilesTravelInItsLaunch(t *testing.T) {
	node, launch := newFakeNode(t), bashLaunch("true")
	small := []byte("\x00\xff %s \\n '$(id)' {{x}}\n")
	node.contents = map[string][]byte{"file:///small": small, "file:///large": make([]byte, maxWrittenBytes)}
	for _, name := range awkwardNames {
		launch.Files = append(launch.Files, records.LaunchFile{Name: name, URL: "file:///small"})
	}
	launch.Files = append(launch.Files, records.LaunchFile{Name: "large", URL: "file:///large"})
	require.NoError(t, node.run(launch))

	assert.NoFileExists(t, node.cache+"/small")
	assert.FileExists(t, node.cache+"/large", "it no longer fits, and so is fetched")
	for _, name := range awkwardNames {
		file := filepath.Join(node.container, "work", name)
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, small, content, name)
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.EqualValues(t, 0o500, info.Mode(), name)
	}
}

func TestWorkersTokensHoldNothingOfTheMastersLaunch(t *testing.T) {
	encoded, err := encodeLaunchOf(records.Submission{Launch: bashLaunch("true")})
	require.NoError(t, err)
	credentials, err := tokens.Parse(encoded.Tokens)
	require.NoError(t, err)
	require.NotEmpty(t, credentials.Secrets)
	assert.Empty(t, credentials.ForWorkers().Secrets)
}
