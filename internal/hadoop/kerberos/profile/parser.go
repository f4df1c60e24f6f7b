package profile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

const blanks = " \t\r\n\v\f"

// A directive counts only at the very start of a line.
var directive = lazyregexp.New(`^(include|includedir|module)\s+(.*?)\s*$`)

// parse adds one file's text to root. Its errors do not quote the file, which could be a keytab
// that was named by mistake.
func (l *loader) parse(name, text string, root *node) error {
	p, started, number := parser{root: &l.overlooked}, false, 0
	for line := range strings.Lines(text) {
		number++
		if !started && line[0] == '[' {
			p, started = parser{root: root}, true
		}
		var err error
		switch words := directive().FindStringSubmatch(line); {
		case words != nil && words[1] != "module":
			err = l.follow(words[1], words[2], root)
		case words != nil && !started:
			return fmt.Errorf("%s:%d: the settings come from a module, which only MIT's library can load: set KRB5_CONFIG to a plain file", name, number)
		default:
			// Whatever comes before the first section may be a comment.
			if err := p.parseLine(strings.Trim(line, blanks)); err != nil && started {
				return fmt.Errorf("%s:%d: %w", name, number, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) follow(directive, path string, root *node) error {
	switch {
	case l.standsAlone:
		return fmt.Errorf("these Kerberos settings must stand alone, but have an %s line", directive)
	case directive == "includedir":
		return l.readFolder(path, root)
	}
	return l.include(path, root)
}

// parser reads the sections of one file.
type parser struct {
	root *node
	// open is the current section, and then each block that has yet to be closed.
	open []*node
	// awaitsBrace is set after "name =", which opens a block on the next line.
	awaitsBrace bool
}

func (p *parser) parseLine(line string) error {
	switch {
	case p.awaitsBrace:
		if p.awaitsBrace = false; !strings.HasPrefix(line, "{") {
			return errors.New("the setting on the line before has no value, and no { follows it")
		}
		return nil
	case line == "" || line[0] == '#' || line[0] == ';':
		return nil
	case line[0] == '[':
		return p.openSection(line[1:])
	case line[0] == '}':
		return p.closeBlock(line[1:])
	}
	return p.addSetting(line)
}

func (p *parser) openSection(line string) error {
	name, rest, closed := strings.Cut(line, "]")
	switch {
	case len(p.open) > 1:
		return errors.New("a section starts inside a block: a } is missing above")
	case strings.HasPrefix(rest, "\r"):
		return errors.New("the lines end in CR alone: save the file with LF or CRLF")
	case !closed || rest != "" && rest != "*":
		return errors.New("a section's line must hold only [NAME]")
	}
	section := p.root.child(name)
	section.final = section.final || rest == "*"
	p.open = []*node{section}
	return nil
}

func (p *parser) closeBlock(rest string) error {
	if len(p.open) < 2 {
		return errors.New("this } closes no block: a { must be the last thing on its line")
	}
	block := p.open[len(p.open)-1]
	block.final = block.final || strings.HasPrefix(rest, "*")
	p.open = p.open[:len(p.open)-1]
	return nil
}

func (p *parser) addSetting(line string) error {
	name, value, found := strings.Cut(line, "=")
	name, value = strings.TrimRight(name, blanks), strings.TrimLeft(value, blanks)
	if !found || name == "" || strings.ContainsAny(name, blanks) || len(p.open) == 0 {
		return errors.New("expected NAME = VALUE, with no space in the name")
	}
	name, _, final := strings.Cut(name, "*")
	setting := &node{} // nothing can ask for one that has no name
	if name != "" {
		setting = p.open[len(p.open)-1].child(name)
	}
	setting.final = setting.final || final
	switch {
	case value != "" && value != "{":
		setting.values = append(setting.values, unquote(value))
	case len(p.open) > maxDepth:
		return fmt.Errorf("blocks are nested more than %d deep", maxDepth)
	default:
		p.open, p.awaitsBrace = append(p.open, setting), value == ""
	}
	return nil
}

// unquote drops whatever follows the closing quote, which may be missing.
func unquote(value string) string {
	if value[0] != '"' {
		return value
	}
	var plain []byte
	for i := 1; i < len(value) && value[i] != '"'; i++ {
		char := value[i]
		if char == '\\' && i+1 < len(value) {
			i++
			if char = value[i]; strings.IndexByte("ntb", char) >= 0 {
				char = "\n\t\b"[strings.IndexByte("ntb", char)]
			}
		}
		plain = append(plain, char)
	}
	return string(plain)
}
