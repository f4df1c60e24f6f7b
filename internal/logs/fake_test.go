package logs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

var testApp = records.ApplicationID{ClusterTime: 1700000000000, Sequence: 1}

// A fake is a cluster that, like YARN, lists only live containers. Tests run
// it under synctest, and change it inside do.
type fake struct {
	*testing.T
	site site.Config

	mu        sync.Mutex
	report    records.ApplicationReport
	forgotten bool
	attempts  []records.Attempt
	live      map[records.ContainerID]records.Container
	files     map[records.ContainerID]map[string]string
	hung      map[string]bool // by node address
	// down holds the nodes that refuse connections, by address, and rmDown says that the resource manager does.
	down   map[string]bool
	rmDown bool
	// breakAfter, if positive, cuts every transfer after that many bytes.
	breakAfter   int
	polls, bytes int
}

func newFake(t *testing.T) *fake {
	f := &fake{
		T:      t,
		report: records.ApplicationReport{ID: testApp, User: "alice", State: records.ApplicationRunning},
		live:   make(map[records.ContainerID]records.Container),
		files:  make(map[records.ContainerID]map[string]string),
		hung:   make(map[string]bool),
		down:   make(map[string]bool),
	}
	f.newAttempt()
	return f
}

func (f *fake) do(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) master() records.Container { return f.attempts[len(f.attempts)-1].Master }

func (f *fake) grant(sequence int64, host string) records.Container {
	c := records.Container{ID: records.NewContainerID(f.report.Attempt, 0, sequence), Node: records.NodeID(host + ":8041"), NodeAddress: host + ":8042"}
	f.live[c.ID], f.files[c.ID] = c, map[string]string{"stdout": "", "stderr": ""}
	return c
}

func (f *fake) newAttempt() {
	f.report.Attempt = records.AttemptID{Application: testApp, Number: f.report.Attempt.Number + 1}
	f.attempts = append(f.attempts, records.Attempt{ID: f.report.Attempt, Master: f.grant(1, "head")})
	f.files[f.master().ID][containerlist.FileName] = "{\"version\":1}\n"
}

func (f *fake) record(entry containerlist.Entry) {
	line, err := json.Marshal(entry)
	require.NoError(f, err)
	f.files[f.master().ID][containerlist.FileName] += string(line) + "\n"
}

func (f *fake) launch(sequence int64, name, host string) records.Container {
	c := f.grant(sequence, host)
	f.record(containerlist.Entry{Name: name, Container: c, Started: time.Now()})
	return c
}

func (f *fake) exit(c records.Container, status records.ExitStatus) {
	delete(f.live, c.ID)
	f.record(containerlist.Entry{Container: c, ExitStatus: &status})
}

func (f *fake) end(state records.ApplicationState) {
	f.report.State = state
	clear(f.live)
}

func (f *fake) Application(context.Context, records.ApplicationID) (records.ApplicationReport, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rmDown {
		return records.ApplicationReport{}, records.ErrUnavailable
	}
	if f.forgotten {
		return records.ApplicationReport{}, records.ErrNotFound
	}
	return f.report, nil
}

func (f *fake) AwaitChange(ctx context.Context, _ records.ApplicationReport) (records.ApplicationReport, error) {
	if err := clock.Sleep(ctx, 10*time.Millisecond); err != nil {
		return records.ApplicationReport{}, err
	}
	return f.Application(ctx, testApp)
}

func (f *fake) Attempts(context.Context, records.ApplicationID) ([]records.Attempt, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.attempts), nil
}

func (f *fake) Containers(context.Context, records.ApplicationID) (reports []records.ContainerReport, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rmDown {
		return nil, records.ErrUnavailable
	}
	for _, c := range f.live {
		reports = append(reports, records.ContainerReport{Container: c, State: records.ContainerRunning})
	}
	return reports, nil
}

func (f *fake) snapshot(ctx context.Context, c records.Container) (map[string]string, error) {
	f.mu.Lock()
	files, hung, down := maps.Clone(f.files[c.ID]), f.hung[c.NodeAddress], f.down[c.NodeAddress]
	f.polls++
	f.mu.Unlock()
	if down {
		return nil, records.ErrUnavailable
	}
	if hung {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if files == nil {
		return nil, fmt.Errorf("%w on the node", records.ErrNotFound)
	}
	return files, nil
}

func (f *fake) LogFiles(ctx context.Context, c records.Container) (list []records.LogFile, _ error) {
	files, err := f.snapshot(ctx, c)
	for name, content := range files {
		list = append(list, records.LogFile{Name: name, Size: int64(len(content))})
	}
	return list, err
}

func (f *fake) ReadLog(ctx context.Context, c records.Container, name string, offset int64) (io.ReadCloser, error) {
	files, err := f.snapshot(ctx, c)
	content, exists := files[name]
	if !exists {
		return nil, cmp.Or(err, records.ErrNotFound)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	content = content[offset:]
	var end io.Reader = strings.NewReader("")
	if f.breakAfter > 0 && len(content) > f.breakAfter {
		content, end = content[:f.breakAfter], iotest.ErrReader(io.ErrUnexpectedEOF)
	}
	f.bytes += len(content)
	return io.NopCloser(io.MultiReader(strings.NewReader(content), end)), nil
}

func (f *fake) open() *Application {
	app := Open(Cluster{Site: f.site, RM: f, NM: f}, testApp)
	f.Cleanup(func() { require.NoError(f, app.Close()) })
	return app
}

// A transcript is what a stream delivered.
type transcript struct {
	// text is keyed by NAME/FILE, or SEQUENCE/FILE for a container with no name.
	text    map[string]string
	chunks  []string
	missing []string
	waits   []string
}

func workers(c Container) bool { return !c.Master }

// stream starts a stream, and returns the function that waits for it.
func (f *fake) stream(options Options) func() transcript { return f.streamFrom(f.open(), options) }

func (f *fake) streamFrom(app *Application, options Options) func() transcript {
	got := transcript{text: make(map[string]string)}
	options.Missing = func(err error) { got.missing = append(got.missing, err.Error()) }
	options.Waiting = func(wait Wait) { f.do(func() { got.waits = append(got.waits, wait.For) }) }
	options.Write = func(chunk Chunk) error {
		got.text[cmp.Or(chunk.Container.Name, fmt.Sprint(chunk.Container.ID.Sequence()))+"/"+chunk.File] += string(chunk.Data)
		got.chunks = append(got.chunks, string(chunk.Data))
		return nil
	}
	done := make(chan error)
	go func() { done <- app.Stream(f.Context(), options) }()
	return func() transcript {
		require.NoError(f, <-done)
		return got
	}
}

// after lets virtual time pass, then changes the cluster.
func (f *fake) after(d time.Duration, change func()) {
	time.Sleep(d)
	f.do(change)
}

func simulate(t *testing.T, test func(*fake)) {
	synctest.Test(t, func(t *testing.T) { test(newFake(t)) })
}
