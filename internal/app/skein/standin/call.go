package standin

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	java = "java"
	yarn = "yarn"
	// driverClass is the class that Skein's client has Java run.
	driverClass = "com.anaconda.skein.Driver"
)

// A Call is one use of a stand-in.
type Call struct {
	folder Folder
	// args starts with the name by which the stand-in was called.
	args []string
}

// CallOf reports whether a command line is that of a stand-in. The folder is what Leave has returned.
func (f Folder) CallOf(args []string) (Call, bool) {
	if args[0] == f.path(interpreter) && f != "" && len(args) > 1 {
		return Call{f, args[1:]}, true
	}
	name := filepath.Base(args[0])
	isLink := holding(args[0]) != "" || name == java || name == yarn
	if !isLink && f != "" && name == args[0] && name != "bobbin" { // The program may have put $JAVA_HOME/bin on its PATH.
		isLink = isProgram(filepath.Join(f.mirror(homeMirror), "bin", name))
	}
	return Call{f, args}, isLink
}

func (c Call) name() string { return filepath.Base(c.args[0]) }

// Arguments returns those after the stand-in's name.
func (c Call) Arguments() []string { return c.args[1:] }

// DriverArguments reports whether this is Skein's client starting its driver. If so, it returns the
// options for Java, and those for the driver.
func (c Call) DriverArguments() (forJava, forDriver []string, is bool) {
	class := slices.Index(c.args, driverClass)
	if _, awaited := os.LookupEnv("SKEIN_CALLBACK_PORT"); c.name() != java || class < 0 || !awaited {
		return nil, nil, false
	}
	return c.args[1:class], c.args[class+1:], true
}

// AsksForClassPath reports whether this is the call that Skein's client makes before it starts its driver.
func (c Call) AsksForClassPath() bool {
	return c.name() == yarn && slices.Equal(c.args[1:], []string{"classpath", "--glob"})
}

// Real returns the path of the program that the call would have reached with no stand-ins. If there is
// none, the error matches fs.ErrNotExist.
func (c Call) Real() (string, error) {
	calledIn, _ := os.Stat(filepath.Dir(c.args[0]))
	for _, m := range []mirror{homeMirror, pathMirror} {
		if bin, _ := os.Stat(filepath.Join(c.folder.mirror(m), "bin")); c.name() != c.args[0] && os.SameFile(bin, calledIn) {
			path := c.folder.original(m) + "/bin/" + c.name()
			_, err := os.Stat(path)
			return path, err
		}
	}
	own, err := os.Executable()
	if err != nil {
		return "", err
	}
	self, _ := os.Stat(own)
	for _, dir := range filepath.SplitList(os.Getenv(searchPath)) {
		path := filepath.Join(dir, c.name())
		if info, _ := os.Stat(path); isProgram(path) && !os.SameFile(info, self) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH: %w", c.name(), fs.ErrNotExist)
}
