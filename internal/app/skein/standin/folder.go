// Package standin makes Skein's Python client start Bobbin where it would start Java.
//
// The client runs `yarn classpath --glob`, and then `$JAVA_HOME/bin/java`, or `java` if that variable
// is not set. So a program is given a folder that stands before the real ones:
//
//	stand-ins/connection.json           the cluster, for the drivers that the program starts
//	stand-ins/bin/java, yarn            links to bobbin, first on the PATH
//	stand-ins/real-jdk                  a link to the real JAVA_HOME, if one is set
//	stand-ins/jdk/                      JAVA_HOME: links to all in the real one, but in bin to bobbin
//	stand-ins/python/sitecustomize.py   first on the PYTHONPATH; it says why
//
// Bobbin, called through one of these links, restores the environment. It then becomes either the
// driver or the real program.
package standin

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
func (f Folder) jdk() string            { return f.path("jdk") }
func (f Folder) python() string         { return f.path("python") }
func (f Folder) connectionFile() string { return f.path("connection.json") }

// realJDK returns the value that JAVA_HOME had, or "".
func (f Folder) realJDK() string {
	home, _ := os.Readlink(f.path("real-jdk"))
	return home
}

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
		os.Symlink(program, f.path("bin", java)), os.Symlink(program, f.path("bin", yarn)),
		os.WriteFile(f.path("python", "sitecustomize.py"), pythonHook, 0o600),
		os.WriteFile(f.connectionFile(), encoded, 0o600),
	)
	if home, set := os.LookupEnv(javaHome); set && err == nil {
		err = f.mirrorJDK(home, program)
	}
	return f, err
}

// mirrorJDK accepts a home that is empty or does not exist, since Skein's client uses any that is set.
func (f Folder) mirrorJDK(home, program string) error {
	err := errors.Join(os.MkdirAll(f.path("jdk", "bin"), 0o700), os.Symlink(program, f.path("jdk", "bin", java)))
	if home == "" {
		return err
	}
	absolute, absErr := filepath.Abs(home)
	err = errors.Join(err, absErr, os.Symlink(home, f.path("real-jdk")))
	entries, _ := os.ReadDir(home)
	for _, entry := range entries {
		if entry.Name() != "bin" {
			err = errors.Join(err, os.Symlink(filepath.Join(absolute, entry.Name()), f.path("jdk", entry.Name())))
		}
	}
	entries, _ = os.ReadDir(filepath.Join(home, "bin"))
	for _, entry := range slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == java }) {
		target := filepath.Join(absolute, "bin", entry.Name())
		if isProgram(target) {
			target = program
		}
		err = errors.Join(err, os.Symlink(target, f.path("jdk", "bin", entry.Name())))
	}
	return err
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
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
