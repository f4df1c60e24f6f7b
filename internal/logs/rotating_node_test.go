package logs

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/records"
)

// A rotatingNode serves one container, w, whose stdout a real Writer rotates. It takes the steps that
// YARN's nodes do, and lets a test act between any two. Its fields and methods are for use inside do.
type rotatingNode struct {
	*fake
	container records.Container
	folder    string
	writer    *rotation.Writer
	written   strings.Builder
	lines     int
	between   func()
	put       func(name string, content []byte)
	uploads   int64
}

func (f *fake) rotating(maxSize int64, keep int) *rotatingNode {
	n := &rotatingNode{fake: f, container: f.launch(3, "w", "n1"), folder: f.TempDir(), between: func() {}}
	n.remark(Stdout, "")
	n.remark(Stderr, "")
	var err error
	n.writer, err = rotation.Open(n.folder, Stdout, maxSize, keep)
	require.NoError(f, err)
	f.Cleanup(func() { n.writer.Close() })
	return n
}

// remark writes one of the container's own files, as its wrapper does.
func (n *rotatingNode) remark(name, text string) {
	require.NoError(n, os.WriteFile(filepath.Join(n.folder, name), []byte(text), 0o600))
}

// print writes numbered lines of ten bytes.
func (n *rotatingNode) print(lines int) {
	for range lines {
		_, err := fmt.Fprintf(io.MultiWriter(n.writer, &n.written), "%09d\n", n.lines)
		require.NoError(n, err)
		n.lines++
	}
}

func (n *rotatingNode) finish() {
	n.between = func() {}
	n.exit(n.container, 0)
	n.end(records.ApplicationFinished)
	n.report.Finished = time.Now()
}

// roll uploads the files that match a pattern, and deletes them.
func (n *rotatingNode) roll(pattern string) {
	entries, err := os.ReadDir(n.folder)
	require.NoError(n, err)
	files := map[string]string{}
	for _, entry := range entries {
		if path := filepath.Join(n.folder, entry.Name()); regexp.MustCompile(pattern).MatchString(entry.Name()) {
			content, err := os.ReadFile(path)
			require.NoError(n, err)
			require.NoError(n, os.Remove(path))
			files[entry.Name()] = string(content)
		}
	}
	if len(files) > 0 {
		n.uploads = max(n.uploads, time.Now().UnixMilli()) + 1
		n.put(fmt.Sprint("n1_8041_", n.uploads), tfileOf(n.container.ID, files))
		n.report.LogAggregation = "RUNNING"
	}
}

func (n *rotatingNode) LogFiles(ctx context.Context, c records.Container) (list []records.LogFile, err error) {
	if list, err = n.fake.LogFiles(ctx, c); c.ID != n.container.ID || err != nil {
		return list, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.between()
	entries, err := os.ReadDir(n.folder)
	list = nil
	for _, entry := range entries {
		n.between()
		if info, err := os.Stat(filepath.Join(n.folder, entry.Name())); err == nil {
			list = append(list, records.LogFile{Name: entry.Name(), Size: info.Size()})
		} else if n.lines%2 == 0 {
			list = append(list, records.LogFile{Name: entry.Name()})
		}
	}
	return list, err
}

func (n *rotatingNode) ReadLog(ctx context.Context, c records.Container, name string, offset int64) (io.ReadCloser, error) {
	if c.ID != n.container.ID {
		return n.fake.ReadLog(ctx, c, name, offset)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.between()
	if _, err := os.Stat(filepath.Join(n.folder, name)); err != nil {
		return nil, records.ErrNotFound
	}
	n.between()
	content, _ := os.ReadFile(filepath.Join(n.folder, name)) // A file that has gone since is sent as empty.
	return io.NopCloser(bytes.NewReader(content[min(offset, int64(len(content))):])), nil
}

func (n *rotatingNode) open() *Application {
	app := Open(Cluster{Site: n.site, RM: n, NM: n}, testApp)
	n.Cleanup(func() { require.NoError(n, app.Close()) })
	return app
}

// read starts a stream of w's stdout, and returns the function that waits for it.
func (n *rotatingNode) read(options Options) func() (got transcript, notes []string) {
	var notes []string
	options.Select, options.Files, options.Rotated = workers, []string{Stdout}, func(note string) { notes = append(notes, note) }
	wait := n.streamFrom(n.open(), options)
	return func() (transcript, []string) {
		got := wait()
		return got, notes
	}
}

// tfileOf returns an uncompressed TFile with one container's files.
func tfileOf(id records.ContainerID, files map[string]string) []byte {
	number := func(n int) string { return string(binary.BigEndian.AppendUint32([]byte{0x83}, uint32(n))) }
	text := func(s string) string { return number(len(s)) + s }
	utf := func(s string) string { return string(binary.BigEndian.AppendUint16(nil, uint16(len(s)))) + s }
	place := func(offset, size int) string { return number(offset) + number(size) + number(size) }
	var value string
	for name, content := range files {
		value += utf(name) + utf(fmt.Sprint(len(content))) + content
	}
	data := text(utf(id.String())) + text(value)
	index := text("none") + number(1) + place(0, len(data))
	file := []byte(data + index + number(1) + text("data:BCFile.index") + text("none") + place(len(data), len(index)))
	file = binary.BigEndian.AppendUint64(file, uint64(len(data)+len(index)))
	return append(file, "\x00\x01\x00\x00\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50"...)
}
