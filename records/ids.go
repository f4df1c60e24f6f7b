package records

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ApplicationID names an application, as in application_1700000000000_0001.
type ApplicationID struct {
	// ClusterTime is when the resource manager started, in Unix milliseconds.
	ClusterTime int64
	Sequence    int32
}

// AttemptID names one run of an application's master, as in
// appattempt_1700000000000_0001_000001. Numbers start at 1.
type AttemptID struct {
	Application ApplicationID
	Number      int32
}

// ContainerID names a container, as in container_1700000000000_0001_01_000002.
type ContainerID struct {
	Attempt AttemptID
	// Number holds the sequence in its low 40 bits and, above them, how many
	// times the resource manager had restarted.
	Number int64
}

const sequenceBits = 40

// NewContainerID builds the id of an attempt's sequence'th container.
func NewContainerID(attempt AttemptID, epoch, sequence int64) ContainerID {
	return ContainerID{Attempt: attempt, Number: epoch<<sequenceBits | sequence}
}

// Epoch is how many times the resource manager had restarted at the grant.
func (id ContainerID) Epoch() int64 { return id.Number >> sequenceBits }

// Sequence counts the attempt's containers from 1.
func (id ContainerID) Sequence() int64 { return id.Number & (1<<sequenceBits - 1) }

// IsZero reports whether the id names nothing.
func (id ApplicationID) IsZero() bool { return id == ApplicationID{} }

// IsZero reports whether the id names nothing.
func (id AttemptID) IsZero() bool { return id == AttemptID{} }

// IsZero reports whether the id names nothing.
func (id ContainerID) IsZero() bool { return id == ContainerID{} }

// Compare orders ids oldest first.
func (id ApplicationID) Compare(other ApplicationID) int {
	return cmp.Or(cmp.Compare(id.ClusterTime, other.ClusterTime), cmp.Compare(id.Sequence, other.Sequence))
}

// Compare orders ids oldest first.
func (id AttemptID) Compare(other AttemptID) int {
	return cmp.Or(id.Application.Compare(other.Application), cmp.Compare(id.Number, other.Number))
}

// Compare orders ids oldest first.
func (id ContainerID) Compare(other ContainerID) int {
	return cmp.Or(id.Attempt.Compare(other.Attempt), cmp.Compare(id.Number, other.Number))
}

func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.ClusterTime, id.Sequence)
}

func (id AttemptID) String() string {
	return fmt.Sprintf("appattempt_%d_%04d_%06d", id.Application.ClusterTime, id.Application.Sequence, id.Number)
}

func (id ContainerID) String() string {
	epoch, app := "", id.Attempt.Application
	if id.Epoch() > 0 {
		epoch = fmt.Sprintf("_e%02d", id.Epoch())
	}
	return fmt.Sprintf("container%s_%d_%04d_%02d_%06d", epoch, app.ClusterTime, app.Sequence, id.Attempt.Number, id.Sequence())
}

// parseFields reads one unsigned number per entry of bits, joined by underscores.
func parseFields(text, prefix string, bits ...int) (fields [4]int64, ok bool) {
	rest, more := strings.CutPrefix(text, prefix)
	for i, size := range bits {
		if !more {
			return fields, false
		}
		var digits string
		digits, rest, more = strings.Cut(rest, "_")
		value, err := strconv.ParseUint(digits, 10, size)
		if err != nil {
			return fields, false
		}
		fields[i] = int64(value)
	}
	return fields, !more
}

// ParseApplicationID reads the form that String writes.
func ParseApplicationID(text string) (ApplicationID, error) {
	f, ok := parseFields(text, "application_", 63, 31)
	if !ok {
		return ApplicationID{}, fmt.Errorf("%q is not an application id, such as application_1700000000000_0001", text)
	}
	return ApplicationID{f[0], int32(f[1])}, nil
}

// ParseAttemptID reads the form that String writes.
func ParseAttemptID(text string) (AttemptID, error) {
	f, ok := parseFields(text, "appattempt_", 63, 31, 31)
	if !ok {
		return AttemptID{}, fmt.Errorf("%q is not an attempt id, such as appattempt_1700000000000_0001_000001", text)
	}
	return AttemptID{ApplicationID{f[0], int32(f[1])}, int32(f[2])}, nil
}

// ParseContainerID reads the form that String writes.
func ParseContainerID(text string) (ContainerID, error) {
	prefix, epoch := "container_", uint64(0)
	if rest, found := strings.CutPrefix(text, "container_e"); found {
		digits, _, _ := strings.Cut(rest, "_")
		if value, err := strconv.ParseUint(digits, 10, 63-sequenceBits); err == nil {
			prefix, epoch = "container_e"+digits+"_", value
		}
	}
	f, ok := parseFields(text, prefix, 63, 31, 31, sequenceBits)
	if !ok {
		return ContainerID{}, fmt.Errorf("%q is not a container id, such as container_1700000000000_0001_01_000002", text)
	}
	return NewContainerID(AttemptID{ApplicationID{f[0], int32(f[1])}, int32(f[2])}, int64(epoch), f[3]), nil
}

// MarshalText writes the id as String does.
func (id ApplicationID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText writes the id as String does.
func (id AttemptID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText writes the id as String does.
func (id ContainerID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the form that String writes.
func (id *ApplicationID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseApplicationID(string(text))
	return err
}

// UnmarshalText reads the form that String writes.
func (id *AttemptID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseAttemptID(string(text))
	return err
}

// UnmarshalText reads the form that String writes.
func (id *ContainerID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseContainerID(string(text))
	return err
}

// NodeID names a node manager as host:port.
type NodeID string

// Host is the name that requests and blacklists use for the node.
func (id NodeID) Host() string {
	if host, _, err := net.SplitHostPort(string(id)); err == nil {
		return host
	}
	return string(id)
}
