package config

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/xmlfile"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// maxElementDepth leaves room for the elements above and inside the deepest queue.
const maxElementDepth = scheduler.MaxDepth + 8

// An element is an XML element that knows its line.
type element struct {
	name       string
	line       int
	attributes []xml.Attr
	content    []byte // the text directly inside it
	children   []*element
}

func (e *element) text() string { return strings.TrimSpace(string(e.content)) }

func (e *element) attribute(name string) string {
	if i := slices.IndexFunc(e.attributes, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return strings.TrimSpace(e.attributes[i].Value)
	}
	return ""
}

// parseXML returns the top element of a document, or the problem that stops it from being read.
func parseXML(text []byte) (*element, *yamlfile.Problem) {
	decoder, document := xmlfile.NewDecoder(bytes.NewReader(text)), &element{}
	for open := []*element{document}; ; {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			line, _ = decoder.InputPos()
			return nil, &yamlfile.Problem{Line: line, Message: explainXMLError(err, text, open[len(open)-1])}
		}
		switch inside := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			if len(open) > maxElementDepth {
				return nil, &yamlfile.Problem{Line: line, Message: fmt.Sprintf("elements are nested more than %d deep", maxElementDepth)}
			}
			child := &element{name: token.Name.Local, line: line, attributes: token.Attr}
			inside.children, open = append(inside.children, child), append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			inside.content = append(inside.content, token...)
		}
	}
	switch {
	case len(document.children) == 0:
		return nil, &yamlfile.Problem{Message: "the file has no elements; write <allocations/> for the default settings"}
	case len(document.children) > 1:
		second := document.children[1]
		return nil, &yamlfile.Problem{Line: second.line, Message: fmt.Sprintf("<%.40s> is a second top element; one <allocations> must hold all the rest", second.name)}
	case document.text() != "":
		return nil, &yamlfile.Problem{Message: fmt.Sprintf("the text %.40q is outside <%.40s>", document.text(), document.children[0].name)}
	}
	return document.children[0], nil
}

// explainXMLError adds the likely cause to the XML library's message.
func explainXMLError(err error, text []byte, inside *element) string {
	message := strings.TrimPrefix(err.Error(), "xml: ")
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		message = syntax.Msg
	}
	message = fmt.Sprintf("bad XML: %.200s", message)
	switch entity := strings.Contains(message, "character entity"); {
	case bytes.IndexByte(text, 0) >= 0:
		return "bad XML: the file has zero bytes, as UTF-16 without a byte order mark does; save it as UTF-8"
	case entity && bytes.Contains(text, []byte("<!ENTITY")):
		return message + "; entities that a DOCTYPE declares are not expanded, so write the text in its place"
	case entity:
		return message + `; write "&" as "&amp;", and other characters as themselves`
	case strings.Contains(message, "invalid UTF-8"):
		return message + `; save the file as UTF-8, or start it with <?xml version="1.0" encoding="…"?>`
	case strings.Contains(message, "attribute value") && bytes.ContainsAny(text, "“”‘’"):
		return message + "; the file has curly quotes, as text copied from a page may have"
	case strings.Contains(message, "unexpected EOF") && inside.line > 0:
		return fmt.Sprintf("%s; the <%.40s> of line %d is not closed", message, inside.name, inside.line)
	}
	return message
}

const capacityFile = "this is the configuration of Hadoop's Capacity scheduler, which the embedded cluster does not read; " +
	"it reads a Fair scheduler allocation file, or YAML in which each queue is a pool whose weight is its capacity"

// describeOtherXML says what a document is, when its top element is not <allocations>.
func describeOtherXML(top *element) string {
	if top.name != "configuration" {
		return fmt.Sprintf("the top element is <%.40s>, but that of a Fair scheduler allocation file is <allocations>", top.name)
	}
	values := map[string]string{}
	for _, property := range top.children {
		name, value := property.attribute("name"), property.attribute("value")
		for _, part := range property.children {
			switch part.name {
			case "name":
				name = part.text()
			case "value":
				value = part.text()
			}
		}
		values[name] = value
	}
	count := func(prefix string) (found int) {
		for name := range values {
			if strings.HasPrefix(name, prefix) {
				found++
			}
		}
		return found
	}
	const site = "this is a Hadoop configuration file, such as yarn-site.xml, not a Fair scheduler allocation file; "
	switch named := values["yarn.scheduler.fair.allocation.file"]; {
	case named != "":
		return site + fmt.Sprintf("the one that it names is %.200q", named)
	case count("yarn.scheduler.capacity.root.") > 0 || 2*count("yarn.scheduler.capacity.") > len(values):
		return capacityFile
	case strings.HasSuffix(values["yarn.resourcemanager.scheduler.class"], "CapacityScheduler"):
		return site + "its site runs the Capacity scheduler, so write the queues as pools in YAML"
	}
	return site + "that is usually fair-scheduler.xml in the same folder, and its top element is <allocations>"
}
