package standin

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A mirror is the name of a folder that has links to all that is in a JDK, but stand-ins for its programs.
type mirror string

const (
	homeMirror mirror = "jdk"
	pathMirror mirror = "path-jdk"
	// interpreter names the link to bobbin that is on the first line of each stand-in that is a script.
	interpreter = "stand-in"
	// maxScriptLine is the longest first line of a script that older kernels read.
	maxScriptLine = 127
)

func (f Folder) mirror(m mirror) string   { return f.path(string(m)) }
func (f Folder) realLink(m mirror) string { return f.path("real-" + string(m)) }

// original returns the path of the JDK that a mirror stands for, or "".
func (f Folder) original(m mirror) string {
	home, _ := os.Readlink(f.realLink(m))
	return home
}

// standInForJava gives the java on the PATH a mirror too, because many scripts find their JDK by following
// its links. JAVA_HOME may be empty or not exist, since Skein's client uses any that is set.
func (f Folder) standInForJava() (err error) {
	if home, set := os.LookupEnv(javaHome); set {
		err = f.makeMirror(homeMirror, home)
	}
	onPath, _ := exec.LookPath(java)
	resolved, unresolved := filepath.EvalSymlinks(onPath)
	home, inJDK := strings.CutSuffix(resolved, "/bin/java")
	if unresolved != nil || !inJDK || home == "" || home == "/usr" {
		return errors.Join(err, os.Symlink(f.path(interpreter), f.path("bin", java)))
	}
	return errors.Join(err, f.makeMirror(pathMirror, home), os.Symlink(filepath.Join(f.mirror(pathMirror), "bin", java), f.path("bin", java)))
}

func (f Folder) makeMirror(m mirror, home string) error {
	bin := filepath.Join(f.mirror(m), "bin")
	err := errors.Join(os.MkdirAll(bin, 0o700), f.makeStandIn(filepath.Join(bin, java)))
	if home == "" {
		return err
	}
	absolute, absErr := filepath.Abs(home)
	err = errors.Join(err, absErr, os.Symlink(home, f.realLink(m)))
	for _, name := range namesIn(home, "bin") {
		err = errors.Join(err, os.Symlink(filepath.Join(absolute, name), filepath.Join(f.mirror(m), name)))
	}
	for _, name := range namesIn(filepath.Join(home, "bin"), java) {
		if original := filepath.Join(absolute, "bin", name); isProgram(original) {
			err = errors.Join(err, f.makeStandIn(filepath.Join(bin, name)))
		} else {
			err = errors.Join(err, os.Symlink(original, filepath.Join(bin, name)))
		}
	}
	return err
}

// makeStandIn writes a script that bobbin interprets, so that whoever follows links to it ends in the mirror. Where
// a script could not run, as on a filesystem that is mounted noexec, a link does all but that.
func (f Folder) makeStandIn(path string) error {
	if line := "#!" + f.path(interpreter); len(line) <= maxScriptLine && !strings.ContainsAny(line, " \t\n") {
		if err := os.WriteFile(path, []byte(line+"\n"), 0o700); err != nil {
			return err
		}
		if _, err := exec.LookPath(path); err == nil {
			return nil
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.Symlink(f.path(interpreter), path)
}

// namesIn returns none for a folder that cannot be read.
func namesIn(folder, except string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == except })
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
