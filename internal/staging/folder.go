package staging

import (
	"cmp"
	"context"
	"crypto/rand"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/retry"
)

// partialPrefix starts the name of a file or folder that is still being written, and will be
// renamed once it is complete.
const partialPrefix = "partial-"

// Reader is a file that Folder.Open has opened.
type Reader = filesystem.Reader

// Writer is a file that Folder.Create has made.
type Writer = filesystem.Writer

// Folder is one application's staging folder. It is flat: names have no slash. Errors for what is
// absent match fs.ErrNotExist. Nothing makes the folder again once it has been deleted.
type Folder struct {
	files filesystem.FS
	path  string
	// ownsFiles means that the folder opened the filesystem itself, and so must close it.
	ownsFiles bool
}

// URL returns the folder's address.
func (f *Folder) URL() string { return f.files.URL(f.path) }

func (f *Folder) join(name string) string { return path.Join(f.path, name) }

// ReadFile returns a whole file. If the file's writer did not close it, call Seal first, or the end
// may be missing.
func (f *Folder) ReadFile(ctx context.Context, name string) ([]byte, error) {
	return filesystem.ReadFile(ctx, f.files, f.join(name))
}

// Open opens a file for reading.
func (f *Folder) Open(ctx context.Context, name string) (Reader, error) {
	return f.files.Open(ctx, f.join(name))
}

// WriteFile replaces a file atomically and durably. It waits out a full disk or an absent data node.
func (f *Folder) WriteFile(ctx context.Context, name string, data []byte) error {
	policy := retry.WaitOut(retry.Is(filesystem.ErrCutOff))
	return policy.Do(ctx, func() error { return f.writeOnce(ctx, name, data) })
}

func (f *Folder) writeOnce(ctx context.Context, name string, data []byte) error {
	partial := partialPrefix + rand.Text()
	file, err := f.Create(ctx, partial)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = f.files.Rename(ctx, f.join(partial), f.join(name))
	}
	if err != nil {
		_ = f.Remove(ctx, partial) // at worst it goes with the folder
	}
	return err
}

// Create starts a new file, for appending with a Sync after each batch. It fails with fs.ErrExist
// if the name is taken. After an error from the writer, carry on in a file of another name.
func (f *Folder) Create(ctx context.Context, name string) (Writer, error) {
	return f.files.Create(ctx, f.join(name), 0o600)
}

// Seal cuts off a file's writer, which may be an earlier master that is still alive. That writer's
// next Sync fails, and readers see all that it had synced. On HDFS this takes a few seconds for a
// file that was not closed.
func (f *Folder) Seal(ctx context.Context, name string) error {
	return f.files.Seal(ctx, f.join(name))
}

// List returns the folder's files in order of name, without those that WriteFile has not finished.
func (f *Folder) List(ctx context.Context) ([]fs.FileInfo, error) {
	entries, err := f.files.List(ctx, f.path)
	return slices.DeleteFunc(entries, func(e fs.FileInfo) bool { return strings.HasPrefix(e.Name(), partialPrefix) }), err
}

// Remove deletes one file, if it exists.
func (f *Folder) Remove(ctx context.Context, name string) error {
	return f.files.RemoveAll(ctx, f.join(name))
}

// Delete removes the folder and all in it, if it exists.
func (f *Folder) Delete(ctx context.Context) error { return f.files.RemoveAll(ctx, f.path) }

// Manifest reads what the submitter left for the application.
func (f *Folder) Manifest(ctx context.Context) (*Manifest, error) {
	data, err := f.ReadFile(ctx, manifestName)
	if err != nil {
		return nil, err
	}
	return parseManifest(data)
}

// Close drops the connection of a folder from Manifest.OpenFolder. Those from an Area have none of
// their own.
func (f *Folder) Close() error {
	if f.ownsFiles {
		return f.files.Close()
	}
	return nil
}
