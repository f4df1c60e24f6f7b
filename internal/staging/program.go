package staging

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	programName = "program"
	programMode = 0o500
	// touchAfter is how old the time of a cached program's last use may be before a submit updates
	// it.
	touchAfter = time.Hour
)

// ErrNotLinux is a program that YARN's nodes could not run.
var ErrNotLinux = errors.New("cannot run on Linux")

// SiteOf returns a client's configuration, with what FitGoProgram needs to know of the cluster.
func SiteOf(ctx context.Context, rm *rmclient.Client) (site.Config, error) {
	cfg := site.Config(rm.Options())
	if !cfg.Capabilities().ChecksVirtualMemory {
		return cfg, nil
	}
	info, err := rm.Info(ctx)
	return cfg.Knowing(info), err
}

// FitGoProgram returns the memory that a container must ask for, if a shipped Go program in it is
// to use memoryMiB. That is more only on a cluster whose nodes limit virtual memory.
func FitGoProgram(cluster rmclient.Options, memoryMiB int64) int64 {
	return site.Config(cluster).FitGoProgram(memoryMiB)
}

func checkProgram(source string) error {
	if source == "" {
		return nil
	}
	info, err := os.Stat(source)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", source)
	}
	return err
}

// CheckForLinux says whether a cluster of Linux machines would be sent a program.
func CheckForLinux(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return checkLinux(file)
}

// checkLinux accepts an ELF executable for Linux, a script with an interpreter line, or a shell script
// with none.
func checkLinux(file *os.File) error {
	head := make([]byte, elf.EI_NIDENT)
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	kind := "neither an executable nor a script that starts with #!"
	switch {
	case starts("#!"), filepath.Ext(file.Name()) == ".sh":
		return nil
	case starts(elf.ELFMAG):
		system := elf.OSABI(head[elf.EI_OSABI])
		if system == elf.ELFOSABI_NONE || system == elf.ELFOSABI_LINUX {
			return nil
		}
		kind = "built for another Unix (" + system.String() + ")"
	case starts("MZ"):
		kind = "a Windows program"
	case starts("\xcf\xfa\xed\xfe"), starts("\xca\xfe\xba\xbe"):
		kind = "a macOS program"
	}
	return fmt.Errorf("%s %w: it is %s (Go builds for Linux with GOOS=linux)", file.Name(), ErrNotLinux, kind)
}

// stageProgram puts the master's program where nodes can fetch it.
func (a *Area) stageProgram(ctx context.Context, folder *Folder, source string) (records.LaunchFile, error) {
	file, err := os.Open(source)
	if err != nil {
		return records.LaunchFile{}, err
	}
	defer file.Close()
	if !a.cfg.Capabilities().RemoteNodes {
		return a.copyProgram(ctx, folder.join(programName), file)
	}
	if err := checkLinux(file); err != nil {
		return records.LaunchFile{}, err
	}
	staged, err := a.cacheProgram(ctx, file)
	staged.Visibility = records.VisibilityPrivate // so that nodes keep it between applications
	return staged, err
}

// copyProgram puts the program in the application's own folder. When the nodes are on this machine,
// hashing it for the cache would cost more than it saves. If the program is the running executable,
// which cannot be rewritten in place, a hard link to it is as good as a copy.
func (a *Area) copyProgram(ctx context.Context, name string, file *os.File) (records.LaunchFile, error) {
	local, isLocal := a.files.(filesystem.Local)
	if self := runningAs(file); !isLocal || self == "" || os.Link(self, local.Path(name)) != nil {
		if err := filesystem.Write(ctx, a.files, name, programMode, copyOf(file)); err != nil {
			return records.LaunchFile{}, err
		}
	}
	return describe(ctx, a.files, name)
}

// runningAs returns the file's real path if it is this process's executable.
func runningAs(file *os.File) string {
	self, err := os.Executable()
	if err != nil || self != file.Name() {
		return ""
	}
	real, _ := filepath.EvalSymlinks(self)
	return real
}

// newDigest returns the hash of shipped files and cached programs. Every submit hashes the whole
// program, and on processors without SHA instructions BLAKE2b takes a quarter of SHA-256's time.
func newDigest() hash.Hash {
	digest, _ := blake2b.New256(nil) // only a key can be refused
	return digest
}

// digestProgram returns the digest of the digests of a program's parts. Every submit waits for it, and
// so the parts are read on all processors at once. If there is an upload, they are read in order, and written to it.
func digestProgram(file *os.File, upload io.Writer) (sum []byte, size int64, err error) {
	const partSize = 2 << 20
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	sums := make([][]byte, info.Size()/partSize+1)
	var parts errgroup.Group
	if upload == nil {
		parts.SetLimit(runtime.GOMAXPROCS(0))
	} else {
		parts.SetLimit(1)
	}
	for i := range sums {
		parts.Go(func() (err error) {
			digest, part := newDigest(), io.NewSectionReader(file, int64(i)*partSize, partSize)
			if upload == nil {
				_, err = io.Copy(digest, part)
			} else {
				err = copyOf(io.TeeReader(part, digest))(upload)
			}
			sums[i] = digest.Sum(nil)
			return err
		})
	}
	err = parts.Wait()
	whole := blake2b.Sum256(slices.Concat(sums...))
	return whole[:], info.Size(), err
}

// cacheProgram uploads a program unless the cache has its content already. Nodes refuse a file
// whose modification time has changed, so a cached program is never written or touched again. The
// time of its last use is kept on its folder instead.
func (a *Area) cacheProgram(ctx context.Context, file *os.File) (records.LaunchFile, error) {
	sum, size, err := digestProgram(file, nil)
	if err != nil {
		return records.LaunchFile{}, err
	}
	dir := path.Join(a.programs(), hex.EncodeToString(sum))
	info, err := a.files.Stat(ctx, dir)
	if err == nil && time.Since(info.ModTime()) > touchAfter {
		err = a.files.Touch(ctx, dir, time.Now())
	}
	if err == nil {
		var staged records.LaunchFile
		if staged, err = describe(ctx, a.files, path.Join(dir, programName)); err == nil && staged.Size == size {
			return staged, nil
		} else if err == nil {
			// The copy was cut short, so no application can be running from it.
			err = a.files.RemoveAll(ctx, dir)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return records.LaunchFile{}, err
	}
	a.cfg.Logger.Info("uploading the program", "from", file.Name(), "to", filesystem.Address(a.files.URL(dir)))
	return a.publishProgram(ctx, dir, file, sum)
}

// publishProgram uploads a program to a temporary folder, and renames that folder into place. If
// another submitter was first, the rename fails and their copy is used. Renaming the file alone
// would replace their copy while their application depends on it.
func (a *Area) publishProgram(ctx context.Context, dir string, file *os.File, sum []byte) (records.LaunchFile, error) {
	partial := path.Join(a.programs(), partialPrefix+rand.Text())
	if err := a.files.MkdirAll(ctx, partial); err != nil {
		return records.LaunchFile{}, err
	}
	defer a.discard(ctx, partial)
	var uploaded []byte
	if err := filesystem.Write(ctx, syncingFS{a.files}, path.Join(partial, programName), programMode, func(w io.Writer) (err error) {
		uploaded, _, err = digestProgram(file, w)
		return err
	}); err != nil {
		return records.LaunchFile{}, err
	}
	if !bytes.Equal(uploaded, sum) {
		return records.LaunchFile{}, fmt.Errorf("%s changed while it was being uploaded", file.Name())
	}
	renameErr := a.files.Rename(ctx, partial, dir)
	staged, err := describe(ctx, a.files, path.Join(dir, programName))
	if err != nil && renameErr != nil {
		err = renameErr
	}
	return staged, err
}

// syncingFS makes files that are synced as they are closed. Later submits trust a cached program by
// its name, so after a crash the name must not be on disk without the content.
type syncingFS struct{ filesystem.FS }

func (s syncingFS) Create(ctx context.Context, name string, mode fs.FileMode) (Writer, error) {
	file, err := s.FS.Create(ctx, name, mode)
	return syncingWriter{file}, err
}

type syncingWriter struct{ Writer }

func (w syncingWriter) Close() error { return cmp.Or(w.Sync(), w.Writer.Close()) }

func copyOf(source io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		// Hiding the source's WriteTo method makes CopyBuffer use the large buffer, which spares
		// HDFS many small packets.
		_, err := io.CopyBuffer(w, struct{ io.Reader }{source}, make([]byte, 256<<10))
		return err
	}
}
