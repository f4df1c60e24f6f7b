package archive

import (
	"archive/zip"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Hadoop unpacks a zip in Java, where it leaves a tar to the tar program. Every release writes a link
// as a plain file, drops empty folders, and spells names in the node's locale. Hadoop 3 also reads a
// zip from its start, and never sees the list of entries at its end.

const (
	zipEntrySignature = "PK\x03\x04"
	zipListSignature  = "PK\x01\x02"

	flagEncrypted = 1 << 0
	// flagSizeFollows marks an entry whose size is written after its content.
	flagSizeFollows = 1 << 3

	methodBzip2 = 12
	creatorUnix = 3
)

func (w *walker) readZip(source Source) error {
	archive, err := zip.NewReader(source, source.Size())
	if errors.Is(err, zip.ErrFormat) {
		return Fault("is cut short or damaged: it starts as a zip, but lacks the list of entries that ends one")
	} else if err != nil {
		return damage(err)
	}
	archive.RegisterDecompressor(methodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	for _, member := range archive.File {
		if err := w.readZipMember(member); err != nil {
			return err
		}
	}
	if w.tree.isEmpty() || w.tree.emptyFolders > 0 || !w.readsFromStart(source, archive.File) {
		w.portable = false
	}
	return nil
}

func (w *walker) readZipMember(member *zip.File) error {
	entry := Entry{Name: nameOf(member), Kind: File, Modified: member.Modified}
	switch mode := member.Mode(); {
	case member.Flags&flagEncrypted != 0:
		return Fault("is encrypted; pack it again without a password")
	case member.Method != zip.Store && member.Method != zip.Deflate && member.Method != methodBzip2:
		return faultf("has the entry %.200q, whose compression method (%d) cannot be read; pack it again with deflate, or as a .tar.gz",
			entry.Name, member.Method)
	case mode.IsDir() || strings.HasSuffix(entry.Name, "/"):
		entry.Kind = Folder
	case mode&fs.ModeSymlink != 0:
		entry.Kind = SymbolicLink
	default:
		entry.Size = int64(member.UncompressedSize64)
	}
	w.portable = w.portable && suitsJava(member, entry.Kind)
	if entry.Kind == Folder || entry.Kind == File && w.glance {
		return w.add(entry)
	}
	body, err := member.Open()
	if err != nil {
		return damage(err)
	}
	defer body.Close()
	if entry.Body = body; entry.Kind == SymbolicLink {
		target, err := io.ReadAll(io.LimitReader(body, maxPath+1))
		if err != nil {
			return damage(err)
		}
		entry.Target = string(target)
	}
	return w.add(entry)
}

// nameOf returns a member's name in UTF-8, with slashes.
func nameOf(member *zip.File) string {
	name := member.Name
	if !utf8.ValidString(name) {
		// This is the format's original encoding, and it has a character for every byte.
		name, _ = charmap.CodePage437.NewDecoder().String(name)
	}
	// Some Windows programs write their own separator. On Unix, a backslash is part of a name.
	if member.CreatorVersion>>8 != creatorUnix {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return name
}

// suitsJava reports whether every release of Hadoop unpacks a member as it is meant.
func suitsJava(member *zip.File, kind Kind) bool {
	plainName := !strings.ContainsFunc(member.Name, func(char rune) bool { return char >= utf8.RuneSelf || char == '\\' })
	// From the start, only deflate shows where content of an unknown size ends.
	readable := member.Method == zip.Deflate || member.Method == zip.Store && member.Flags&flagSizeFollows == 0
	return plainName && readable && kind != SymbolicLink && (kind == Folder) == strings.HasSuffix(member.Name, "/")
}

// readsFromStart reports whether a reader that starts at the first byte meets the listed members, in
// order, and nothing else.
func (w *walker) readsFromStart(source Source, members []*zip.File) bool {
	const headerSize, nameLengthAt, extraLengthAt, trailerSize = 30, 26, 28, 16
	var offset int64
	for _, member := range members {
		header := make([]byte, headerSize+len(member.Name))
		if _, err := source.ReadAt(header, offset); err != nil {
			return false
		}
		nameLength, extraLength := binary.LittleEndian.Uint16(header[nameLengthAt:]), binary.LittleEndian.Uint16(header[extraLengthAt:])
		if !strings.HasPrefix(string(header), zipEntrySignature) || string(header[headerSize:]) != member.Name || int(nameLength) != len(member.Name) {
			return false
		}
		if w.glance {
			return true
		}
		offset += int64(len(header)) + int64(extraLength) + int64(member.CompressedSize64)
		if member.Flags&flagSizeFollows != 0 {
			offset += trailerSize
		}
	}
	next := make([]byte, len(zipListSignature))
	_, err := source.ReadAt(next, offset)
	return err == nil && string(next) == zipListSignature
}
