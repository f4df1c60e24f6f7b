package main

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// distribution is the name that pip lists. It is not "bobbin", because the wheel is on no index, and
// pip would take a package of the same name there for another version of it.
const distribution = "bobbin_unlisted"

// metadata takes the name and the version. PyPI refuses an upload that has the classifier. Skein imports
// distutils, which from Python 3.12 only setuptools provides.
const metadata = `Metadata-Version: 2.4
Name: %s
Version: %s
Summary: The bobbin command, an application master for YARN
License-Expression: Apache-2.0
License-File: LICENSE
Classifier: Private :: Do Not Upload
Provides-Extra: skein
Requires-Dist: skein==0.8.2; extra == "skein"
Requires-Dist: protobuf<3.21; extra == "skein"
Requires-Dist: setuptools; python_version >= "3.12" and extra == "skein"
Description-Content-Type: text/plain

This wheel holds the bobbin command and no Python code. It is on no package index, so install it
from its file. The extra "skein" adds Skein's Python client, which Bobbin can serve.
`

// fileTime is the same for every file, so that the same programs always give the same wheel.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

type wheel struct {
	version   string
	platforms []string
	programs  []file
	license   []byte
}

type file struct {
	name    string
	content []byte
	mode    fs.FileMode
}

func (w wheel) fileName() string {
	return fmt.Sprintf("%s-%s-py3-none-%s.whl", distribution, w.version, strings.Join(w.platforms, "."))
}

// files returns all that the wheel holds. Installers copy what is under "scripts" to the PATH as it is.
func (w wheel) files() (files []file) {
	stem := distribution + "-" + w.version
	for _, program := range w.programs {
		files = append(files, file{stem + ".data/scripts/" + program.name, program.content, 0o755})
	}
	format := []byte("Wheel-Version: 1.0\nGenerator: bobbin\nRoot-Is-Purelib: false\n")
	for _, platform := range w.platforms {
		format = fmt.Appendf(format, "Tag: py3-none-%s\n", platform)
	}
	info := stem + ".dist-info/"
	files = append(files,
		file{info + "licenses/LICENSE", w.license, 0o644},
		file{info + "METADATA", fmt.Appendf(nil, metadata, distribution, w.version), 0o644},
		file{info + "WHEEL", format, 0o644},
	)
	var record []byte
	for _, f := range files {
		sum := sha256.Sum256(f.content)
		record = fmt.Appendf(record, "%s,sha256=%s,%d\n", f.name, base64.RawURLEncoding.EncodeToString(sum[:]), len(f.content))
	}
	return append(files, file{info + "RECORD", fmt.Appendf(record, "%sRECORD,,\n", info), 0o644})
}

func (w wheel) write(to io.Writer) error {
	archive := zip.NewWriter(to)
	for _, f := range w.files() {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: fileTime}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
