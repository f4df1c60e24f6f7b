package spec

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/units"
)

// Memory is a size in MiB. A *Memory can be the value of a command-line flag.
type Memory int64

// String gives the size exactly, in the largest unit that keeps it whole.
func (m Memory) String() string {
	if m != 0 && m%1024 == 0 {
		return fmt.Sprintf("%d GiB", m/1024)
	}
	return fmt.Sprintf("%d MiB", int64(m))
}

// MarshalYAML writes the size with its unit. In JSON it is a number of MiB.
func (m Memory) MarshalYAML() (any, error) { return m.String(), nil }

// Set implements pflag.Value.
func (m *Memory) Set(text string) error {
	mib, err := units.ParseMiB(text)
	*m = Memory(mib)
	return err
}

// Type implements pflag.Value.
func (*Memory) Type() string { return "size" }

// Size is a number of bytes.
type Size int64

// String gives the size exactly, in the largest unit that keeps it whole.
func (s Size) String() string {
	switch {
	case s%(1<<20) == 0:
		return Memory(s >> 20).String()
	case s%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", s>>10)
	}
	return fmt.Sprintf("%d B", int64(s))
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. A bare number is MiB, as it is for memory.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := units.ParseBytes(string(text))
	*s = Size(bytes)
	return err
}

// Duration is a time.Duration that is written as text, such as "1m30s".
type Duration struct{ time.Duration }

// IsZero reports whether the duration is unset.
func (d Duration) IsZero() bool { return d.Duration == 0 }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = units.ParseDuration(string(text))
	return err
}

// PortRange is an inclusive range of TCP ports, written "9000-9100". A *PortRange can be the
// value of a command-line flag.
type PortRange struct{ First, Last int }

// IsZero reports whether the range is unset.
func (p PortRange) IsZero() bool { return p == PortRange{} }

func (p PortRange) String() string {
	if p.IsZero() {
		return ""
	}
	return fmt.Sprintf("%d-%d", p.First, p.Last)
}

// MarshalText implements encoding.TextMarshaler.
func (p PortRange) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *PortRange) UnmarshalText(text []byte) error { return p.Set(string(text)) }

// Set implements pflag.Value.
func (p *PortRange) Set(text string) error {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || last < first {
		return fmt.Errorf("%q is not a port range; write one such as 9000-9100, within 1-65535", text)
	}
	if first == last {
		return fmt.Errorf("%q is one port, and a master needs two; write a range such as 9000-9100", text)
	}
	*p = PortRange{int(first), int(last)}
	return nil
}

// Type implements pflag.Value.
func (*PortRange) Type() string { return "range" }
