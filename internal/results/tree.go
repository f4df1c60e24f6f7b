package results

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// parallelCalls is how many calls go to a filesystem at once. A disk or a name node makes those that
// arrive together durable together.
const parallelCalls = 16

// The modes of what only this package reads.
const privateFile, privateFolder = 0o600, 0o700

// A tree is a folder on some filesystem. Its methods take names within it.
type tree struct {
	files filesystem.FS
	root  string
	local bool
	umask fs.FileMode
}

// openTree opens an address, or an absolute path on this machine. The caller closes its files.
func openTree(cfg site.Config, location string) (tree, error) {
	if filepath.IsAbs(location) {
		root, err := url.Parse(filesystem.LocalURL(filepath.Clean(location)))
		if err != nil {
			return tree{}, err
		}
		return tree{files: filesystem.Local{}, root: root.Path, local: true}, nil
	}
	files, root, err := filesystem.Open(filesystem.Options{Login: forHDFS(cfg).Login(), RetryFor: cfg.RetryFor}, location)
	_, local := files.(filesystem.Local)
	return tree{files: files, root: root, local: local}, err
}

// forHDFS completes a configuration. A cluster that has no Hadoop settings gets this machine's, if it
// has any. An address with a host and a port needs none.
func forHDFS(cfg site.Config) site.Config {
	if len(cfg.HadoopConf) == 0 {
		cfg.HadoopConf, _ = conf.Load(cfg.HadoopConfDir)
	}
	if cfg.Cluster = site.YARN; cfg.HadoopConf == nil {
		cfg.HadoopConf = conf.Conf{}
	}
	cfg, _ = site.Resolve(cfg) // With the settings given, it only fills in defaults.
	return cfg
}

func (t tree) path(name string) string { return path.Join(t.root, name) }

func (t tree) sub(names ...string) tree {
	t.root = t.path(path.Join(names...))
	return t
}

// String returns what a user would type for the folder.
func (t tree) String() string {
	if t.local {
		return filesystem.Local{}.Path(t.root)
	}
	return filesystem.Address(t.files.URL(t.root))
}

func (t tree) has(ctx context.Context, name string) (bool, error) {
	_, err := t.files.Stat(ctx, t.path(name))
	if isAbsent(err) {
		return false, nil
	}
	return err == nil, err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// eachName calls use for a folder's entries, in any order. A folder that is absent has none.
func (t tree) eachName(ctx context.Context, use func(name string)) error {
	if !t.local {
		entries, err := t.files.List(ctx, t.root)
		for _, entry := range entries {
			use(entry.Name())
		}
		return unless(err, fs.ErrNotExist)
	}
	// List would describe each of a million entries, and hold them all.
	folder, err := os.Open(t.String())
	if err != nil {
		return unless(err, fs.ErrNotExist)
	}
	defer folder.Close()
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(1024)
		for _, name := range names {
			use(name)
		}
	}
	return unless(err, io.EOF)
}

// unless returns err, or nil if that is of the expected kind.
func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// mkdir makes a folder that others may read, as far as the umask lets them.
func (t tree) mkdir(ctx context.Context, name string) error {
	return t.files.Mkdir(ctx, t.path(name), fs.ModePerm&^t.umask)
}

// mkdirAll is mkdir, and makes the folders above as well.
func (t tree) mkdirAll(ctx context.Context, name string) error {
	err := t.mkdir(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && t.path(name) != "/" {
		if err = t.mkdirAll(ctx, path.Join(name, "..")); err == nil {
			err = t.mkdir(ctx, name)
		}
	}
	return err
}

func (t tree) remove(ctx context.Context, name string) error {
	return t.files.RemoveAll(ctx, t.path(name))
}

// removeAtOnce removes a folder so that nobody finds a part of it under its name.
func (t tree) removeAtOnce(ctx context.Context, name string) error {
	removed := name + ".removed-" + rand.Text()
	if err := t.files.Rename(ctx, t.path(name), t.path(removed)); err != nil {
		return unless(err, fs.ErrNotExist)
	}
	return t.remove(ctx, removed)
}

// syncFolder makes a folder's entries durable. HDFS has done that when a call returns, and Windows has no way to.
func (t tree) syncFolder(name string) error {
	if !t.local || runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(t.sub(name).String())
	if err != nil {
		return err
	}
	defer folder.Close()
	return unless(folder.Sync(), syscall.EINVAL) // Some network filesystems cannot either.
}

// create writes a new file. In HDFS, closing it puts it on all of its data nodes, so only a local
// file has a use for sync.
func (t tree) create(ctx context.Context, name string, mode fs.FileMode, sync bool, fill func(io.Writer) error) error {
	file, err := t.files.Create(ctx, t.path(name), mode&^t.umask)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil && sync && t.local {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// unfinishedPrefix starts the name of what is still being written, and will be renamed.
const unfinishedPrefix = "unfinished-"

// replace writes a private file, atomically and durably.
func (t tree) replace(ctx context.Context, name string, fill func(io.Writer) error) error {
	unfinished := path.Join(path.Dir(name), unfinishedPrefix+rand.Text())
	err := t.create(ctx, unfinished, privateFile, true, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(file, bufferSize)
		return cmp.Or(fill(buffered), buffered.Flush())
	})
	if err == nil {
		err = t.files.Rename(ctx, t.path(unfinished), t.path(name))
	}
	if err != nil {
		_ = t.remove(ctx, unfinished) // Readers pass over it.
		return err
	}
	return t.syncFolder(path.Dir(name))
}

// mark makes a file whose presence is all that it says.
func (t tree) mark(ctx context.Context, name string) error {
	return t.replace(ctx, name, func(io.Writer) error { return nil })
}

func writeJSON[T any](ctx context.Context, t tree, name string, value T) error {
	return t.replace(ctx, name, func(file io.Writer) error { return json.NewEncoder(file).Encode(value) })
}

// readJSON reads a file whose object has a version.
func readJSON[T any](ctx context.Context, t tree, name string) (value T, err error) {
	encoded, err := filesystem.ReadFile(ctx, t.files, t.path(name))
	if err != nil {
		return value, err
	}
	var head header
	if err = json.Unmarshal(encoded, &head); err == nil {
		err = cmp.Or(jsonlines.CheckVersion(head.Version, version), json.Unmarshal(encoded, &value))
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", t.sub(name), err)
	}
	return value, nil
}
