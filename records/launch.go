package records

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Launch says what to run in a container. Command and Env arrive unchanged on
// every cluster: no shell expands them. Output goes to the log files "stdout"
// and "stderr".
type Launch struct {
	// Name labels the container in logs and listings.
	Name string `json:"name,omitempty"`
	// Command is the program and its arguments. A program without a slash is
	// looked up on the container's PATH.
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	// Path lists folders to put first on the PATH. Relative ones start at the
	// container's working folder.
	Path []string `json:"path,omitempty"`
	// Files are placed in the working folder before the command starts.
	Files []LaunchFile `json:"files,omitempty"`
	// Credentials is a Hadoop token file for the container. If a master leaves it empty, the
	// container gets the master's own tokens, except those for the resource manager.
	Credentials []byte `json:"credentials,omitempty"`
	// Secrets are small files, by name, that only this container gets. They travel with the launch,
	// appear in no log, and lie outside the working folder, in the one that SecretsVariable names.
	// A name is up to 128 letters, digits, dots, dashes and underscores, and starts with no dot. A
	// launch may have MaxSecrets of them, with MaxSecretBytes in all.
	Secrets map[string][]byte `json:"secrets,omitempty"`
	// Retry has the node run the command again if it fails.
	Retry Retry `json:"retry,omitzero"`
}

// SecretsVariable is the environment variable that names the folder with a launch's Secrets. It is
// set only if the launch has any.
const SecretsVariable = "BOBBIN_SECRETS"

// The limits on one launch's Secrets.
const (
	MaxSecrets     = 64
	MaxSecretBytes = 2 << 20
)

// CopyLimit is the size, in bytes on disk, up to which each container gets a copy of a file or
// folder. The files of a larger one are read-only links to the node's copy.
const CopyLimit = 8 << 20

// FilterLimit is how long, after a command has exited, the processes through which it piped its
// output have to finish.
const FilterLimit = time.Minute

// LaunchFile is a file or archive that a node fetches for a container. YARN calls it a LocalResource.
type LaunchFile struct {
	// Name is where it appears: a clean path within the working folder.
	Name string `json:"name"`
	// URL is where nodes read it: file://, hdfs:// or another Hadoop filesystem. It has
	// escapes, such as %25 for a % in a name, so build it with net/url.
	URL string `json:"url"`
	// Archive unpacks it into a folder called Name. The URL's suffix gives the
	// format: .zip, .jar, .tar, .tar.gz or .tgz.
	Archive bool `json:"archive,omitempty"`
	// Visibility says who may share the node's copy. Empty means the application.
	Visibility Visibility `json:"visibility,omitempty"`
	Size       int64      `json:"size,omitempty"`
	// Modified must match the source's time to the millisecond, or the node refuses it.
	Modified time.Time `json:"modified,omitzero"`
}

// Visibility says who may share a node's copy of a file.
type Visibility string

// The visibilities, narrowest first.
const (
	VisibilityApplication Visibility = "APPLICATION"
	VisibilityPrivate     Visibility = "PRIVATE"
	VisibilityPublic      Visibility = "PUBLIC"
)

// Clone returns a copy that shares no memory with the launch.
func (l Launch) Clone() Launch {
	l.Command, l.Path, l.Files = slices.Clone(l.Command), slices.Clone(l.Path), slices.Clone(l.Files)
	l.Env, l.Credentials, l.Secrets = maps.Clone(l.Env), slices.Clone(l.Credentials), maps.Clone(l.Secrets)
	l.Retry.ExitCodes = slices.Clone(l.Retry.ExitCodes)
	for name, secret := range l.Secrets {
		l.Secrets[name] = slices.Clone(secret)
	}
	return l
}

// Validate reports what no node could run. The error wraps ErrInvalid.
func (l Launch) Validate() error {
	if err := errors.Join(l.checkCommand(), l.checkEnv(), l.checkFiles(), l.checkSecrets(), l.Retry.check()); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

func (l Launch) checkCommand() error {
	if len(l.Command) == 0 || l.Command[0] == "" {
		return errors.New("the command is empty")
	}
	for i, argument := range l.Command {
		if strings.ContainsRune(argument, 0) {
			return fmt.Errorf("argument %d holds a NUL byte", i)
		}
	}
	return nil
}

func (l Launch) checkEnv() error {
	for name, value := range l.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("%q cannot name an environment variable", name)
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("the variable %s holds a NUL byte", name)
		}
	}
	return nil
}

func (l Launch) checkFiles() error {
	seen := make(map[string]bool, len(l.Files))
	for _, file := range l.Files {
		switch {
		case !fs.ValidPath(file.Name) || file.Name == "." || strings.ContainsRune(file.Name, 0):
			return fmt.Errorf("%q cannot name a file in the working folder", file.Name)
		case file.URL == "":
			return fmt.Errorf("the file %q has no URL", file.Name)
		case seen[file.Name]:
			return fmt.Errorf("two files are called %q", file.Name)
		}
		seen[file.Name] = true
	}
	for _, file := range l.Files {
		for folder := path.Dir(file.Name); folder != "."; folder = path.Dir(folder) {
			if seen[folder] {
				return fmt.Errorf("the file %q would lie inside the file %q", file.Name, folder)
			}
		}
	}
	return nil
}

var secretName = regexp.MustCompile(`^[\w-][\w.-]{0,127}$`)

func (l Launch) checkSecrets() error {
	size := 0
	for name, content := range l.Secrets {
		if !secretName.MatchString(name) {
			return fmt.Errorf("%.200q cannot name a secret", name)
		}
		size += len(content)
	}
	if len(l.Secrets) > MaxSecrets || size > MaxSecretBytes {
		return fmt.Errorf("%d secrets of %d bytes in all are over the limit of %d secrets or %d bytes", len(l.Secrets), size, MaxSecrets, MaxSecretBytes)
	}
	return nil
}
