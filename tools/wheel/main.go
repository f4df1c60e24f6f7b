// Wheel packs programs as a Python wheel, so that pip puts them on the PATH. It runs in the root of
// the checkout, and prints the name of the file that it has made.
//
// Usage: wheel VERSION OS/ARCH FOLDER PROGRAM...
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// platformTags says on which systems pip may install each build. A static program needs no C library,
// so one wheel does for both kinds of Linux. macOS 12 is the oldest on which Go's programs run.
var platformTags = map[string][]string{
	"linux/amd64":   {"manylinux2014_x86_64", "manylinux_2_17_x86_64", "musllinux_1_1_x86_64"},
	"linux/arm64":   {"manylinux2014_aarch64", "manylinux_2_17_aarch64", "musllinux_1_1_aarch64"},
	"darwin/amd64":  {"macosx_12_0_x86_64"},
	"darwin/arm64":  {"macosx_12_0_arm64"},
	"windows/amd64": {"win_amd64"},
	"windows/arm64": {"win_arm64"},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: wheel VERSION OS/ARCH FOLDER PROGRAM...")
	}
	described, platform, folder, programs := os.Args[1], os.Args[2], os.Args[3], os.Args[4:]
	if platformTags[platform] == nil {
		log.Printf("%s gets no wheel: add its tag to platformTags in tools/wheel", platform)
		return
	}
	w := wheel{version: pythonVersion(described), platforms: platformTags[platform]}
	if err := save(w, folder, programs); err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.fileName())
}

func save(w wheel, folder string, programs []string) (err error) {
	if w.license, err = os.ReadFile("LICENSE"); err != nil {
		return err
	}
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return err
		}
		w.programs = append(w.programs, file{name: filepath.Base(program), content: content})
	}
	var packed bytes.Buffer
	if err := w.write(&packed); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, w.fileName()), packed.Bytes(), 0o644)
}
