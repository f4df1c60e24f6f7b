package staging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

const (
	// Dir is the folder, within a container's working folder and on its PATH, that holds the
	// program, and a master's manifest.
	Dir = ".bobbin"
	// WorkerManifestSecret is the name under which a launch's Secrets hold what ForWorkers returns.
	// As a shipped file, it would make every node start a download before its first container.
	WorkerManifestSecret = "bobbin-manifest.json"

	manifestName    = "application.json"
	manifestVersion = 1
	// manifestVersionWithKeys is the version when the master is sent a keytab. The form is the same.
	// But a master that was built before keytabs were sent would pass it on to its workers, and this
	// makes it refuse to start.
	manifestVersionWithKeys = 2
)

// ErrNotShipped means that this process is not in a container that was given a manifest.
var ErrNotShipped = errors.New("not running in a container of a Bobbin application")

// Manifest is what the submitter tells an application's containers, and later commands of the same
// user. It holds secrets, except in the copy that ForWorkers makes.
type Manifest struct {
	Version     int                   `json:"version"`
	Application records.ApplicationID `json:"application"`
	Name        string                `json:"name,omitempty"`
	// MaxAttempts is what was asked for; the cluster may allow fewer.
	MaxAttempts int `json:"maxAttempts,omitempty"`
	// KeepContainers means that each attempt inherits the containers of the one before.
	KeepContainers bool `json:"keepContainers,omitempty"`

	// Cluster, HadoopConf and User are as in site.Config.
	Cluster    string            `json:"cluster"`
	HadoopConf map[string]string `json:"hadoopConf,omitempty"`
	User       string            `json:"user,omitempty"`
	// Folder is the URL of the staging folder.
	Folder string `json:"folder"`
	// KeyName, if set, names the KeyFolder in which the master notes its success.
	KeyName string `json:"keyName,omitempty"`
	// Tokens is set on a secure cluster. TokenFilesystems has the authority of each HDFS whose tokens
	// a master with a keytab replaces.
	Tokens           *TokenLife `json:"tokens,omitempty"`
	TokenFilesystems []string   `json:"tokenFilesystems,omitempty"`

	Identity
	// Program is the master's program, named as it appears in Dir.
	Program records.LaunchFile `json:"program"`
	// Files are the shipped files, by the names that the submitter gave them.
	Files map[string]records.LaunchFile `json:"files,omitempty"`
	// Digests has each file's Shipped.Digest, and WorkersOnly names the files that the master's own
	// container does not get. An older release wrote neither.
	Digests     map[string]string `json:"digests,omitempty"`
	WorkersOnly []string          `json:"workersOnly,omitempty"`
}

// String keeps the secrets out of logs.
func (m Manifest) String() string { return "manifest of " + m.Application.String() }

func parseManifest(data []byte) (*Manifest, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err == nil && (header.Version < manifestVersion || header.Version > manifestVersionWithKeys) {
		return nil, fmt.Errorf("%s has version %d, and this build reads up to version %d: use the Bobbin that submitted the application",
			manifestName, header.Version, manifestVersionWithKeys)
	}
	var m Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", manifestName, err)
	}
	return &m, nil
}

// Current returns the manifest of the container that this process runs in. Scripts change folder,
// so it looks for a master's in the Dir on the PATH before the one in the current folder.
func Current() (*Manifest, error) {
	var places []string
	if secrets := os.Getenv(records.SecretsVariable); secrets != "" {
		places = append(places, filepath.Join(secrets, WorkerManifestSecret))
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), Dir) {
		if filepath.Base(dir) == Dir {
			places = append(places, filepath.Join(dir, manifestName))
		}
	}
	for _, place := range places {
		data, err := os.ReadFile(place)
		if err == nil {
			return parseManifest(data)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, ErrNotShipped
}

// Site returns how a container reaches the cluster. It is not yet resolved.
func (m *Manifest) Site() site.Config {
	cfg := site.Config{Cluster: m.Cluster, HadoopConf: conf.Conf{}, Staging: filesystem.Address(m.rootURL())}
	// HadoopConf must not be nil even if it is empty, or the node's own configuration would be read
	// in its place.
	maps.Copy(cfg.HadoopConf, m.HadoopConf)
	if conf.Conf(m.HadoopConf).Kerberos() {
		cfg.TokenFile = containersTokenFile()
	} else {
		cfg.User = m.User
	}
	return cfg
}

// SimpleAuthentication reports whether Hadoop takes callers at their word about who they are.
func (m *Manifest) SimpleAuthentication() bool {
	return strings.EqualFold(conf.Conf(m.HadoopConf).Get("hadoop.security.authentication", "simple"), "simple")
}

// BindHost returns the address on which node managers listen, given the host name of one of them.
func (m *Manifest) BindHost(nodeHost string) string {
	return conf.Conf(m.HadoopConf).Get("yarn.nodemanager.bind-host", nodeHost)
}

// ReportDelay returns how long after a launch a master's death may still abort the container. That is
// until its node's next heartbeat has reached the resource manager.
func (m *Manifest) ReportDelay() time.Duration {
	const prefix, margin = "yarn.resourcemanager.nodemanagers.heartbeat-interval-", 500 * time.Millisecond
	if !m.Site().Capabilities().AbortsUnreportedContainers {
		return 0
	}
	settings := conf.Conf(m.HadoopConf)
	interval := settings.Int(prefix+"ms", 1000)
	if settings.Bool(prefix+"scaling-enable", false) {
		interval = max(interval, settings.Int(prefix+"max-ms", 1000))
	}
	return time.Duration(interval)*time.Millisecond + margin
}

// rootURL returns the URL of the staging root, by removing what Area.Folder appended to it.
func (m *Manifest) rootURL() string {
	return m.Folder[:max(0, len(m.Folder)-len("/applications/"+m.Application.String()))]
}

// OpenFolder opens the application's folder from one of its containers. Close it after use.
func (m *Manifest) OpenFolder() (*Folder, error) {
	cfg := m.Site()
	cfg.RetryFor = retry.Outage
	cfg, err := site.Resolve(cfg)
	if err != nil {
		return nil, err
	}
	files, name, err := filesystem.Open(filesystemOptions(cfg), filesystem.Address(m.Folder))
	if err != nil {
		return nil, err
	}
	return &Folder{files: files, path: name, ownsFiles: true}, nil
}

// MasterFiles returns the files that give a master the program and the manifest, both in Dir, and the
// manifest's content by its URL. Put Dir in the launch's Path as well.
func (f *Folder) MasterFiles(ctx context.Context, m *Manifest) (files []records.LaunchFile, contents map[string][]byte, err error) {
	manifest, err := describe(ctx, f.files, f.join(manifestName))
	if err != nil {
		return nil, nil, err
	}
	manifest.Name = path.Join(Dir, manifestName)
	encoded, err := json.Marshal(m)
	return []records.LaunchFile{manifest, m.Program}, map[string][]byte{manifest.URL: encoded}, err
}

// ForWorkers returns the manifest for any container but the master's. It says only how to find the master.
func (m Manifest) ForWorkers() []byte {
	m.Identity, m.Files, m.Digests, m.WorkersOnly = Identity{Certificate: m.Certificate}, nil, nil, nil
	encoded, _ := json.Marshal(m) // It was read from JSON.
	return encoded
}

// ProgramFiles returns the files that put the program in Dir, under its own name and each alias.
func (m *Manifest) ProgramFiles(aliases ...string) []records.LaunchFile {
	files := []records.LaunchFile{m.Program}
	for _, alias := range aliases {
		program := m.Program
		if program.Name = path.Join(Dir, alias); program.Name != m.Program.Name {
			files = append(files, program)
		}
	}
	return files
}

// describe returns what a node needs to fetch a file.
func describe(ctx context.Context, files filesystem.FS, name string) (records.LaunchFile, error) {
	info, err := files.Stat(ctx, name)
	if err != nil {
		return records.LaunchFile{}, err
	}
	return records.LaunchFile{URL: files.URL(name), Size: info.Size(), Modified: info.ModTime().UTC()}, nil
}
