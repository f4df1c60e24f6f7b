package nm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/bobbin/bobbin/internal/embedded/nm/archive"
	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/records"
)

var archiveLimits = archive.Limits{Entries: 1_000_000, Bytes: 64 << 30}

// A fileCache holds the files that one application's containers need. YARN calls fetching them
// localisation. Each is fetched once, however many containers want it, and each gets its own
// from the cache.
type fileCache struct {
	dir string
	// ctx outlives any one container, since others may wait for the same fetch.
	ctx     context.Context
	cancel  context.CancelFunc
	fetches sync.WaitGroup

	mu      sync.Mutex
	entries map[fileKey]*cachedFile
}

type fileKey struct {
	url      string
	modified int64
	archive  bool
}

type cachedFile struct {
	done   chan struct{} // closed once source and err are set
	source *filetree.Source
	err    error
}

func newFileCache(dir string) *fileCache {
	ctx, cancel := context.WithCancel(context.Background())
	return &fileCache{dir: dir, ctx: ctx, cancel: cancel, entries: make(map[fileKey]*cachedFile)}
}

func (c *fileCache) close() {
	c.cancel()
	c.fetches.Wait()
}

// get returns the local copy: a file, or an archive's folder.
func (c *fileCache) get(ctx context.Context, file records.LaunchFile) (*filetree.Source, error) {
	key := fileKey{file.URL, file.Modified.UnixMilli(), file.Archive}
	c.mu.Lock()
	entry := c.entries[key]
	if entry == nil {
		entry = &cachedFile{done: make(chan struct{})}
		c.entries[key] = entry
		c.fetches.Go(func() {
			defer close(entry.done)
			var local string
			if local, entry.err = c.fetch(file); entry.err == nil {
				entry.source, entry.err = filetree.Read(local)
			}
			if entry.err != nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.entries, key) // The next container that wants the file tries again.
			}
		})
	}
	c.mu.Unlock()
	select {
	case <-entry.done:
		return entry.source, entry.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *fileCache) fetch(file records.LaunchFile) (local string, err error) {
	source, err := url.Parse(file.URL)
	if err != nil {
		return "", fmt.Errorf("the source is not a URL: %w", withoutURL(err))
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(c.dir, "")
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			_ = filetree.Remove(dir) // If this fails, the folder is removed when the application ends.
		}
	}()
	// The copy keeps the source's name, as on YARN.
	local = filepath.Join(dir, path.Base(path.Clean("/"+source.Path)))
	switch source.Scheme {
	case "file":
		if source.RawQuery != "" || source.Fragment != "" {
			return "", fmt.Errorf("%s has a query or a fragment; in a name, write ? as %%3F and # as %%23", withoutCredentials(source))
		}
		return local, c.fetchLocal(source.Path, local, file)
	case "http", "https":
		return local, c.download(source, local, file)
	}
	return "", fmt.Errorf("the embedded cluster reads file://, http:// and https:// sources, not %s", withoutCredentials(source))
}

func (c *fileCache) fetchLocal(source, local string, file records.LaunchFile) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if want, got := file.Modified.UnixMilli(), info.ModTime().UnixMilli(); !file.Modified.IsZero() && want != got {
		return fmt.Errorf("%s changed after it was staged: its time is %d, not %d", source, got, want)
	}
	if file.Archive && info.Mode().IsRegular() {
		return c.unpack(source, local)
	}
	return c.copyTree(source, local, info, 0)
}

// copyTree copies a file or, as YARN does, a whole folder.
func (c *fileCache) copyTree(source, local string, info os.FileInfo, depth int) error {
	const maxDepth = 32 // symbolic links are followed, and may form a loop
	switch {
	case info.Mode().IsRegular():
		return c.copyFile(source, local, info)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", source)
	case depth > maxDepth:
		return fmt.Errorf("%s lies more than %d folders deep", source, maxDepth)
	}
	entries, err := os.ReadDir(source)
	if err = errors.Join(err, os.Mkdir(local, 0o700), c.ctx.Err()); err != nil {
		return err
	}
	for _, entry := range entries {
		child := filepath.Join(source, entry.Name())
		info, err := os.Stat(child)
		if err == nil {
			err = c.copyTree(child, filepath.Join(local, entry.Name()), info, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *fileCache) copyFile(source, local string, info os.FileInfo) error {
	if shareable(info) {
		if resolved, err := filepath.EvalSymlinks(source); err == nil && os.Link(resolved, local) == nil {
			return nil
		}
	}
	content, err := os.Open(source)
	if err != nil {
		return err
	}
	defer content.Close()
	return writeExecutable(local, content)
}

// shareable reports whether a hard link can be used in place of a copy, which saves copying the
// master's binary for each application. A link has the source's permissions, so if the source
// were writable, a container could edit the user's own file through it. The exception is this
// program, which cannot be edited while it runs.
func shareable(info os.FileInfo) bool {
	mode := info.Mode().Perm()
	return mode&0o500 == 0o500 && (mode&0o222 == 0 || isThisProgram(info))
}

func isThisProgram(info os.FileInfo) bool {
	name, err := os.Executable()
	if err != nil {
		return false
	}
	self, err := os.Stat(name)
	return err == nil && os.SameFile(self, info)
}

// withoutCredentials returns a URL without its user and query, which may hold secrets. A failed
// fetch is named in diagnostics, which anyone can read. On Azure's filesystems, the name before
// an @ is a container, and stays.
func withoutCredentials(source *url.URL) string {
	shown := url.URL{Scheme: source.Scheme, Host: source.Host, Path: source.Path}
	if source.User != nil && (strings.HasPrefix(source.Scheme, "abfs") || strings.HasPrefix(source.Scheme, "wasb")) {
		shown.User = url.User(source.User.Username())
	}
	return shown.String()
}

// withoutURL drops the whole URL that the standard library quotes in its errors.
func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}

func (c *fileCache) download(source *url.URL, local string, file records.LaunchFile) error {
	client := retryablehttp.NewClient()
	client.Logger, client.RetryMax, client.ErrorHandler = nil, 2, retryablehttp.PassthroughErrorHandler
	defer client.HTTPClient.CloseIdleConnections()
	request, err := retryablehttp.NewRequestWithContext(c.ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return err
	}
	// Otherwise Go would undo the gzip of a .tar.gz that is served as an encoding.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("fetch %s: %w", withoutCredentials(source), withoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", withoutCredentials(source), response.Status)
	}
	if !file.Archive {
		return writeExecutable(local, response.Body)
	}
	packed := local + ".packed"
	defer os.Remove(packed)
	if err := writeExecutable(packed, response.Body); err != nil {
		return err
	}
	return c.unpack(packed, local)
}

// unpack extracts the archive packed into the folder local. That folder has the source's name,
// whose suffix gives the format.
func (c *fileCache) unpack(packed, local string) error {
	file, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer file.Close()
	return archive.Unpack(c.ctx, file, filepath.Base(local), local, archiveLimits)
}

func writeExecutable(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
