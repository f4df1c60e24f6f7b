package standin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	javaHome   = "JAVA_HOME"
	searchPath = "PATH"
	pythonPath = "PYTHONPATH"
	// defaultPath is where programs are looked for when there is no PATH.
	defaultPath = "/bin:/usr/bin"
)

// Environ returns this process's environment, with the stand-ins in front of the real programs.
func (f Folder) Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == javaHome || name == searchPath || name == pythonPath
	})
	if _, set := os.LookupEnv(javaHome); set {
		env = append(env, javaHome+"="+f.mirror(homeMirror))
	}
	path, set := os.LookupEnv(searchPath)
	if !set {
		path = defaultPath
	}
	modules := f.python()
	if others := os.Getenv(pythonPath); others != "" { // An empty entry would mean the current folder.
		modules += ":" + others
	}
	return append(env, searchPath+"="+f.bin()+":"+path, pythonPath+"="+modules)
}

// holding returns the Folder that a path is in, or "".
func holding(path string) Folder {
	if before, _, found := strings.Cut(path, "/"+folderName+"/"); found {
		return Folder(before + "/" + folderName)
	}
	return ""
}

// Leave takes any stand-ins out of this process's environment, so that nothing which it starts gets them.
// It returns their folder, or else the one through which the process was called by the given name.
func Leave(calledAs string) Folder {
	places := slices.Concat([]string{calledAs}, filepath.SplitList(os.Getenv(searchPath)), []string{os.Getenv(javaHome)},
		filepath.SplitList(os.Getenv(pythonPath)))
	first := slices.IndexFunc(places, func(path string) bool { return holding(path) != "" })
	if first < 0 {
		return ""
	}
	f := holding(places[first])
	replacer := f.Replacer()
	for _, name := range []string{javaHome, searchPath, pythonPath} {
		value := os.Getenv(name)
		switch restored := replacer.Replace(value); {
		case restored == value:
		case restored == "" && name == pythonPath:
			_ = os.Unsetenv(name) // These fail only for a name or value that cannot be in the environment.
		default:
			_ = os.Setenv(name, restored)
		}
	}
	return f
}

// Replacer returns what turns text that was made from the program's environment into what it would be
// with no stand-ins. It still works once the folder has gone.
func (f Folder) Replacer() *strings.Replacer {
	if f == "" {
		return strings.NewReplacer()
	}
	return strings.NewReplacer(f.mirror(homeMirror), f.original(homeMirror), f.mirror(pathMirror), f.original(pathMirror),
		f.bin()+"/", "", f.bin()+":", "", ":"+f.bin(), "", f.bin(), "",
		f.python()+":", "", ":"+f.python(), "", f.python(), "")
}
