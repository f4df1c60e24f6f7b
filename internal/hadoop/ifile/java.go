package ifile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
)

// This file reads as much of Java's object serialization as an index uses.

const (
	streamHeader = 0xaced0005
	// Each class, object and string gets the next handle, by which later data can refer to it.
	firstHandle = 0x7e0000
	// maxDepth limits the nesting of objects, and a class's ancestors. An index needs seven levels.
	maxDepth = 32
	// hasWriteMethod flags a class that writes more after its fields, as collections do.
	hasWriteMethod = 0x01
)

// The bytes that say what comes next.
const (
	tagNull      = 0x70
	tagReference = 0x71
	tagClass     = 0x72
	tagObject    = 0x73
	tagString    = 0x74
	tagBlock     = 0x77
	tagEnd       = 0x78
	tagEnum      = 0x7e
)

// primitiveSizes are in bytes, by the letter of a field's type.
var primitiveSizes = map[byte]int{'B': 1, 'Z': 1, 'C': 2, 'S': 2, 'I': 4, 'F': 4, 'J': 8, 'D': 8}

type kind uint8

const (
	nullKind kind = iota
	numberKind
	// textKind is a string, or the name of an enum's constant.
	textKind
	objectKind
	classKind
)

// A value has the one field set that its kind names.
type value struct {
	kind   kind
	number int64
	text   string
	object *object
	class  *class
}

type class struct {
	name       string
	writesMore bool
	fields     []field
	parent     *class
	ancestors  int
}

type field struct {
	name     string
	typeCode byte
}

type object struct {
	class *class
	// fields are those of the class itself, in its order. Inherited ones are dropped.
	fields []value
	// items are the objects that follow the fields.
	items []value
}

// A decoder gives zeros after its first error, which it keeps.
type decoder struct {
	input *bufio.Reader
	// handles holds a null for whatever may not be referred to: an object, or a class that is still
	// being read. An index shares no object, and so the result cannot loop or outgrow the input.
	handles []value
	depth   int
	err     error
}

// readJava reads the first object of a stream.
func readJava(input *bufio.Reader) (value, error) {
	d := decoder{input: input}
	if d.number(4) != streamHeader {
		d.fail(errors.New("it is not a serialized Java object"))
	}
	root := d.value()
	return root, d.err
}

func (d *decoder) fail(err error) { d.err = cmp.Or(d.err, unexpected(err)) }

// number reads a big-endian integer of size bytes. Only one of eight bytes can be negative.
func (d *decoder) number(size int) (number int64) {
	for range size {
		if d.err != nil {
			return 0
		}
		next, err := d.input.ReadByte()
		d.fail(err)
		number = number<<8 | int64(next)
	}
	return number
}

// text reads Java's variant of UTF-8, which encodes each unit of UTF-16 by itself.
func (d *decoder) text() string {
	encoded := make([]byte, d.number(2))
	if d.err == nil {
		_, err := io.ReadFull(d.input, encoded)
		d.fail(err)
	}
	units := make([]uint16, 0, len(encoded))
	for _, b := range encoded {
		switch last := len(units) - 1; {
		case b&0xc0 == 0x80 && last >= 0:
			units[last] = units[last]<<6 | uint16(b&0x3f)
		case b < 0x80:
			units = append(units, uint16(b))
		default:
			units = append(units, uint16(b&0x1f))
		}
	}
	return string(utf16.Decode(units))
}

func (d *decoder) newHandle() int {
	d.handles = append(d.handles, value{})
	return len(d.handles) - 1
}

func (d *decoder) share(handle int, v value) value {
	d.handles[handle] = v
	return v
}

func (d *decoder) value() value { return d.valueAfter(d.number(1)) }

func (d *decoder) valueAfter(tag int64) value {
	defer func() { d.depth-- }()
	if d.depth++; d.depth > maxDepth {
		d.fail(fmt.Errorf("objects are nested more than %d deep", maxDepth))
		return value{}
	}
	switch tag {
	case tagNull:
	case tagReference:
		if i := d.number(4) - firstHandle; i >= 0 && i < int64(len(d.handles)) && d.handles[i].kind != nullKind {
			return d.handles[i]
		}
		d.fail(errors.New("a reference is to no earlier string or class"))
	case tagString:
		return d.share(d.newHandle(), value{kind: textKind, text: d.text()})
	case tagEnum:
		d.value() // its class
		return d.share(d.newHandle(), value{kind: textKind, text: d.value().text})
	case tagClass:
		return d.class()
	case tagObject:
		return d.object()
	default:
		d.fail(fmt.Errorf("no value that an index uses starts with the byte %#x", tag))
	}
	return value{}
}

func (d *decoder) class() value {
	c := &class{name: d.text()}
	d.number(8) // its version
	handle := d.newHandle()
	c.writesMore = d.number(1)&hasWriteMethod != 0
	for count := d.number(2); count > 0 && d.err == nil; count-- {
		f := field{typeCode: byte(d.number(1)), name: d.text()}
		if strings.IndexByte("L[", f.typeCode) >= 0 {
			d.value() // the name of its class
		}
		c.fields = append(c.fields, f)
	}
	d.items() // its annotations
	if c.parent = d.value().class; c.parent != nil {
		if c.ancestors = c.parent.ancestors + 1; c.ancestors > maxDepth {
			d.fail(fmt.Errorf("a class has more than %d ancestors", maxDepth))
		}
	}
	return d.share(handle, value{kind: classKind, class: c})
}

func (d *decoder) object() value {
	o := &object{class: d.value().class}
	if o.class == nil {
		d.fail(errors.New("an object has no class"))
		return value{}
	}
	d.newHandle()
	o.fields, o.items = d.contents(o.class)
	return value{kind: objectKind, object: o}
}

// contents reads what one class has of an object, which comes after what its ancestors have.
func (d *decoder) contents(c *class) (fields, items []value) {
	if c.parent != nil {
		d.contents(c.parent)
	}
	for i := 0; i < len(c.fields) && d.err == nil; i++ {
		if size, primitive := primitiveSizes[c.fields[i].typeCode]; primitive {
			fields = append(fields, value{kind: numberKind, number: d.number(size)})
		} else {
			fields = append(fields, d.value())
		}
	}
	if c.writesMore {
		items = d.items()
	}
	return fields, items
}

// items reads values up to an end tag. It passes over raw bytes, in which collections give their sizes.
func (d *decoder) items() (items []value) {
	for tag := d.number(1); tag != tagEnd && d.err == nil; tag = d.number(1) {
		if tag == tagBlock {
			d.number(int(d.number(1)))
		} else {
			items = append(items, d.valueAfter(tag))
		}
	}
	return items
}
