package conf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 16 << 20
	maxFiles    = 256 // read in one Load, includes counted each time
)

// renamed maps the deprecated names that sites still use to their successors.
var renamed = map[string]string{"fs.default.name": "fs.defaultFS", "dfs.block.size": "dfs.blocksize"}

// element is any element of a site file. Order matters among properties and includes, so one type
// stands for them all.
type element struct {
	XMLName  xml.Name
	Href     string    `xml:"href,attr"`
	Name     string    `xml:"name,attr"`
	Value    string    `xml:"value,attr"`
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

// field returns one part of a property, which is either a child element or an attribute.
func (e element) field(name, attribute string) string {
	child, _ := e.child(name)
	return cmp.Or(child.Text, attribute)
}

// properties gathers raw values across files.
type properties struct {
	values  map[string]string
	final   map[string]bool
	reading []string // the chain of includes that leads to the current file
	files   int
}

func newProperties() *properties {
	return &properties{values: map[string]string{}, final: map[string]bool{}}
}

func (p *properties) readFile(path string) error {
	if slices.Contains(p.reading, path) {
		return fmt.Errorf("%s includes itself", path)
	}
	if p.files++; p.files > maxFiles {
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
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxFileSize+1))
	if err != nil {
		return element{}, err
	}
	if len(data) > maxFileSize {
		return element{}, fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil // its byte order mark has already selected the decoder
		}
		charset, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return charset.NewDecoder().Reader(input), nil
	}
	var root element
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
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
	case "configuration", "fallback":
		for _, child := range e.Children {
			if err := p.apply(child); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *properties) set(property element) {
	name := strings.TrimSpace(property.field("name", property.Name))
	name = cmp.Or(renamed[name], name)
	if name == "" || p.final[name] {
		return
	}
	// As in Hadoop, an empty value leaves an earlier one in force.
	if value := property.field("value", property.Value); value != "" {
		p.values[name] = value
	}
	p.final[name] = strings.TrimSpace(property.field("final", property.Final)) == "true"
}

func (p *properties) include(e element) error {
	path := e.Href
	if rest, ok := strings.CutPrefix(path, "file:"); ok {
		path = filepath.Clean(rest)
	} else if strings.Contains(path, "://") {
		return fmt.Errorf("cannot include %s: only local files are read", path)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.reading[len(p.reading)-1]), path)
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
