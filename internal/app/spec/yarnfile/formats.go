package yarnfile

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// This file lays out the files that are written from properties. Every value in them is a string, as in Hadoop.

type property struct {
	name  string
	value spec.Value
}

// A fragment is part of a generated file. Its text is ready to be written. If it has an escape, that is
// the printf format in which the script writes the special characters of its variables.
type fragment struct {
	value  spec.Value
	escape string
}

type fileFormat struct {
	// A file is its head, its entries with a separator between them, and its tail.
	head, separator, tail string
	// An entry is before, with its name for %s, and then its value, and after.
	before, after string
	// empty, if set, is the whole of a file with no entries.
	empty string
	// name and value escape text now, and escape is the fragments' way to do so in the container.
	name, value func(string) string
	escape      string
}

const unicodeEscape = `\\u%04x`

var (
	xmlFormat = fileFormat{
		head: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n", tail: "</configuration>\n",
		before: "  <property><name>%s</name><value>", after: "</value></property>\n",
		name: xmlText, value: xmlText, escape: "&#%d;",
	}
	fileFormats = map[string]fileFormat{
		"XML": xmlFormat, "HADOOP_XML": xmlFormat,
		"JSON": {
			head: "{\n", separator: ",\n", tail: "\n}\n", empty: "{}\n", before: `  "%s": "`, after: `"`,
			name: quotedText, value: quotedText, escape: unicodeEscape,
		},
		"YAML":       {empty: "{}\n", before: `%s: "`, after: "\"\n", name: yamlKey, value: quotedText, escape: unicodeEscape},
		"PROPERTIES": {before: "%s=", after: "\n", name: propertyName, value: propertyValue, escape: unicodeEscape},
	}
)

func (f fileFormat) document(properties []property) []fragment {
	if len(properties) == 0 && f.empty != "" {
		return []fragment{{value: literal(f.empty)}}
	}
	fragments := []fragment{{value: literal(f.head)}}
	for i, p := range properties {
		var entry spec.Value
		if i > 0 {
			entry = literal(f.separator)
		}
		entry = append(entry, literal(fmt.Sprintf(f.before, f.name(p.name)))...)
		for _, part := range p.value.Joined() {
			if part.Variable == "" {
				part.Text = f.value(part.Text)
			}
			entry = append(entry, part)
		}
		fragments = append(fragments, fragment{append(entry, literal(f.after)...), f.escape})
	}
	return append(fragments, fragment{value: literal(f.tail)})
}

var xmlText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;").Replace

func isNotXML(char rune) bool {
	return char < ' ' && !strings.ContainsRune("\t\n\r", char) || char == 0xfffe || char == 0xffff
}

// quotedText escapes what stands between double quotes, in JSON and in YAML.
func quotedText(text string) string {
	return withBackslashes(text, `"\`, func(char rune) bool { return char <= 0xffff && !unicode.IsPrint(char) })
}

var (
	plainKey  = lazyregexp.New(`^[A-Za-z_][\w./-]*$`)
	yamlWords = lazyregexp.New(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// yamlKey quotes any name that YAML might take for something other than text.
func yamlKey(name string) string {
	if plainKey().MatchString(name) && !yamlWords().MatchString(name) {
		return name
	}
	return `"` + quotedText(name) + `"`
}

// Java reads a properties file as Latin-1, so only ASCII is safe in one.
func isNotPlainASCII(char rune) bool { return char < ' ' || char > '~' }

func propertyName(name string) string { return withBackslashes(name, `\ =:#!`, isNotPlainASCII) }

func propertyValue(text string) string {
	escaped := withBackslashes(text, `\`, isNotPlainASCII)
	if strings.HasPrefix(escaped, " ") { // Java would drop it at the start of a value.
		return `\` + escaped
	}
	return escaped
}

// withBackslashes puts a backslash before each special character, and writes some others as \uXXXX.
func withBackslashes(text, special string, byNumber func(rune) bool) string {
	var escaped strings.Builder
	for _, char := range text {
		switch {
		case strings.ContainsRune(special, char):
			escaped.WriteString(`\` + string(char))
		case char == '\n':
			escaped.WriteString(`\n`)
		case byNumber(char):
			for _, unit := range utf16.AppendRune(nil, char) {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			}
		default:
			escaped.WriteRune(char)
		}
	}
	return escaped.String()
}
