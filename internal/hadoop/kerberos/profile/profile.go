// Package profile reads krb5.conf as MIT Kerberos does. MIT calls the format a profile: sections
// in square brackets hold settings, and blocks in braces that hold more of either.
package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Profile is the settings of one or more files. The zero value has none.
type Profile struct {
	// Absent lists the included files and folders that do not exist. They are passed over, because
	// a krb5.conf is often copied to another machine without them.
	Absent []string

	root node
}

// node is a section, a block or a setting.
type node struct {
	values   []string
	children map[string]*node
	// final is MIT's asterisk, which keeps later files from adding to the node.
	final bool
}

// child returns the node of that name, which it adds if there is none.
func (n *node) child(name string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[name] == nil {
		n.children[name] = &node{}
	}
	return n.children[name]
}

// merge adds the content of a later file.
func (n *node) merge(later *node) {
	if n.final {
		return
	}
	n.values, n.final = append(n.values, later.values...), later.final
	for name, child := range later.children {
		n.child(name).merge(child)
	}
}

// Values returns every value of a setting, such as "realms", "EXAMPLE.COM", "kdc". Where a setting
// takes one value, the first counts.
func (p *Profile) Values(path ...string) []string {
	at := &p.root
	for _, name := range path {
		if at = at.children[name]; at == nil {
			return nil
		}
	}
	return slices.Clone(at.values)
}

// Text returns the settings that keep accepts, as a file that includes no other.
func (p *Profile) Text(keep func(path []string) bool) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.root.children)) {
		if content := p.root.children[name].text([]string{name}, keep); content != "" {
			fmt.Fprintf(&text, "[%s]\n%s", name, content)
		}
	}
	return text.String()
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// text indents every line, so that a setting named include is not taken for the directive.
func (n *node) text(path []string, keep func(path []string) bool) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		child, childPath := n.children[name], append(slices.Clip(path), name)
		if keep(childPath) {
			for _, value := range child.values {
				fmt.Fprintf(&text, " %s = \"%s\"\n", name, escapes.Replace(value))
			}
		}
		if content := child.text(childPath, keep); content != "" {
			fmt.Fprintf(&text, " %s = {\n%s }\n", name, content)
		}
	}
	return text.String()
}
