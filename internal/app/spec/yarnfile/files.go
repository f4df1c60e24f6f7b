package yarnfile

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/xmlfile"
)

// This file decides what is in a container's working folder. STATIC and ARCHIVE files are shipped. The
// others differ from one instance to the next, so the script writes them.

const localAdvice = "; a path with no scheme is on the default filesystem, which is this machine's unless you add --cluster yarn"

func (d *draft) addFiles() {
	if a := d.artifact; a != nil && a.kind == "TARBALL" && a.id != "" {
		d.ship("lib", file{kind: "ARCHIVE", source: field{a.id, a.at.Child("id")}})
	}
	taken := map[string]bool{"lib": len(d.out.Files) > 0}
	for _, f := range d.files {
		destination := f.destination.text
		name, isShipped := path.Base(destination), f.kind == "STATIC" || f.kind == "ARCHIVE"
		if !isShipped {
			name = "conf/" + name
		}
		switch {
		case f.kind == "":
			d.require(f.at.Child("type"), "the file's type, such as STATIC or TEMPLATE")
		case destination == "":
			d.require(f.at.Child("dest_file"), "the file's name in the container")
		case !path.IsAbs(destination) && strings.Contains(destination, "/"), strings.Trim(path.Base(destination), "./") == "":
			d.fail(f.destination.at, "expected a bare name, found %.70q", destination)
		case taken[name]:
			d.fail(f.destination.at, "two files would be %.70q", name)
		case isShipped:
			d.ship(name, f)
		default:
			d.script.write(name, d.generate(f))
		}
		if taken[name] = true; path.IsAbs(destination) {
			d.mount(name, f.destination)
		}
	}
	if taken["conf"] && len(d.script.writes) > 0 {
		d.fail(d.origins[d.key+".files.conf"], `this cannot be shipped as "conf", which is the folder of the generated files`)
	}
}

func (d *draft) ship(name string, f file) {
	if len(f.properties) > 0 {
		d.fail(f.at.Child("properties"), "a %s file is shipped untouched, and has no properties", f.kind)
	}
	if f.source.text == "" {
		d.require(f.at.Child("src_file"), "the file to ship")
		return
	}
	shipped := spec.File{Source: d.locate(f.source), Type: spec.TypeFile, Visibility: spec.Visibility(strings.ToLower(f.visibility))}
	if f.kind == "ARCHIVE" {
		shipped.Type = spec.TypeArchive
	}
	if shipped = d.ResolveFile(shipped); filepath.IsAbs(shipped.Source) && shipped.Visibility == spec.VisibilityPublic {
		d.warn(f.at.Child("visibility"), "ignored: a file from this machine is uploaded to the application's private folder")
		shipped.Visibility = spec.VisibilityApplication
	}
	if d.out.Files == nil {
		d.out.Files = map[string]spec.File{}
	}
	d.out.Files[name], d.origins[d.key+".files."+name] = shipped, f.source.at
}

func (t *translator) locate(f field) string {
	address, err := t.Site.Locate(f.text)
	if err != nil {
		t.fail(f.at, "%v", err)
	}
	return address
}

// generate returns the content of a file that the script writes.
func (d *draft) generate(f file) []fragment {
	if f.visibility != "APPLICATION" {
		d.warn(f.at.Child("visibility"), "ignored: each container writes this file for itself")
	}
	properties := f.properties
	switch {
	case f.kind == "TEMPLATE":
		return d.template(f)
	case f.source.text == "":
	case f.kind == "HADOOP_XML":
		properties = merged(d.readHadoopXML(f.source), properties)
	default:
		d.fail(f.source.at, "a %s file is written from its properties alone; to fill in this one, make it a TEMPLATE", f.kind)
	}
	values := make([]property, 0, len(properties))
	for _, name := range properties.names() {
		p := property{name, d.expand(properties[name], inFile())}
		if strings.HasSuffix(f.kind, "XML") && strings.ContainsFunc(name+p.value.Expand(nil), isNotXML) {
			d.fail(properties[name].at, "this has a control character, which XML cannot hold")
		}
		if d.Spend(len(name)) {
			values = append(values, p)
		}
	}
	return fileFormats[f.kind].document(values)
}

func (d *draft) template(f file) []fragment {
	content, inline := f.properties["content"]
	switch {
	case f.source.text != "":
		if content = (field{d.readSource(f.source), f.source.at}); len(f.properties) > 0 {
			d.warn(f.at.Child("properties"), "ignored: a TEMPLATE with a src_file takes nothing from its properties")
		}
	case !inline:
		d.require(f.at.Child("src_file"), "the template, here or as properties.content")
	default:
		content.text = d.withProperties(content.text, f.properties)
	}
	return []fragment{{value: d.expand(content, inFile())}}
}

// withProperties fills in an inline template's references to its own other properties.
func (t *translator) withProperties(content string, properties fields) string {
	return propertyPattern().ReplaceAllStringFunc(content, func(match string) string {
		name := strings.Trim(match, "${}")
		if f, found := properties[name]; found && name != "content" && t.Spend(len(f.text)) {
			return f.text
		}
		return match
	})
}

// readSource returns a template. It is read now rather than in each container, so that what it cannot
// have is named before anything runs, and so that an update sees when it has changed.
func (t *translator) readSource(source field) string {
	address := t.ResolveFile(spec.File{Source: t.locate(source)}).Source
	if content, read := t.sources[address]; read {
		return content
	}
	content, err := t.readAddress(address)
	switch {
	case os.IsNotExist(err) && filepath.IsAbs(address):
		t.fail(source.at, "%s does not exist%s", address, localAdvice)
	case err != nil:
		t.fail(source.at, "%v", err)
	case len(content) > spec.MaxArgBytes:
		t.fail(source.at, "a template is limited to %d bytes; ship a larger file as STATIC", spec.MaxArgBytes)
	case !utf8.Valid(content) || strings.Contains(string(content), "\x00"):
		t.fail(source.at, "a template must be text, saved as UTF-8; ship any other file as STATIC")
	default:
		t.sources[address] = string(content)
	}
	return t.sources[address]
}

func (t *translator) readAddress(address string) ([]byte, error) {
	open := t.Site.Open
	if filepath.IsAbs(address) {
		open = func(name string) (io.ReadCloser, error) { return os.Open(name) }
	}
	source, err := open(address)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), spec.MaxArgBytes+1))
}

// readHadoopXML returns the names and values in one of Hadoop's configuration files. Like Hadoop, it
// keeps nothing else of them.
func (t *translator) readHadoopXML(source field) fields {
	content := t.readSource(source)
	if content == "" || !t.Spend(len(content)) {
		return nil
	}
	var parsed struct {
		Includes   []struct{} `xml:"include"`
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if err := xmlfile.NewDecoder(strings.NewReader(content)).Decode(&parsed); err != nil {
		t.fail(source.at, "this is not one of Hadoop's XML files: %v", err)
	} else if len(parsed.Includes) > 0 {
		t.fail(source.at, "a template cannot include other files; put their properties in it")
	}
	properties := fields{}
	for _, p := range parsed.Properties {
		if name := strings.TrimSpace(p.Name); name == "" {
			t.fail(source.at, "a property in this file has no <name>")
		} else {
			properties[name] = field{p.Value, source.at}
		}
	}
	return properties
}
