// Package standin makes Skein's Python client start Bobbin where it would start Java.
//
// The client runs `yarn classpath --glob`, and then `$JAVA_HOME/bin/java`, or `java` if that variable
// is not set. So a program is given a folder that stands before the real ones:
//
//	connection.json           the cluster, for the drivers that the program starts
//	bin/java, bin/yarn        the stand-ins that are first on the PATH
//	jdk/                      JAVA_HOME, if one is set: a mirror of the real one, with stand-ins in its bin
//	path-jdk/                 a mirror of the JDK whose java is on the PATH; bin/java is a link into it
//	python/sitecustomize.py   first on the PYTHONPATH; it says why
//
// Each stand-in runs Bobbin, which restores the environment. It then becomes either the
// driver or the real program.
package standin

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	folderName        = "bobbin-stand-ins"
	connectionVersion = 1
)

//go:embed sitecustomize.py
var pythonHook []byte

// A Folder is the path of one program's stand-ins. The empty one stands for none.
type Folder string

func (f Folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

func (f Folder) bin() string            { return f.path("bin") }
func (f Folder) python() string         { return f.path("python") }
func (f Folder) connectionFile() string { return f.path("connection.json") }

// Connection is the cluster that a program's drivers use. Its fields are those of rmclient.Options.
type Connection struct {
	Version   int    `json:"version"`
	Cluster   string `json:"cluster"`
	Secret    string `json:"secret,omitempty"`
	Staging   string `json:"staging,omitempty"`
	User      string `json:"user,omitempty"`
	Principal string `json:"principal,omitempty"`
	Keytab    string `json:"keytab,omitempty"`
	// LogLevel is empty unless the user has chosen one.
	LogLevel string `json:"logLevel,omitempty"`
	// Private means that the cluster ends with the program.
	Private bool `json:"private,omitempty"`
}

// Create makes the stand-ins within a folder that only the user can enter.
func Create(parent string, connection Connection) (Folder, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return "", err
	} else if strings.ContainsRune(parent, filepath.ListSeparator) {
		return "", fmt.Errorf("%s cannot go on the PATH, since it has a %q; set TMPDIR to another folder", parent, filepath.ListSeparator)
	}
	connection.Version = connectionVersion
	encoded, err := json.Marshal(connection)
	if err != nil {
		return "", err
	}
	f := Folder(filepath.Join(parent, folderName))
	err = errors.Join(
		os.MkdirAll(f.bin(), 0o700), os.Mkdir(f.python(), 0o700),
		os.Symlink(program, f.path(interpreter)), os.Symlink(program, f.path("bin", yarn)),
		os.WriteFile(f.path("python", "sitecustomize.py"), pythonHook, 0o600),
		os.WriteFile(f.connectionFile(), encoded, 0o600),
	)
	if err == nil {
		err = f.standInForJava()
	}
	return f, err
}

// Connection returns what Create was given.
func (f Folder) Connection() (connection Connection, err error) {
	encoded, err := os.ReadFile(f.connectionFile())
	if err != nil {
		return connection, fmt.Errorf(`the "bobbin skein exec" that started this program has ended: %w`, err)
	}
	if err := json.Unmarshal(encoded, &connection); err != nil {
		return connection, fmt.Errorf("%s is damaged: %w", f.connectionFile(), err)
	}
	if connection.Version > connectionVersion {
		return connection, fmt.Errorf("%s was written by a newer Bobbin (format %d)", f.connectionFile(), connection.Version)
	}
	return connection, nil
}
