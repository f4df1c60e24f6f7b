package conf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/xmlfile"
)

const (
	maxFileSize = 16 << 20
	maxFiles    = 256 // read in one Load, includes counted each time
)

// element is any element of a site file. Order matters among properties and includes, so one type
// stands for them all.
type element struct {
	XMLName  xml.Name
	Href     string    `xml:"href,attr"`
	Name     string    `xml:"name,attr"`
	Value    *string   `xml:"value,attr"`
	Final    string    `xml:"final,attr"`
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e element) child(name string) (element, bool) {
	for _, child := range e.Children {
		if child.XMLName.Local == name {
			return child, true
		}
	}
	return element{}, false
}

// text returns what a property's child of that name holds. Of several, the last with any text counts.
func (e element) text(name string) string {
	for _, child := range slices.Backward(e.Children) {
		if child.XMLName.Local == name && child.Text != "" {
			return child.Text
		}
	}
	return ""
}

// properties gathers raw values across files.
type properties struct {
	values  map[string]string
	final   map[string]bool
	dirs    []string // the configuration's folders
	reading []string // the chain of includes that leads to the current file
	files   []string // every file read so far
}

func newProperties(dirs ...string) *properties {
	return &properties{dirs: dirs, values: map[string]string{}, final: map[string]bool{}}
}

func (p *properties) readFile(path string) error {
	if slices.Contains(p.reading, path) {
		return fmt.Errorf("%s includes itself", path)
	}
	if p.files = append(p.files, path); len(p.files) > maxFiles {
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	root, err := parse(file)
	if err == nil {
		p.reading = append(p.reading, path)
		err = p.apply(root)
		p.reading = p.reading[:len(p.reading)-1]
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func parse(r io.Reader) (element, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return element{}, err
	}
	if len(data) > maxFileSize {
		return element{}, fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	}
	var root element
	if err := xmlfile.NewDecoder(bytes.NewReader(data)).Decode(&root); errors.Is(err, io.EOF) {
		return element{}, errors.New("no <configuration> element")
	} else if err != nil {
		return element{}, err
	}
	if name := root.XMLName.Local; name != "configuration" && name != "property" {
		return element{}, fmt.Errorf("the top element is <%s>, not <configuration>", name)
	}
	return root, nil
}

func (p *properties) apply(e element) error {
	switch e.XMLName.Local {
	case "property":
		p.set(e)
	case "include":
		return p.include(e)
	}
	// Hadoop takes a property wherever it stands, even within another.
	for _, child := range e.Children {
		if err := p.apply(child); err != nil {
			return err
		}
	}
	return nil
}

func (p *properties) set(property element) {
	name := currentName(strings.TrimSpace(cmp.Or(property.text("name"), property.Name)))
	if name == "" || p.final[name] {
		return
	}
	// As in Hadoop, an empty <value> leaves an earlier one in force, and an empty attribute does not.
	if value := property.text("value"); value != "" {
		p.values[name] = value
	} else if property.Value != nil {
		p.values[name] = *property.Value
	}
	// Hadoop accepts no other spelling here, and the two must agree on which value wins.
	p.final[name] = cmp.Or(property.text("final"), property.Final) == "true"
}

// includedPath finds the file that an include names. Hadoop looks in the configuration's folders
// first, since they are on its class path.
func (p *properties) includedPath(href string) (string, error) {
	if address, err := url.Parse(href); err == nil && address.Scheme == "file" {
		href = filepath.Clean(cmp.Or(address.Path, address.Opaque))
	} else if strings.Contains(href, "://") {
		return "", fmt.Errorf("cannot include %s: only local files are read", WithoutPasswords(href))
	}
	if filepath.IsAbs(href) {
		return href, nil
	}
	if path, found := firstWith(p.dirs, href); found {
		return path, nil
	}
	return filepath.Join(filepath.Dir(p.reading[len(p.reading)-1]), href), nil
}

func (p *properties) include(e element) error {
	path, err := p.includedPath(e.Href)
	if err != nil {
		return err
	}
	if fallback, ok := e.child("fallback"); ok {
		// Sites keep secrets in includes that only the daemons' user can read.
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return p.apply(fallback)
		}
		file.Close()
	}
	return p.readFile(path)
}
