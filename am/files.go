package am

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/tempfile"
	"github.com/bobbin/bobbin/records"
)

// File is a file, folder or archive that an Application ships.
type File struct {
	// Name is its path in the master's working folder, and its key for Master.File.
	Name string
	// Source is a local file or folder, which is uploaded, or the URL of something that nodes can
	// already read. A folder arrives as a folder. An http:// or https:// URL is downloaded once, by
	// Submit, and then uploaded, so that every container gets the same bytes. Any other is read as
	// Hadoop reads a path: %, ? and # stand for themselves.
	Source string
	// Content is the file's bytes, if it has no Source.
	Content []byte
	// Reader stands in for Content that is too large to hold in memory. Submit reads it to its end.
	// So that an upload can be tried again, Submit seeks back afterwards or, if it cannot, works from a
	// temporary copy.
	Reader io.Reader
	// Archive unpacks it into a folder called Name. It may be a zip, or a tar that is plain or
	// compressed with gzip, bzip2, xz or zstd. Submit refuses a damaged one, and ships a repacked copy of
	// one that nodes would unpack wrongly. A URL whose Modified is given is not read, so its suffix must
	// give the format: .zip, .jar, .tar, .tar.gz or .tgz.
	Archive bool
	// Visibility says who may share a node's copy. A file that is uploaded cannot be public.
	Visibility records.Visibility
	// Size and Modified describe a URL. They are looked up for hdfs:// and file://, not needed for
	// http:// and https://, and must be given for any other filesystem.
	Size     int64
	Modified time.Time
	// WorkersOnly leaves it out of the master's working folder.
	WorkersOnly bool
}

// withSeekingReaders returns the files with a temporary copy in place of each Reader that cannot
// seek, and a func that frees the copies.
func withSeekingReaders(files []File) (_ []File, free func(), err error) {
	var copies []*os.File
	free = func() {
		for _, file := range copies {
			file.Close()
		}
	}
	files = slices.Clone(files)
	for i, file := range files {
		if file.Reader == nil || canSeek(file.Reader) {
			continue
		}
		spool, err := tempfile.New()
		if err == nil {
			copies, files[i].Reader = append(copies, spool), spool
			_, err = io.Copy(spool, file.Reader)
		}
		if err == nil {
			_, err = spool.Seek(0, io.SeekStart)
		}
		if err != nil {
			free()
			return nil, nil, fmt.Errorf("reading the file %q: %w", file.Name, err)
		}
	}
	return files, free, nil
}

// canSeek tries it, since an *os.File may be a pipe.
func canSeek(reader io.Reader) bool {
	seeker, is := reader.(io.Seeker)
	if !is {
		return false
	}
	_, err := seeker.Seek(0, io.SeekCurrent)
	return err == nil
}

// File returns one of the application's Files, ready for the Files of a launch. Change its Name to
// place it elsewhere.
func (m *Master) File(name string) (records.LaunchFile, error) {
	if m.hooks.shipped != nil {
		if file, found := m.hooks.shipped.Files[name]; found {
			return file, nil
		}
	}
	return records.LaunchFile{}, fmt.Errorf("%w: no file called %q was shipped", records.ErrNotFound, name)
}

// Program returns the application's Program, ready for the Files of a launch, so that workers can
// run it too. Use its Name as the first word of their command.
func (m *Master) Program() (records.LaunchFile, error) {
	if m.hooks.shipped == nil || m.hooks.shipped.Program.URL == "" {
		return records.LaunchFile{}, fmt.Errorf("%w: no program was shipped", records.ErrNotFound)
	}
	return m.hooks.shipped.Program, nil
}
