package conf

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ViewFS joins several filesystems into one tree, by a mount table that links paths to addresses.
const (
	// MountTablePrefix starts the properties of every mount table.
	MountTablePrefix = "fs.viewfs.mounttable."
	// MountTableFileKey names a file, or a folder of versions of one, that holds more of them. Load
	// reads it if it is on this machine, and then leaves this property out.
	MountTableFileKey = MountTablePrefix + "path"

	// OverloadClass, as the value of fs.SCHEME.impl, puts mount tables in front of that scheme.
	OverloadClass = "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme"
	// ViewHDFSClass does the same for HDFS, which it leaves as it is where a table is missing or faulty.
	ViewHDFSClass = "org.apache.hadoop.hdfs.ViewDistributedFileSystem"
)

// Overloaded reports whether the addresses of a scheme other than viewfs go through mount tables.
func (c Conf) Overloaded(scheme string) bool { return c.namesMountingClass("fs." + scheme + ".impl") }

func (c Conf) namesMountingClass(key string) bool {
	class := c.Get(key, "")
	return strings.HasSuffix(key, ".impl") && (class == OverloadClass || class == ViewHDFSClass)
}

// readMountTable reads the local file that MountTableFileKey names. If there is none, the property
// stays, so that only an address that needs the table fails.
func (p *properties) readMountTable() error {
	location, local := strings.CutPrefix(strings.TrimSpace(expand(MountTableFileKey, p.values)), "file:")
	if !local {
		return nil
	}
	path := newestVersion(filepath.Clean(location))
	if path == "" {
		return nil
	}
	err := p.readFile(path)
	delete(p.values, MountTableFileKey)
	return err
}

// newestVersion returns the file NAME.VERSION.xml that has the highest version, given such a file or
// a folder of them, or "" if there is none.
func newestVersion(location string) (newest string) {
	paths := []string{location}
	if entries, err := os.ReadDir(location); err == nil {
		paths = nil
		for _, entry := range entries {
			paths = append(paths, filepath.Join(location, entry.Name()))
		}
	}
	highest := -1
	for _, path := range paths {
		parts := strings.Split(filepath.Base(path), ".")
		version, err := strconv.Atoi(parts[max(0, len(parts)-2)])
		if info, statErr := os.Stat(path); err == nil && statErr == nil && !info.IsDir() && version > highest {
			newest, highest = path, version
		}
	}
	return newest
}
