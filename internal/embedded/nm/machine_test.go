//go:build unix

package nm

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

const patience = time.Minute

// A testNode is a node that runs real processes.
type testNode struct {
	*testing.T
	dir     string
	machine *Machine
	node    *Node
	exits   chan records.ContainerStatus
	started int64
}

func newTestNode(t *testing.T, config MachineConfig) *testNode {
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	machine, err := NewMachine(config)
	require.NoError(t, err)
	r := &testNode{T: t, dir: config.Dir, machine: machine, exits: make(chan records.ContainerStatus, 100)}
	r.node = New(Config{
		ID: "node1:8041", HTTPAddress: "127.0.0.1:8088/nodes/node1", Machine: machine,
		OnExit: func(status records.ContainerStatus) { r.exits <- status },
	})
	t.Cleanup(r.close)
	return r
}

func (r *testNode) close() {
	r.node.Close()
	r.machine.Close()
}

func (r *testNode) startSized(mebibytes int64, launch records.Launch) records.ContainerID {
	r.started++
	container := records.Container{ID: containerID(testApp, r.started), Resource: records.Resource{MemoryMiB: mebibytes}}
	require.NoError(r, r.node.Start(StartRequest{Container: container, Launch: launch, User: "alice"}))
	return container.ID
}

func (r *testNode) start(launch records.Launch) records.ContainerID {
	return r.startSized(1024, launch)
}

func (r *testNode) exit() records.ContainerStatus {
	select {
	case status := <-r.exits:
		return status
	case <-time.After(patience):
		require.FailNow(r, "no container ended")
		return records.ContainerStatus{}
	}
}

// output runs a container that must succeed, and returns its stdout.
func (r *testNode) output(launch records.Launch) string {
	id := r.start(launch)
	status := r.exit()
	if status.ExitStatus != 0 {
		require.FailNow(r, status.ExitStatus.String(), "%s\n%s", status.Diagnostics, r.log(id, "stderr"))
	}
	return r.log(id, "stdout")
}

func (r *testNode) log(id records.ContainerID, name string) string {
	file, err := r.machine.OpenLog(id, name)
	require.NoError(r, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	require.NoError(r, err)
	return string(content)
}

func script(text string, args ...string) records.Launch {
	return records.Launch{Command: append([]string{"bash", "-c", text, "bash"}, args...)}
}

// A lifePipe is a named pipe that a container's processes hold open. A line on it says that
// they are ready, and its end of file says that the last of them has gone.
type lifePipe struct {
	*testing.T
	path   string
	file   *os.File
	keeper *os.File // delays the end until the container has opened the pipe
}

func newLifePipe(t *testing.T) *lifePipe {
	path := filepath.Join(t.TempDir(), "lifePipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	keeper, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	_ = file.SetDeadline(time.Now().Add(patience)) // macOS has no deadlines on named pipes
	return &lifePipe{T: t, path: path, file: file, keeper: keeper}
}

func (t *lifePipe) awaitLine() string {
	line, err := bufio.NewReader(t.file).ReadString('\n')
	require.NoError(t, err)
	t.keeper.Close()
	return strings.TrimSpace(line)
}

func (t *lifePipe) awaitEnd() {
	_, err := io.ReadAll(t.file)
	require.NoError(t, err, "a process outlived its container")
}

func TestExitStatuses(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	unrunnable := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(unrunnable, nil, 0o600))
	for _, test := range []struct {
		launch records.Launch
		exit   records.ExitStatus
		reason string
	}{
		{script("exit 0"), 0, ""},
		{script("exit 3"), 3, ""},
		{script("kill -SEGV $$"), 139, "signal 11"},
		{records.Launch{Command: []string{"no-such-program"}}, 127, "no-such-program"},
		{records.Launch{Command: []string{"./missing"}}, 127, "missing"},
		{records.Launch{Command: []string{unrunnable}}, 126, "permission denied"},
	} {
		id := r.start(test.launch)
		status := r.exit()
		assert.Equal(t, test.exit, status.ExitStatus, test.launch.Command)
		assert.Contains(t, status.Diagnostics, test.reason)
		if test.exit == 126 || test.exit == 127 {
			assert.Contains(t, r.log(id, "stderr"), test.reason)
		}
	}
}

func TestArgumentsAndValuesArriveUnchanged(t *testing.T) {
	const text = "it's \"$HOME\" `id` {{x}} <LOG_DIR> \\ \n naïve ✓ \xff"
	launch := script(`printf '%s|%s|%s' "$1" "$2" "$VALUE"`, text, "")
	launch.Env = map[string]string{"VALUE": text}
	assert.Equal(t, text+"||"+text, newTestNode(t, MachineConfig{}).output(launch))
}

func TestEnvironmentHoldsOnlyWhatHadoopWouldPass(t *testing.T) {
	for _, name := range inherited {
		t.Setenv(name, "")
		require.NoError(t, os.Unsetenv(name))
	}
	t.Setenv("PATH", "/usr/bin:/bin")
	t.Setenv("LANG", "C")
	t.Setenv("TZ", "UTC")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not for containers")
	r := newTestNode(t, MachineConfig{})
	got := r.output(records.Launch{
		Command: []string{"env"},
		Env:     map[string]string{"TZ": "Asia/Tokyo", "USER": "mallory", "EXTRA": "1"},
		Path:    []string{"tools", "/opt/bin"},
	})
	const id = "container_1700000000000_0001_01_000001"
	app := r.dir + "/local/" + testApp.String()
	assert.Equal(t, []string{
		"CONTAINER_ID=" + id,
		"EXTRA=1",
		"HADOOP_TOKEN_FILE_LOCATION=" + app + "/" + id + ".tokens",
		"HOME=/home/",
		"LANG=C",
		"LOCAL_DIRS=" + app,
		"LOCAL_USER_DIRS=" + r.dir + "/local",
		"LOGNAME=alice",
		"LOG_DIRS=" + r.dir + "/logs/" + testApp.String() + "/" + id,
		"NM_HOST=localhost",
		"NM_HTTP_PORT=8088",
		"NM_PORT=8041",
		"PATH=" + app + "/" + id + "/tools:/opt/bin:/usr/bin:/bin",
		"PWD=" + app + "/" + id,
		"TZ=Asia/Tokyo",
		"USER=alice",
	}, strings.Split(strings.TrimSpace(got), "\n"))
}

func TestCredentialsAreInTheTokenFile(t *testing.T) {
	launch := script(`cat "$HADOOP_TOKEN_FILE_LOCATION"`)
	launch.Credentials = []byte("HDTS and so on")
	assert.Equal(t, "HDTS and so on", newTestNode(t, MachineConfig{}).output(launch))
}

func TestSecretsGoWithTheirContainer(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	launch := script(`test -s "$BOBBIN_SECRETS/key" && printf %s "$BOBBIN_SECRETS"`)
	launch.Secrets = map[string][]byte{"key": []byte("hush")}
	folder := r.output(launch)
	r.node.Close()
	assert.NoDirExists(t, folder)
}

func TestStopSendsTERMFirst(t *testing.T) {
	r, lifePipe := newTestNode(t, MachineConfig{KillDelay: time.Hour}), newLifePipe(t)
	id := r.start(script(`trap 'echo bye; exit 0' TERM; echo ready >"$1"; while :; do sleep 0.05; done`, lifePipe.path))
	lifePipe.awaitLine()
	r.node.Stop(id, records.ExitPreempted, "first")
	r.node.Stop(id, records.ExitStopped, "second")
	assert.Equal(t, outcome{exit: records.ExitPreempted, diagnostics: "first"}.status(id), r.exit())
	assert.Equal(t, "bye\n", r.log(id, "stdout"))
}

func TestStopKillsWhatIgnoresTERM(t *testing.T) {
	r, lifePipe := newTestNode(t, MachineConfig{}), newLifePipe(t)
	id := r.start(script(`trap '' TERM; exec >"$1"; sleep 100 & echo ready; wait`, lifePipe.path))
	lifePipe.awaitLine()
	r.node.Stop(id, records.ExitStopped, "")
	assert.Equal(t, records.ExitStopped, r.exit().ExitStatus)
	lifePipe.awaitEnd()
}

func TestLogsOutliveTheClusterAndWorkingFilesDoNot(t *testing.T) {
	r := newTestNode(t, MachineConfig{})
	r.output(script(`echo out; echo error >&2; echo x >"$LOG_DIRS/extra"; mkdir -p a/b; touch a/b/c; chmod 500 a/b a
		ln -s "$HADOOP_TOKEN_FILE_LOCATION" "$LOG_DIRS/link"; mkfifo "$LOG_DIRS/pipe"`))
	r.node.Close()
	local := filepath.Join(r.dir, "local")
	assert.NoDirExists(t, filepath.Join(local, testApp.String(), containerID(testApp, 1).String()))
	r.machine.FinishApplication(testApp)
	r.machine.removals.Wait()
	assert.NoDirExists(t, filepath.Join(local, testApp.String()))

	leftover, users := filepath.Join(local, "application_1_0001"), filepath.Join(local, "photos")
	require.NoError(t, os.Mkdir(leftover, 0o700))
	require.NoError(t, os.Mkdir(users, 0o700))
	next, id := newTestNode(t, MachineConfig{Dir: r.dir}).machine, containerID(testApp, 1)
	assert.NoDirExists(t, leftover)
	assert.DirExists(t, users)

	files, err := next.Logs(id)
	require.NoError(t, err)
	assert.Equal(t, []records.LogFile{{Name: "extra", Size: 2}, {Name: "stderr", Size: 6}, {Name: "stdout", Size: 4}}, files)
	for _, name := range []string{"link", "pipe", "absent", "", ".", "..", "../" + id.String() + "/stdout"} {
		_, err := next.OpenLog(id, name)
		assert.ErrorIs(t, err, records.ErrNotFound, name)
	}
	require.NoError(t, next.RemoveLogs(testApp))
	_, err = next.Logs(id)
	assert.ErrorIs(t, err, records.ErrNotFound)
}

// BenchmarkContainer is the whole cost of one container that runs true.
func BenchmarkContainer(b *testing.B) {
	machine, err := NewMachine(MachineConfig{Dir: b.TempDir()})
	require.NoError(b, err)
	defer machine.Close()
	exits := make(chan records.ContainerStatus)
	node := New(Config{Machine: machine, OnExit: func(status records.ContainerStatus) { exits <- status }})
	defer node.Close()
	const batch = 100
	var sequence int64
	for b.Loop() {
		for range batch {
			sequence++
			request := startOf(containerID(testApp, sequence))
			request.Container.Resource.MemoryMiB = 128
			require.NoError(b, node.Start(request))
			require.Zero(b, (<-exits).ExitStatus)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(sequence), "ms/container")
}
