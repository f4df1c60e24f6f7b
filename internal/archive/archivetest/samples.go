package archivetest

import (
	"archive/tar"
	"archive/zip"
	"encoding/base64"
	"slices"
	"strings"
)

// A Sample is an archive that must unpack alike everywhere.
type Sample struct {
	Name string
	Data []byte
	// Listing has a word for each entry but the folders that hold others, in order of name:
	// "file=content", "link->target" or "folder/".
	Listing string
	// Portable means that nodes can be given these very bytes.
	Portable bool
}

// bzip2Tar holds the file d/f with the content x. Go has no writer for the format.
const bzip2Tar = "QlpoOTFBWSZTWR3UQAIAAG3bgMmAYAD9gAACZQAeQAgIIABUQgAANBoEkiBoaMCNH1YDkIMZAhEmvLY64hogQwMXi8T2EVcIJrkpIWwkB0tcMz88REA+LuSKcKEgO6iABA=="

// Samples returns archives as people have them, many with a name that does not fit their content.
func Samples() []Sample {
	file, other := File("d/f", "x"), File("g", "y")
	plain, zipped := Tar(file), Zip(Folder("d/"), file)
	return []Sample{
		{"clean.tar", plain, "d/f=x", true},
		{"clean.tar.gz", Gzip(plain), "d/f=x", true},
		{"clean.zip", zipped, "d/f=x", true},
		{"UPPER.TGZ", Gzip(plain), "d/f=x", true},
		{"plain.tar.gz", plain, "d/f=x", true},
		{"gzipped.tar", Gzip(plain), "d/f=x", true},
		{"zipped.tgz", zipped, "d/f=x", true},
		{"tar.zip", plain, "d/f=x", true},
		{"package.whl", ZipWith(Deflated, file, other), "d/f=x g=y", true},
		{"library.jar", ZipWith(Deflated, File("META-INF/MANIFEST.MF", "m"), file), "META-INF/MANIFEST.MF=m d/f=x", true},
		{"signature.tar", Tar(File("BZh", "x")), "BZh=x", true},
		{"bzip2.tar.bz2", must(base64.StdEncoding.DecodeString(bzip2Tar)), "d/f=x", false},
		{"xz.tar.gz", XZ(plain), "d/f=x", false},
		{"zstd.tar.zst", Zstd(plain), "d/f=x", false},
		{"two-streams.tgz", slices.Concat(Gzip(plain[:600]), Gzip(plain[600:])), "d/f=x", true},
		{"trailing.tgz", slices.Concat(Gzip(plain), make([]byte, 200_000)), "d/f=x", false},
		{"padded.tar", slices.Concat(plain, make([]byte, 1<<20)), "d/f=x", false},
		{"no-end.tgz", Gzip(plain[:513]), "d/f=x", false},
		{"conda.tar.gz", Gzip(Tar(Folder("./"), File("./f", "x"), HardLink("./g", "./f"), Link("l", "f"), Link("out", "/no/python"), Folder("e/"))),
			"e/ f=x g=x l->f out->/no/python", true},
		{"twice.tar", Tar(File("f", "old"), File("f", "x"), HardLink("f", "f")), "f=x", true},
		{"absolute.tar", Tar(File("/d/f", "x"), HardLink("/g", "/d/f")), "d/f=x g=x", true},
		{"detour.tar", Tar(File("a/../g", "y")), "g=y", false},
		{"names.tar", Tar(File("a:b c", "x"), File("é", "y")), "a:b c=x é=y", true},
		{"nothing.tar", Tar(), "", true},
		{"linked.zip", Zip(file, Link("l", "d/f")), "d/f=x l->d/f", false},
		{"empty-folder.zip", Zip(Folder("d/"), Folder("d/e/"), other), "d/e/ g=y", false},
		{"nothing.zip", Zip(), "", false},
		{"streamed.zip", ZipWith(Streamed, file), "d/f=x", false},
		{"program.pex", slices.Concat([]byte("#!/usr/bin/env python\n"), zipped), "d/f=x", false},
		{"windows.zip", ZipWith(OnWindows, File(`d\f`, "x"), File(`e\`, "")), "d/f=x e/", false},
		{"backslash.zip", Zip(File(`a\b`, "x")), `a\b=x`, false},
		{"cp437.zip", ZipWith(OnWindows, File("caf\x82", "x")), "café=x", false},
		{"utf8.zip", Zip(File("日本", "x")), "日本=x", false},
	}
}

// A Broken is a file that no cluster may be given as an archive.
type Broken struct {
	Name string
	Data []byte
	// Fault is part of the message.
	Fault string
}

// BrokenSamples returns such files.
func BrokenSamples() []Broken {
	file := File("f", strings.Repeat("0123456789", 100))
	plain, packed, zipped := Tar(file, File("g", "y")), Gzip(Tar(file)), Zip(file)
	flipped := func(data []byte, at int) []byte {
		data = slices.Clone(data)
		data[at]++
		return data
	}
	return []Broken{
		{"empty.zip", nil, "is empty, not a zip or tar archive"},
		{"page.zip", []byte("<!DOCTYPE html><title>Sign in</title>"), "is an HTML page, not a zip or tar archive"},
		{"pointer.tar.gz", []byte("version https://git-lfs.github.com/spec/v1\n"), "is text, not"},
		{"zeros.tar", make([]byte, 1<<20), "nothing but zeros"},
		{"table.tar.gz", Gzip([]byte("a,b\n1,2\n")), "is compressed, but what it holds is text"},
		{"cut.tar", plain[:700], "is cut short"},
		{"cut-between-entries.tar", plain[:1536], "is cut short"},
		{"cut.tgz", packed[:len(packed)-20], "is cut short"},
		{"cut-checksum.tgz", packed[:len(packed)-2], "is cut short"},
		{"cut.zip", zipped[:500], "is cut short"},
		{"flipped.tgz", flipped(packed, len(packed)-5), "invalid checksum"},
		{"flipped.zip", flipped(zipped, 100), "checksum error"},
		{"secret.zip", ZipWith(func(h *zip.FileHeader) { h.Flags |= 1 }, file), "is encrypted"},
		{"deflate64.zip", ZipWith(func(h *zip.FileHeader) { h.Method = 9 }, file), `"f", whose compression method (9)`},
		{"up.zip", ZipWith(OnWindows, File(`..\f`, "x")), `"../f", which would land outside`},
		{"through.tar", Tar(Link("up", ".."), File("up/f", "x")), `written through the link "up"`},
		{"pipe.tar", Tar(Member{"pipe", tar.TypeFifo, ""}), `"pipe", which is not a file, folder or link`},
		{"lost-link.tar", Tar(HardLink("g", "f")), `a hard link to "f"`},
		{"both.zip", Zip(File("d/f", "x"), File("d", "x")), `"d", which is both a file and a folder`},
		{"inside.tar", Tar(File("d", "x"), File("d/f", "x")), `inside the file "d"`},
		{"long.tar", Tar(File(strings.Repeat("n", 256), "x")), "too long"},
	}
}
